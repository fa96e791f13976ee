// The canonical form of the keys that select tensors by name.
#pragma once

#include "graph/graph.h"

// `values` has a number for each of the graph's tensors, or NaN where any would do. Records the
// shortest dotted prefixes that cover the tensors whose value is not `usual`, in the model's order,
// each with its value if `with_values`. A list too long for a model file leaves the key as it was.
void record_tensor_names(Settings *train, const char *key, const Graph *graph, const float *values,
                         float usual, bool with_values);
