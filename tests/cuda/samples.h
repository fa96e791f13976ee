// Runs of the sample kernels, for suites that compare devices or plant faults.
#pragma once

#include "tests/cuda/gpu.h"
#include "tests/cuda/sample_kernels.h"

// Whether the GPU runs the kernel on seeded inputs and leaves the CPU's bytes.
bool sample_matches_cpu(const Kernel *kernel, Grid grid, uint64_t seed, Error *error);

// Runs steps that pass a feed from stream to stream and into the report, with several in flight,
// and says whether every report is right. The launch `unordered`, if not -1, loses its wait.
enum { RELAY_LAUNCHES = 4 };
bool relay_is_right(Device *device, int steps, int unordered, Error *error);
