#pragma once

#include "ops/pool/pool_kernels.h"

// Each kernel's grid is that of the tensor that it writes.
typedef struct {
    Pooling pooling;
    Source source;
    Sink sink;
} AvgpoolArguments;

// Gives every pixel of a sample that sample's one row of the source, divided by `divisor`.
typedef struct {
    Source source;
    Sink sink;
    float divisor;
} SpreadArguments;

extern const Kernel avgpool_forward, avgpool_backward, spread_row;
