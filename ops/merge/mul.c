// The product of two values. One with a single pixel or a single channel is repeated to fit, and
// its gradient is summed over the pixels first and then over the channels.
#include "ops/merge/mul_kernels.h"
#include "ops/op.h"
#include "ops/sums.h"

static bool configure(Layer *layer, const OpContext *context) {
    Shape a = layer->inputs[0]->shape;
    Shape b = layer->inputs[1]->shape;
    layer->shape =
        shape_pixels(a) > shape_pixels(b) || (shape_pixels(b) == 1 && a.axes > b.axes) ? a : b;
    layer->shape.channels = max_int(a.channels, b.channels);
    if ((!shape_same_pixels(a, b) && min_int(shape_pixels(a), shape_pixels(b)) > 1) ||
        (a.channels != b.channels && min_int(a.channels, b.channels) > 1))
        return fail_layer(
            layer, context,
            "mul needs equal shapes, or one with a single pixel or channel to repeat, "
            "but %s and %s",
            describe_layer(layer->inputs[0], context), describe_layer(layer->inputs[1], context));
    return true;
}

static Factor factor_of(Builder *builder, const Value *value, Shape shape) {
    return (Factor){source_of(builder, value), shape_pixels(value->shape) < shape_pixels(shape),
                    value->shape.channels < shape.channels};
}

static Value *multiply(Builder *builder, const Value *a, const Value *b, Shape shape, bool summed) {
    Grid grid = grid_over(builder, shape);
    int slots = grid_slots_per_sample(grid);
    Value *products = summed
                          ? stored_value(builder, (Shape){0, 1, 1, shape.channels},
                                         new_floats(builder, (size_t)grid.samples * grid.channels))
                          : new_value(builder, shape);
    if (!summed)
        may_overwrite(builder, products, a);
    Ref sums =
        summed ? new_floats(builder, (size_t)grid.samples * slots * grid.channels) : (Ref){0};
    EMIT(builder, multiply_values, grid, MultiplyArguments,
         .factors = {factor_of(builder, a, shape), factor_of(builder, b, shape)},
         .sink = summed ? (Sink){0} : sink_of(builder, products), .sums = writes(builder, sums),
         .channels = grid.channels);
    if (summed)
        sum_rows(builder, stored_at(sums, grid.channels), grid.samples, slots, grid.channels,
                 products->pieces->values.base.ref);
    return products;
}

static void forward(Builder *builder, Node *node) {
    node->output = multiply(builder, node->inputs[0], node->inputs[1], node->layer->shape, false);
}

static Value *gradient_of_input(Builder *builder, const Node *node, int input) {
    Shape full = node->layer->shape;
    Shape shape = node->inputs[input]->shape;
    Value *gradient = multiply(builder, node->output_gradient, node->inputs[1 - input], full,
                               shape_pixels(shape) < shape_pixels(full));
    if (shape.channels == full.channels) {
        gradient->shape = shape;
        return gradient;
    }
    Ref sums = new_tensor(builder, shape);
    EMIT(builder, sum_channels, grid_of_columns(builder, gradient->shape), ChannelSumArguments,
         .values = reads(builder, gradient->pieces->values.base.ref), .sums = writes(builder, sums),
         .channels = full.channels);
    return stored_value(builder, shape, sums);
}

static void backward(Builder *builder, Node *node) {
    for (int i = 0; i < 2; i++)
        if (node->layer->inputs[i]->needs_gradient)
            node->input_gradients[i] = gradient_of_input(builder, node, i);
}

const Op mul_op = {.name = "mul",
                   .fewest_inputs = 2,
                   .most_inputs = 2,
                   .configure = configure,
                   .forward = forward,
                   .backward = backward};
