// Dropout. The mask is a function of seed, layer, step and position, so it is drawn again going
// backwards instead of being kept.
#include "ops/dropout/dropout_kernels.h"
#include "ops/op.h"

static bool configure(Layer *layer, const OpContext *context) {
    float *rate = layer->parameters;
    *rate = settings_float(&layer->options, "rate", 0.5F, 0, 1);
    if (*rate == 1)
        settings_reject(&layer->options, "rate", "is the share to drop, so it must be below 1");
    return configure_pointwise(layer, context);
}

static Value *mask(Builder *builder, const Layer *layer, const Value *value) {
    float rate = *(const float *)layer->parameters;
    Value *masked = new_value(builder, value->shape);
    may_overwrite(builder, masked, value);
    EMIT(builder, apply_dropout, grid_over(builder, value->shape), DropoutArguments,
         .source = source_of(builder, value), .sink = sink_of(builder, masked),
         .step = reads(builder, builder->step_inputs),
         .key = random_key(builder->seed, pool_format(builder->pool, "%s.mask", layer->name)),
         .first_sample = builder->first_sample, .pixels = shape_pixels(value->shape),
         .channels = value->shape.channels, .rate = rate, .scale = 1 / (1 - rate));
    return masked;
}

static void forward(Builder *builder, Node *node) {
    node->output =
        builder->training ? mask(builder, node->layer, node->inputs[0]) : node->inputs[0];
}

static void backward(Builder *builder, Node *node) {
    node->input_gradients[0] = mask(builder, node->layer, node->output_gradient);
}

const Op dropout_op = {.name = "dropout",
                       .fewest_inputs = 1,
                       .most_inputs = 1,
                       .parameters_size = sizeof(float),
                       .configure = configure,
                       .forward = forward,
                       .backward = backward};
