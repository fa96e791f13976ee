// The sliding window of convolutions and pooling. A signal is an image with one row.
#pragma once

#include "runtime/shape.h"

enum { AXIS_Y, AXIS_X };

// Output position o reads input positions o * stride - pad + tap * dilation, for tap below size.
typedef struct {
    int size, stride, pad, dilation;
} WindowAxis;

typedef struct {
    WindowAxis axis[2];
} Window;

INLINE int window_taps(Window window) {
    return window.axis[AXIS_Y].size * window.axis[AXIS_X].size;
}

INLINE int window_input(WindowAxis axis, int output, int tap) {
    return output * axis.stride - axis.pad + tap * axis.dilation;
}

// The first output position, from 0 on, whose `tap` reads `input` or beyond.
INLINE int window_first_output(WindowAxis axis, int input, int tap) {
    return divide_up(max_int(0, input - window_input(axis, 0, tap)), axis.stride);
}

INLINE int axis_length(Shape shape, int axis) {
    return axis == AXIS_Y ? shape.height : shape.width;
}

// The output position whose `tap` reads `input`, or a negative number if there is none.
INLINE int window_output(WindowAxis axis, int input, int tap) {
    int distance = input + axis.pad - tap * axis.dilation;
    return distance % axis.stride ? -1 : distance / axis.stride;
}
