#pragma once

#include "ops/columns.h"
#include "runtime/maths.h"

typedef enum { SCALE, LEAKY_RELU, GELU, SILU, SIGMOID, TANH, SOFTMAX } ActivationKind;

typedef struct {
    ActivationKind kind;
    float slope; // of scale, or of a leaky ReLU below zero
} Activation;

// The gradients of the others need their input instead.
INLINE bool gradient_needs_output(ActivationKind kind) { return kind >= SIGMOID; }

typedef struct {
    Activation activation;
    Source values, gradient;
    Sink sink;
} ActivationArguments;

// The grid is a grid_of_columns.
typedef struct {
    Rows values, gradient;
    float *result;
    int channels;
    Fault fault;
} SoftmaxArguments;

extern const Kernel activation_forward, activation_backward, softmax_forward, softmax_backward;

// Where there is room, each logit is moved into its column once and exponentiated once.
#ifdef BLOCKED_COLUMNS
enum { KEPT_CHANNELS = 1024 };
#else
enum { KEPT_CHANNELS = 0 };
#endif

typedef struct {
    Columns logits;
    Vec largest;
    Vec kept[KEPT_CHANNELS + 1]; // the logits, and after softmax_total their exponentials
} Softmax;

INLINE bool is_kept(const Softmax *softmax) {
    return KEPT_CHANNELS > 0 && softmax->logits.channels <= KEPT_CHANNELS;
}

INLINE void open_softmax(Softmax *softmax, const float *logits, int stride, int channels,
                         Tile tile) {
    open_columns(&softmax->logits, logits, stride, channels, tile);
    Vec largest = no_bounds().high;
    for (int i = 0; i < channels; i++) {
        Vec logit = read_column(&softmax->logits, i);
        largest = vec_max(logit, largest);
        if (is_kept(softmax))
            softmax->kept[i] = logit;
    }
    softmax->largest = largest;
}

INLINE Vec softmax_logit(Softmax *softmax, int channel) {
    return is_kept(softmax) ? softmax->kept[channel] : read_column(&softmax->logits, channel);
}

INLINE Vec softmax_exponential(Softmax *softmax, int channel) {
    return is_kept(softmax) ? softmax->kept[channel]
                            : vec_exp(read_column(&softmax->logits, channel) - softmax->largest);
}

// The denominator, added in the order of the channels.
INLINE Vec softmax_total(Softmax *softmax) {
    Vec total = vec(0);
    for (int i = 0; i < softmax->logits.channels; i++) {
        Vec exponential = vec_exp(softmax_logit(softmax, i) - softmax->largest);
        total = total + exponential;
        if (is_kept(softmax))
            softmax->kept[i] = exponential;
    }
    return total;
}
