#pragma once

#include "ops/product/operands.h"

// The grid is the result's. For a weight gradient that is taps x input channels x output channels.
typedef struct {
    ProductKind kind;
    Geometry geometry;
    const int32_t *data[2], *weights;
    DataLayout data_layouts[2];
    WeightLayout weight_layout;
    Finish finish;
} PlainArguments;

extern const Kernel plain_product, plain_weight_gradient;
