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

static void forward(Builder *builder, Node *node) {
    Shape shape = node->layer->shape;
    // The kernel is fastest if the factor that repeats is the second.
    bool swapped = shape_size(node->inputs[0]->shape) < shape_size(node->inputs[1]->shape);
    node->output = new_value(builder, shape);
    may_overwrite(builder, node->output, node->inputs[swapped]);
    EMIT(builder, multiply_values, grid_over(builder, shape), MultiplyArguments,
         .common = factor_of(builder, node->inputs[swapped], shape),
         .multiples = {{.factor = factor_of(builder, node->inputs[!swapped], shape),
                        .sink = sink_of(builder, node->output)}},
         .count = 1, .channels = shape.channels);
}

// An input's gradient before its sums: the products, or else their sums over each slot.
typedef struct {
    int input;
    Value *products;
    Ref sums;
} Unsummed;

static Value *sum_over_repeats(Builder *builder, Unsummed part, Shape full, Shape shape) {
    Value *gradient = part.products;
    if (!gradient) {
        Shape row = {0, 1, 1, full.channels};
        Ref sums = new_tensor(builder, row);
        sum_rows(builder, stored_at(part.sums, full.channels), builder->batch,
                 grid_slots_per_sample(grid_over(builder, full)), full.channels, sums);
        gradient = stored_value(builder, row, sums);
    }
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

static int buffer_of(const Value *value) { return value->pieces->values.base.ref.buffer; }

static void backward(Builder *builder, Node *node) {
    Shape full = node->layer->shape;
    Grid grid = grid_over(builder, full);
    MultiplyArguments arguments = {.common = factor_of(builder, node->output_gradient, full),
                                   .channels = full.channels};
    Unsummed parts[2];
    // The gate of `mul x gate` goes first: its products can replace x, and x's the gradient.
    int gate = shape_size(node->inputs[0]->shape) >= shape_size(node->inputs[1]->shape);
    for (int i = 0; i < 2; i++) {
        Unsummed part = {.input = i ? !gate : gate};
        Value *other = node->inputs[!part.input];
        if (!node->layer->inputs[part.input]->needs_gradient)
            continue;
        if (shape_pixels(node->inputs[part.input]->shape) < shape_pixels(full))
            part.sums = new_floats(builder, (size_t)grid.samples * grid_slots_per_sample(grid) *
                                                grid.channels);
        else
            part.products = new_value(builder, full);
        if (part.products && (i || buffer_of(other) != buffer_of(node->inputs[part.input])))
            may_overwrite(builder, part.products, i ? node->output_gradient : other);
        arguments.multiples[arguments.count] =
            (Multiple){factor_of(builder, other, full),
                       part.products ? sink_of(builder, part.products) : (Sink){0},
                       writes(builder, part.sums)};
        parts[arguments.count++] = part;
    }
    emit(builder, &multiply_values, grid, &arguments, sizeof arguments);
    for (const Unsummed *part = parts; part < parts + arguments.count; part++)
        node->input_gradients[part->input] =
            sum_over_repeats(builder, *part, full, node->inputs[part->input]->shape);
}

const Op mul_op = {.name = "mul",
                   .fewest_inputs = 2,
                   .most_inputs = 2,
                   .configure = configure,
                   .forward = forward,
                   .backward = backward};
