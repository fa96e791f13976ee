// What the losses share: their weight, their labels and their mean.
#pragma once

#include "ops/loss/terms.h"
#include "ops/op.h"

// The first member of every loss's parameters.
typedef struct {
    float weight;
    bool indexed; // each row's label is a class index, or negative if it is ignored
} Loss;

typedef enum { AGAINST_SOFTMAX, AGAINST_SIGMOID, AGAINST_NUMBERS } LabelUse;

// Reads the weight, and checks that the second input fits the first.
bool configure_loss(Layer *layer, const OpContext *context, LabelUse use);

// The labels in the shape of the outputs. Indices become rows of 0 and 1, or of -1 if ignored.
Ref loss_targets(Builder *builder, Node *node);

// The batch's LOSS_TERMS.
Ref loss_totals(Builder *builder, const Node *node);

double loss_mean(const Layer *layer, const double *sums);

#define LOSS_OP                                                                                    \
    .fewest_inputs = 2, .most_inputs = 2, .loss_terms = LOSS_TERMS, .loss_value = loss_mean
