#pragma once

#include "ops/value.h"

// Stores the input, and returns a table of moments (ops/moments.h) for each of the grid's samples.
Ref sample_moments(Builder *builder, Value *input, Grid grid);
