#pragma once

#include "ops/source.h"
#include "ops/window.h"

// Output position o lies at max(0, o * step + start) / unit on the input. Whole numbers keep that
// exact, so going backwards finds the same pairs of positions as going forwards.
typedef struct {
    int inputs, outputs, start;
    Divisor step, unit;
    float inverse_unit;
} Stretch;

// In upsample_image_backward, no more lines than this may read a line of the input.
enum { MOST_READING_LINES = 32 };

// Each kernel's grid is that of the tensor that it writes, whose width is `width`.
typedef struct {
    Stretch stretch[2];
    bool bilinear;
    int axis; // the one that a backward launch shortens
    Divisor width;
    Source source;
    Sink sink;
} UpsampleArguments;

extern const Kernel upsample_forward, upsample_backward, upsample_image_backward,
    upsample_blocks_backward;
