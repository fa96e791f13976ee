// The activations other than ReLU, for the ops of their names and for losses.
#pragma once

#include "ops/activation/activation_kernels.h"
#include "ops/value.h"

Value *activate(Builder *builder, Activation activation, Value *input);

// `at` is the activation's input or its output, as gradient_needs_output says.
Value *activation_gradient(Builder *builder, Activation activation, Value *at, Value *gradient);
