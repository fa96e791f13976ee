// The GPU's engines, and how one is chosen for a product.
#pragma once

#include "ops/product/cuda/fused.h"
#include "ops/product/engine.h"
#include "runtime/cuda/device.h"

// One for each of tile_shapes.
extern const Engine fused_engines[TILE_SHAPE_COUNT];
extern const Engine cublas_engine, cudnn_engine;

// A product as one matrix product for each group: see the table in fused.h.
typedef struct {
    int64_t rows, terms; // with the padding of the product's layouts
    int columns;
} ProductSize;

ProductSize product_size(const Product *product);

// Gives every operand a channels-last layout. False if one has 2^31 chunks or more, or if the
// window reaches so far that positions could overflow.
bool lay_out_in_chunks(Product *product, CopyFormat format, int multiple);
