// add sums its inputs from left to right. concat puts their channels side by side, without a copy.
#include "ops/op.h"

enum { MOST_MERGED = 64 };

static bool configure_add(Layer *layer, const OpContext *context) {
    const Layer *first = layer->inputs[0];
    layer->shape = first->shape;
    for (int i = 1; i < layer->input_count; i++)
        if (!shape_equal(first->shape, layer->inputs[i]->shape))
            return fail_layer(layer, context, "add needs equal shapes, but %s and %s",
                              describe_layer(first, context),
                              describe_layer(layer->inputs[i], context));
    return true;
}

static void add_forward(Builder *builder, Node *node) {
    node->output = node->inputs[0];
    for (int i = 1; i < node->layer->input_count; i++)
        node->output = value_add(builder, node->output, node->inputs[i]);
}

static void add_backward(Builder *builder, Node *node) {
    (void)builder;
    for (int i = 0; i < node->layer->input_count; i++)
        node->input_gradients[i] = node->output_gradient;
}

const Op add_op = {.name = "add",
                   .fewest_inputs = 2,
                   .most_inputs = MOST_MERGED,
                   .adds_losses = true,
                   .configure = configure_add,
                   .forward = add_forward,
                   .backward = add_backward};

static bool configure_concat(Layer *layer, const OpContext *context) {
    const Layer *first = layer->inputs[0];
    layer->shape = first->shape;
    for (int i = 1; i < layer->input_count; i++) {
        if (!shape_same_pixels(first->shape, layer->inputs[i]->shape))
            return fail_layer(
                layer, context, "concat needs shapes that differ only in channels, but %s and %s",
                describe_layer(first, context), describe_layer(layer->inputs[i], context));
        layer->shape.channels += layer->inputs[i]->shape.channels;
    }
    return true;
}

static void concat_forward(Builder *builder, Node *node) {
    node->output = value_concat(builder, node->inputs, node->layer->input_count);
}

static void concat_backward(Builder *builder, Node *node) {
    for (int i = 0, channel = 0; i < node->layer->input_count; i++) {
        int channels = node->layer->inputs[i]->shape.channels;
        node->input_gradients[i] = value_slice(builder, node->output_gradient, channel, channels);
        channel += channels;
    }
}

const Op concat_op = {.name = "concat",
                      .fewest_inputs = 2,
                      .most_inputs = MOST_MERGED,
                      .takes_pieces = true,
                      .configure = configure_concat,
                      .forward = concat_forward,
                      .backward = concat_backward};
