// An engine adds up the products of integer operands, exactly. Any engine gives the same bits, so
// choosing one is only a matter of speed.
#pragma once

#include "ops/builder.h"
#include "ops/product/factored.h"

typedef struct Engine Engine;

typedef struct {
    ProductKind kind;
    Geometry geometry;
    int limit; // operands lie within +-limit
    const Engine *engine;

    // Set by the engine. A direct or transposed product has data[0] and the weights; a weight
    // gradient has the convolution's input in data[0] and its output in data[1].
    DataLayout data[2];
    WeightLayout weights;
} Product;

typedef struct {
    Ref data[2], weights;
    Ref row_ranges, column_ranges, bias, result, exact_sums; // as in Finish
} ProductBuffers;

struct Engine {
    const char *name;
    // Sets the product's layouts, or returns false if this engine cannot do it.
    bool (*accept)(const Builder *builder, Product *product);
    // Adds launches that fill the result. Direct and transposed products must check it for faults.
    void (*emit)(Builder *builder, const Product *product, const ProductBuffers *buffers);
};

// The reference: it accepts every product on every device.
extern const Engine plain_engine;

// Its layouts are packed, so these take the place of round_data and round_weights. They ignore the
// grid.
extern const Engine cpu_engine;
extern const Kernel pack_data, pack_weights;

// It adds no launch, but leaves a weight gradient in the builder, for the optimizer's.
extern const Engine factored_engine;

typedef struct FactoredGradient {
    Product product;
    ProductBuffers buffers;
} FactoredGradient;

// Declares the uses of the operands. `factored` may be null.
GradientFactors factors_of(Builder *builder, const FactoredGradient *factored);

// The best engine for a product on a GPU, having accepted it, or null. Absent without CUDA.
__attribute__((weak)) const Engine *cuda_engine_for(const Builder *builder, Product *product);

// For engines: declares the uses of the ranges, the bias and the result.
Finish finish_of(Builder *builder, int limit, const ProductBuffers *buffers);

// Layouts with the summed channels contiguous and padded to `multiple`, which must be even.
DataLayout channels_last_layout(const Geometry *geometry, Shape shape, CopyFormat format,
                                int multiple);
WeightLayout k_major_layout(const Product *product, CopyFormat format, int multiple);
