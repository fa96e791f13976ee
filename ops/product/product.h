// The three exact products of conv, deconv and dense layers: rounding, then an engine.
#pragma once

#include "ops/product/engine.h"
#include "ops/value.h"

enum { FEWEST_BITS = 2, MOST_BITS = 21, DEFAULT_BITS = 14 };

// The largest integer of an operand. It leaves room to split one into signed 7-bit limbs.
int integer_limit(int bits);

// The most terms that a sum may have before it could pass 63 bits.
int64_t most_terms(int bits);

// The multiplications and additions of one product.
double product_operations(const Geometry *geometry);

// Of the layer being built.
uint32_t dither_salt(const Builder *builder);

// The products of one layer, and what they share.
typedef struct {
    Geometry geometry;
    ProductKind forward; // direct, or transposed for a deconv
    Ref weights, bias;
    Ref weight_gradient; // none if the weights are not trained
    bool input_needs_gradient;

    // Kept from the forward product for the backward ones. The first two are by ProductKind.
    Ref balance[2], weight_ranges[2];
    Ref input_ranges;
    Ref backward_weights; // none unless they were rounded early
} Products;

Value *products_forward(Builder *builder, Products *products, Value *input);

// Returns the input's gradient, or null if it needs none.
Value *products_backward(Builder *builder, const Products *products, Value *input, Value *gradient);
