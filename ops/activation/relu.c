// ReLU gives +0 for anything not positive, and passes a gradient only where its input is positive.
// It has no kernel: readers apply it (ops/source.h).
#include "ops/op.h"

static void forward(Builder *builder, Node *node) {
    node->output = value_relu(builder, node->inputs[0]);
}

static void backward(Builder *builder, Node *node) {
    node->input_gradients[0] = gradient_gated(builder, node->output_gradient, node->output);
}

const Op relu_op = {.name = "relu",
                    .fewest_inputs = 1,
                    .most_inputs = 1,
                    .configure = configure_pointwise,
                    .forward = forward,
                    .backward = backward};
