#include "ops/activation/activation.h"

#include "ops/op.h"
#include "runtime/text.h"

#include <math.h>

// Goes backwards if there is a gradient.
static Value *launch_softmax(Builder *builder, Value *values, Value *gradient) {
    Shape shape = values->shape;
    View stored = value_store(builder, values);
    View stored_gradient = gradient ? value_store(builder, gradient) : (View){0};
    Ref result = new_tensor(builder, shape);
    EMIT(builder, *(gradient ? &softmax_backward : &softmax_forward),
         grid_of_columns(builder, shape), SoftmaxArguments, .values = rows_of(builder, stored),
         .gradient = rows_of(builder, stored_gradient), .result = writes(builder, result),
         .channels = shape.channels, .fault = fault_here(builder));
    Value *output = stored_value(builder, shape, result);
    may_overwrite(builder, output, gradient ? gradient : values);
    return output;
}

static Value *launch(Builder *builder, Activation activation, Value *values, Value *gradient) {
    if (activation.kind == SOFTMAX)
        return launch_softmax(builder, values, gradient);
    Value *result = new_value(builder, values->shape);
    may_overwrite(builder, result, gradient ? gradient : values);
    Source gradient_source =
        source_from(builder, gradient ? gradient->pieces->values : (Formula){0});
    EMIT(builder, *(gradient ? &activation_backward : &activation_forward),
         grid_over(builder, values->shape), ActivationArguments, .activation = activation,
         .values = source_of(builder, values), .gradient = gradient_source,
         .sink = sink_of(builder, result));
    return result;
}

Value *activate(Builder *builder, Activation activation, Value *input) {
    return launch(builder, activation, input, NULL);
}

Value *activation_gradient(Builder *builder, Activation activation, Value *at, Value *gradient) {
    return launch(builder, activation, at, gradient);
}

static bool configure(Layer *layer, const OpContext *context) {
    static const char *const kinds[] = {
        [SCALE] = "scale",    [LEAKY_RELU] = "leaky_relu", [GELU] = "gelu",
        [SILU] = "silu",      [SIGMOID] = "sigmoid",       [TANH] = "tanh",
        [SOFTMAX] = "softmax"};
    Activation *activation = layer->parameters;
    activation->kind = find_word(layer->op->name, kinds, COUNT_OF(kinds));
    if (activation->kind == LEAKY_RELU)
        activation->slope = settings_float(&layer->options, "slope", 0.01F, -1, 1);
    if (activation->kind == SCALE) {
        settings_require(&layer->options, "by");
        activation->slope = settings_float(&layer->options, "by", NAN, -1e30F, 1e30F);
    }
    return configure_pointwise(layer, context);
}

static void forward(Builder *builder, Node *node) {
    node->output = activate(builder, *(Activation *)node->layer->parameters, node->inputs[0]);
}

static void backward(Builder *builder, Node *node) {
    Activation activation = *(Activation *)node->layer->parameters;
    // A scale's gradient is that scale of the output's, so it keeps no value from the forward pass.
    if (activation.kind == SCALE) {
        node->input_gradients[0] = activate(builder, activation, node->output_gradient);
        return;
    }
    // A leaky ReLU that keeps the sign can use either, and so let its input go, unless a batch norm
    // holds that anyway.
    bool either = activation.kind == LEAKY_RELU && activation.slope >= 0 &&
                  !node->inputs[0]->pieces->values.norm.ref.buffer;
    Value *at = either || gradient_needs_output(activation.kind) ? node->output : node->inputs[0];
    node->input_gradients[0] = activation_gradient(builder, activation, at, node->output_gradient);
}

#define ACTIVATION_OP                                                                              \
    .fewest_inputs = 1, .most_inputs = 1, .parameters_size = sizeof(Activation),                   \
    .configure = configure, .forward = forward, .backward = backward

const Op scale_op = {.name = "scale", ACTIVATION_OP};
const Op leaky_relu_op = {.name = "leaky_relu", ACTIVATION_OP};
const Op gelu_op = {.name = "gelu", ACTIVATION_OP};
const Op silu_op = {.name = "silu", ACTIVATION_OP};
const Op sigmoid_op = {.name = "sigmoid", ACTIVATION_OP};
const Op tanh_op = {.name = "tanh", ACTIVATION_OP};
const Op softmax_op = {.name = "softmax", ACTIVATION_OP};
