// Products of layers with one channel in each group. The arithmetic is that of
// ops/product/product.h, but here the lanes of a vector are groups, in the rounding as well as in
// the sums.
#pragma once

#include "ops/product/product.h"

bool suits_depthwise(const Builder *builder, const Geometry *geometry);

// As products_forward and products_backward.
Value *depthwise_forward(Builder *builder, Products *products, Value *input);
Value *depthwise_backward(Builder *builder, const Products *products, Value *input,
                          Value *gradient);
