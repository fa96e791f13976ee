// The first kernel that a device runs. It is compiled as all the others are, so it shows whether
// they have code for this GPU, and whether some flag has changed the arithmetic.
#pragma once

#include "runtime/cuda/device.h"

typedef struct {
    float residue, subnormal, ratio, root;
    int has_sm_80_code;
} Findings;

typedef struct {
    float factor, square, smallest_normal, numerator, denominator;
    Findings *findings;
} Probe;

C_LINKAGE KernelFunction launch_probe;
C_LINKAGE bool cuda_probe(CudaDevice *device, Error *error);
