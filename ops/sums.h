// Float sums over pixels and samples, in the one order of docs/arithmetic.md: adjacent pairs, level
// by level, inside each sample and then over the samples. A launch does seven levels.
#pragma once

#include "ops/value.h"

// Sums the rows of each of `samples` matrices into one row of `into`.
void sum_rows(Builder *builder, Formula matrices, int samples, int rows, int channels, Ref into);

// Sums each matrix's rows, and then the matrices, into one row. Where processes share the batch,
// there is a matrix for each of this one's samples, and the sum is over those of all.
void sum_batch(Builder *builder, Formula matrices, int samples, int rows, int channels, Ref into);

// All of sum_batch but its last launch, for a kernel that sums the rows left and goes on from
// there.
typedef struct {
    Formula matrix;
    int rows;
} LastSlot;

LastSlot sum_batch_to_slot(Builder *builder, Formula matrices, int samples, int rows, int channels);

// sum_batch for a value's pixels. It measures the value on the way, if that is still to do.
// The rest goes to the side stream, as befits the gradient of a bias.
void sum_value(Builder *builder, Value *value, Ref into);
