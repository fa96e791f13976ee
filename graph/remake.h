// A tensor that is large and cheap, such as a first layer's output, is not kept for the backward
// pass but made again there. It comes out the same, bit for bit. With fusion off, none is.
#pragma once

#include "graph/lower.h"

// The layers whose outputs are still to be remade.
typedef struct {
    int *layers;
    int count;
} Remade;

// Call it when the forward pass is complete.
Remade choose_remade(Builder *builder, const Graph *graph, const Node *nodes);

// Remakes the chosen tensors that layer `index` takes, before that layer's backward pass.
void remake_inputs(Builder *builder, const Graph *graph, Node *nodes, int index, Remade *remade);
