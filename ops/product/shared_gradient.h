// A weight gradient over a batch that processes share. Each process hands its exact sums for a
// row of the weights to that row's owner, which adds them up, makes floats of them and sends those
// to all. That moves three quarters of the bytes that an all-reduce of the sums would.
//
// Both exchanges overlap with the backward pass, so a gradient is complete only some layers later.
#pragma once

#include "ops/exchanges.h"
#include "ops/product/engine.h"

// Ranges by channel, for a layer's input and then for its gradient. They are one table so that one
// exchange makes both those of the whole batch.
Ref new_channel_ranges(Builder *builder, const Geometry *geometry);
Ref gradient_channel_ranges(Builder *builder, Ref input_ranges, int inputs, int outputs);
void share_channel_ranges(Builder *builder, const Geometry *geometry, Ref input_ranges);

// For ProductBuffers.exact_sums: none for a process on its own.
Ref new_exact_sums(Builder *builder, const Geometry *geometry);

// Follows the launches that fill the exact sums, if there are any.
void share_weight_gradient(Builder *builder, const Geometry *geometry,
                           const ProductBuffers *buffers);

// Whether the launches so far leave a tensor's gradient complete. Those of all but weights are.
bool gradient_is_complete(const Builder *builder, Ref gradient);

// Completes every gradient.
void await_gradients(Builder *builder);
