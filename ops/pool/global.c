// The mean of each channel over a sample's pixels, summed in the order of ops/sums.h.
#include "ops/op.h"
#include "ops/pool/average_kernels.h"
#include "ops/sums.h"

static bool configure(Layer *layer, const OpContext *context) {
    Shape input = layer->inputs[0]->shape;
    bool keep = settings_flag(&layer->options, "keep", false);
    layer->shape = (Shape){keep ? input.axes : 0, 1, 1, input.channels};
    return require_pixels(layer, context);
}

static Value *spread(Builder *builder, const Node *node, const Value *rows, Shape shape) {
    Value *result = new_value(builder, shape);
    EMIT(builder, spread_row, grid_over(builder, shape), SpreadArguments,
         .source = source_of(builder, rows), .sink = sink_of(builder, result),
         .divisor = (float)shape_pixels(node->inputs[0]->shape));
    return result;
}

static void forward(Builder *builder, Node *node) {
    const Value *input = node->inputs[0];
    Shape shape = node->layer->shape;
    Ref sums = new_tensor(builder, shape);
    sum_rows(builder, input->pieces->values, builder->batch, shape_pixels(input->shape),
             shape.channels, sums);
    node->output = spread(builder, node, stored_value(builder, shape, sums), shape);
}

static void backward(Builder *builder, Node *node) {
    node->input_gradients[0] = spread(builder, node, node->output_gradient, node->inputs[0]->shape);
}

const Op globalpool_op = {.name = "globalpool",
                          .fewest_inputs = 1,
                          .most_inputs = 1,
                          .configure = configure,
                          .forward = forward,
                          .backward = backward};
