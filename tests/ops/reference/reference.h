// Trials worked out in float64, from the ops' definitions and the words of the model file.
#pragma once

#include "tests/ops/harness/trial.h"

typedef enum { OPERANDS_EXACT, OPERANDS_BF16 } Operands;

// Each layer starts from the values that `followed` has for its inputs. Otherwise a value within a
// rounding error of zero or of its neighbour would flip a ReLU or a maximum.
Outcome trial_reference(Trial *trial, Outcome followed, Operands operands);

// The relative L2 error of every `stride`th value, from `first`. A whole gradient whose terms
// cancel, as they do before a batch norm, is measured against their size.
double relative_error(const Field *got, const Field *exact, size_t first, size_t stride);

// Asserts that no fault arose and that each field's relative error is within the tolerance.
void assert_near_reference(Trial *trial, Outcome got, double tolerance);
