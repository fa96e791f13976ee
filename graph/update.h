// The optimizer's launches. A tensor that is large, or whose gradient is factored, is updated as
// soon as it has that gradient, and the rest of the state when the backward pass is over.
#pragma once

#include "graph/lower.h"
#include "ops/optimizer/optimizer.h"

void lower_backward_and_update(Builder *builder, const Graph *graph, Node *nodes,
                               const State *state, const Optimizer *optimizer);
