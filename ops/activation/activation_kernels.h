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

INLINE Vec largest_column(Columns *logits) {
    Vec largest = read_column(logits, 0);
    for (int i = 1; i < logits->channels; i++)
        largest = vec_max(read_column(logits, i), largest);
    return largest;
}

// The denominator of a softmax, added in the order of the channels.
INLINE Vec total_of_exponentials(Columns *logits, Vec largest) {
    Vec total = vec(0);
    for (int i = 0; i < logits->channels; i++)
        total = total + vec_exp(read_column(logits, i) - largest);
    return total;
}
