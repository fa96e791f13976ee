// Float sums over pixels and samples, in the one order of docs/arithmetic.md: adjacent pairs, level
// by level, inside each sample and then over the samples. A launch does seven levels.
#pragma once

#include "ops/value.h"

// Sums the rows of each of `samples` matrices into one row of `into`.
void sum_rows(Builder *builder, Formula matrices, int samples, int rows, int channels, Ref into);

// Sums each matrix's rows, and then the matrices, but leaves the last slot of rows to a kernel that
// sums them and goes on from there. Where processes share the batch, there is a matrix for each of
// this one's samples, and the sum is over those of all.
typedef struct {
    Formula matrix;
    int rows;
} LastSlot;

LastSlot sum_batch_to_slot(Builder *builder, Formula matrices, int samples, int rows, int channels);

// Sums a value's pixels over the batch, and measures it on the way if that is still to do. All but
// the first launch go to the side stream, as befits the gradient of a bias.
void sum_value(Builder *builder, Value *value, Ref into);
