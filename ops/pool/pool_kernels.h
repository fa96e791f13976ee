#pragma once

#include "ops/source.h"
#include "ops/window.h"

typedef struct {
    Window window;
    Shape input, output;
    Divisor input_width, output_width, stride[2];
} Pooling;

// Each kernel's grid is that of the tensor that it writes.
typedef struct {
    Pooling pooling;
    Source source;
    Sink sink;
    float *winners; // for each output, the tap that holds its maximum; may be null going forward
} MaxpoolArguments;

extern const Kernel maxpool_forward, maxpool_backward;
