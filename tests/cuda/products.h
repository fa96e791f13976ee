// Products run alone, on the GPU's engines and on the CPU's plain one.
#pragma once

#include "ops/product/engine.h"
#include "tests/cuda/gpu.h"

// These are declared here too, since their own header needs CUDA's.
enum { FUSED_ENGINES = 5 };
extern const Engine fused_engines[FUSED_ENGINES], cublas_engine, cudnn_engine;

// A square convolution that keeps the size, up to its stride.
Geometry square_convolution(int samples, int side, int inputs, int outputs, int size, int stride);

typedef enum { NOT_ACCEPTED, REFUSED, OTHER_BITS, SAME_BITS } Outcome;
Outcome compare_with_cpu(Device *gpu, const Engine *engine, Product product, Error *error);
