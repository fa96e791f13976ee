// From a graph to launches: the forward pass, and the backward pass that follows from it.
// It knows no op by name.
#pragma once

#include "graph/state.h"

// One Node for each layer, with the values of `input` and `label` in new buffers of the feed.
Node *lower_nodes(Builder *builder, const Graph *graph, const State *state);

void lower_forward(Builder *builder, const Graph *graph, Node *nodes);

// Call it for each layer from the last to the first. The pass starts from the losses, and from any
// node whose output_gradient is already set. A value with several uses adds their gradients from
// the last use to the first.
void lower_layer_backward(Builder *builder, const Graph *graph, Node *nodes, int index);

// `floats` of a section of the state, from `offset` on.
Ref state_buffer(Builder *builder, const State *state, int section, size_t offset, size_t floats);

// Faults are ordered by position: the layers forwards, then backwards, then the state's rows.
static inline uint32_t update_position(const Graph *graph) { return 2 * graph->layer_count; }

// "the output of 'enc1.conv1'", "the gradient through ...", or "the update of ...".
const char *describe_position(Pool *pool, const Graph *graph, uint32_t position);
