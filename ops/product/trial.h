// Runs one product alone on made-up operands, to check an engine's bits and to time it.
//
// The operands depend on the shape only, not on the layout or the device. A part of each lies
// within 3 of its limit, so that sums are as large as the shape allows and often odd: that exposes
// an overflow, or a library that passes integers above 2^24 through a float.
#pragma once

#include "ops/product/engine.h"

typedef struct {
    uint64_t digest; // of the result
    double seconds;  // the best of the timed runs
} Trial;

// The product must have been accepted by its engine. It is run once, and then timed up to `timings`
// times.
bool run_trial(Device *device, const Product *product, int timings, Trial *trial, Error *error);
