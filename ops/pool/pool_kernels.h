#pragma once

#include "ops/source.h"
#include "ops/window.h"

typedef struct {
    int first, end;
} Span;

// The taps of an output position that fall inside the input.
INLINE Span taps_inside(WindowAxis axis, int output, int input_length) {
    int start = window_input(axis, output, 0);
    Span span = {max_int(0, -start), min_int(axis.size, input_length - start)};
    return span;
}

// The output positions whose windows hold an input position.
INLINE Span windows_over(WindowAxis axis, Divisor stride, int input, int output_length) {
    int padded = input + axis.pad;
    Span span = {quotient(max_int(0, padded - axis.size + axis.stride), stride),
                 min_int(output_length, quotient(padded, stride) + 1)};
    return span;
}

typedef struct {
    Window window;
    Shape input, output;
    Divisor input_width, output_width, stride[2];
    bool counts_padding; // in an average
} Pooling;

// Whether max pooling's winners are int16, which are loaded only as whole vectors, or else int32.
INLINE bool has_narrow_winners(const Pooling *pooling) {
    return pooling->output.channels % 16 == 0 && window_taps(pooling->window) <= INT16_MAX;
}

// The usual window, 2 x 2 with a stride of 2, has loops of its own in which it is a constant.
INLINE bool is_halving(const Pooling *pooling) {
    bool halving = SPECIALIZES_LOOPS;
    for (int i = 0; i < 2; i++) {
        WindowAxis axis = pooling->window.axis[i];
        halving = halving && axis.size == 2 && axis.stride == 2 && axis.pad == 0;
    }
    return halving;
}

// Each kernel's grid is that of the tensor that it writes.
typedef struct {
    Pooling pooling;
    Source source;
    Sink sink;
    void *winners; // for each output, the tap that holds its maximum; may be null going forward
    // The input came from a ReLU, which passes no gradient to a zero. A window of zeros then has no
    // winner, and the ReLU's backward pass has nothing left to do.
    bool rectified;
    Rows earlier; // the gradient from the input's other uses, to add to; may be absent
} MaxpoolArguments;

extern const Kernel maxpool_forward, maxpool_backward;
