#pragma once

#include "ops/source.h"

// The grid is the image's in both directions.
typedef struct {
    Source image;
    float *features;
    int pixels, channels;
    Fault fault;
} FlattenArguments;

typedef struct {
    Rows features;
    Sink image;
    int pixels;
} UnflattenArguments;

extern const Kernel flatten_forward, flatten_backward;
