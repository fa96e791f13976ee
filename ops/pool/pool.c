// Pooling over windows. In max pooling, padding never wins, and the first maximum in reading order
// takes the gradient.
#include "ops/pool/average_kernels.h"
#include "ops/window_options.h"

static bool configure(Layer *layer, const OpContext *context) {
    Pooling *pooling = layer->parameters;
    if (!configure_window(layer, context, WINDOW_POOL, &pooling->window))
        return false;
    pooling->input = layer->inputs[0]->shape;
    pooling->output = layer->shape;
    pooling->input_width = divisor_of(pooling->input.width);
    pooling->output_width = divisor_of(pooling->output.width);
    for (int i = 0; i < 2; i++)
        pooling->stride[i] = divisor_of(pooling->window.axis[i].stride);
    return true;
}

static void forward(Builder *builder, Node *node) {
    const Pooling *pooling = node->layer->parameters;
    Ref *winners = node->saved = POOL_NEW(builder->pool, Ref, 1);
    if (builder->training && node->layer->needs_gradient)
        *winners =
            new_buffer(builder, REGION_ARENA,
                       builder->batch * shape_size(pooling->output) *
                           (has_narrow_winners(pooling) ? sizeof(int16_t) : sizeof(int32_t)));
    node->output = new_value(builder, pooling->output);
    EMIT(builder, maxpool_forward, grid_over(builder, pooling->output), MaxpoolArguments,
         .pooling = *pooling, .source = source_of(builder, node->inputs[0]),
         .sink = sink_of(builder, node->output), .winners = writes(builder, *winners),
         .rectified = node->inputs[0]->rectified);
}

static void backward(Builder *builder, Node *node) {
    const Pooling *pooling = node->layer->parameters;
    View earlier = take_earlier_gradient(builder, node, 0);
    Value *gradient = node->input_gradients[0] = new_value(builder, pooling->input);
    EMIT(builder, maxpool_backward, grid_over(builder, pooling->input), MaxpoolArguments,
         .pooling = *pooling, .source = source_of(builder, node->output_gradient),
         .sink = sink_of(builder, gradient), .earlier = rows_of(builder, earlier),
         .winners = (void *)reads(builder, *(Ref *)node->saved));
    if (node->inputs[0]->rectified && !earlier.ref.buffer)
        gradient->gated_by = node->inputs[0];
}

const Op maxpool_op = {.name = "maxpool",
                       .fewest_inputs = 1,
                       .most_inputs = 1,
                       .parameters_size = sizeof(Pooling),
                       .configure = configure,
                       .forward = forward,
                       .backward = backward};

static bool configure_average(Layer *layer, const OpContext *context) {
    Pooling *pooling = layer->parameters;
    pooling->counts_padding = settings_flag(&layer->options, "count_pad", true);
    bool fits = configure(layer, context);
    if (!pooling->window.axis[AXIS_Y].pad && !pooling->window.axis[AXIS_X].pad)
        settings_forget(&layer->options, "count_pad");
    return fits;
}

static Value *average(Builder *builder, const Node *node, const Kernel *kernel, const Value *from,
                      Shape shape) {
    Value *result = new_value(builder, shape);
    EMIT(builder, *kernel, grid_over(builder, shape), AvgpoolArguments,
         .pooling = *(const Pooling *)node->layer->parameters, .source = source_of(builder, from),
         .sink = sink_of(builder, result));
    return result;
}

static void average_forward(Builder *builder, Node *node) {
    node->output = average(builder, node, &avgpool_forward, node->inputs[0], node->layer->shape);
}

static void average_backward(Builder *builder, Node *node) {
    node->input_gradients[0] =
        average(builder, node, &avgpool_backward, node->output_gradient, node->inputs[0]->shape);
}

const Op avgpool_op = {.name = "avgpool",
                       .fewest_inputs = 1,
                       .most_inputs = 1,
                       .parameters_size = sizeof(Pooling),
                       .configure = configure_average,
                       .forward = average_forward,
                       .backward = average_backward};
