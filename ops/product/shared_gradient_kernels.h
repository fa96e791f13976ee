#pragma once

#include "ops/product/operands.h"

// Adds the other processes' sums to this one's, which are in `finish`, and finishes them. The grid
// is this process's rows of the weights.
typedef struct {
    const int64_t *received; // sender x row x output
    int senders, first_row, rows, outputs;
    Divisor group_inputs;
    Finish finish;
} TotalArguments;

extern const Kernel total_exact_sums;
