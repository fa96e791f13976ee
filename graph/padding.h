// Evaluating a model with a label for each pixel on a size that its strides do not divide.
#pragma once

#include "graph/graph.h"

// Like graph_build. If the size does not fit, the graph's input is the smallest larger size that
// does, and its losses and output see only the label's rows and columns, the first ones.
// `fitting` is any input that the model takes.
Graph *graph_build_padded(const ModelFile *file, Shape fitting, Shape input, Shape label,
                          const OpContext *context);

// Extends one sample downwards and to the right by reflection, as PyTorch's `reflect` does.
void pad_sample(const float *from, Shape shape, float *to, Shape padded);
