// Group norm. A channel's sums over a sample are taken as batch norm takes them, and a group then
// adds those of its channels in order.
#include "ops/batchnorm/batchnorm.h"
#include "ops/exchanges.h"
#include "ops/groupnorm/groupnorm_kernels.h"
#include "ops/op.h"
#include "ops/sums.h"

enum { WEIGHT, BIAS };

typedef struct {
    int groups;
    float epsilon;
} Groupnorm;

static bool configure(Layer *layer, const OpContext *context) {
    Groupnorm *norm = layer->parameters;
    settings_require(&layer->options, "groups");
    norm->groups =
        max_int(1, (int)settings_integer(&layer->options, "groups", 0, 1, MOST_CHANNELS));
    norm->epsilon = settings_float(&layer->options, "eps", 1e-5F, 1e-30F, 1);
    layer->shape = layer->inputs[0]->shape;
    add_tensor(layer, context, "weight", 1, &layer->shape.channels)->fill = 1;
    add_tensor(layer, context, "bias", 1, &layer->shape.channels);
    if (layer->shape.channels % norm->groups)
        return fail_layer(layer, context, "groups=%d must divide the channels, but %s",
                          norm->groups, describe_layer(layer->inputs[0], context));
    if (shape_size(layer->shape) == (size_t)norm->groups)
        return fail_layer(layer, context,
                          "groupnorm needs more than one value in a group, but groups=%d and %s",
                          norm->groups, describe_layer(layer->inputs[0], context));
    return true;
}

static Ref new_table(Builder *builder, const Node *node, int per_sample) {
    return new_floats(builder, (size_t)builder->batch * per_sample * GROUP_ROWS *
                                   node->layer->shape.channels);
}

static Ref by_group(Builder *builder, const Node *node, const Kernel *kernel, Ref sums) {
    const Groupnorm *norm = node->layer->parameters;
    Shape shape = node->layer->shape;
    Ref result = new_table(builder, node, 1);
    EMIT(builder, *kernel, grid_of(builder->batch, norm->groups, 1), GroupArguments,
         .sums = reads(builder, sums), .weight = reads(builder, node->tensors[WEIGHT]),
         .result = writes(builder, result), .channels = shape.channels,
         .group_channels = shape.channels / norm->groups, .pixels = (float)shape_pixels(shape),
         .epsilon = norm->epsilon, .fault = fault_here(builder));
    return result;
}

static void launch(Builder *builder, const Node *node, const Kernel *kernel,
                   GroupnormArguments arguments) {
    arguments.input = rows_of(builder, node->inputs[0]->pieces->values.base);
    arguments.weight = reads(builder, node->tensors[WEIGHT]);
    arguments.bias = reads(builder, node->tensors[BIAS]);
    arguments.statistics = reads(builder, *(Ref *)node->saved);
    arguments.channels = node->layer->shape.channels;
    emit(builder, kernel, grid_over(builder, node->layer->shape), &arguments, sizeof arguments);
}

static void forward(Builder *builder, Node *node) {
    Ref moments = sample_moments(builder, node->inputs[0], grid_over(builder, node->layer->shape));
    Ref *statistics = node->saved = POOL_NEW(builder->pool, Ref, 1);
    *statistics = by_group(builder, node, &group_statistics, moments);
    node->output = new_value(builder, node->layer->shape);
    launch(builder, node, &groupnorm_forward,
           (GroupnormArguments){.sink = sink_of(builder, node->output)});
}

static void backward(Builder *builder, Node *node) {
    int channels = node->layer->shape.channels;
    int slots = grid_slots_per_sample(grid_over(builder, node->layer->shape));
    Ref by_slot = new_table(builder, node, slots);
    launch(builder, node, &group_gradient_sums,
           (GroupnormArguments){.gradient = source_of(builder, node->output_gradient),
                                .sums = writes(builder, by_slot)});
    Ref sums = slots > 1 ? new_table(builder, node, 1) : by_slot;
    if (slots > 1)
        sum_rows(builder, stored_at(by_slot, 2 * channels), builder->batch, slots, 2 * channels,
                 sums);
    bool trained = node->tensor_gradients[WEIGHT].buffer || node->tensor_gradients[BIAS].buffer;
    Ref all = trained ? gather_batch(builder, sums, (size_t)2 * channels, REGION_ARENA) : sums;
    for (int tensor = WEIGHT; tensor <= BIAS; tensor++)
        if (node->tensor_gradients[tensor].buffer)
            sum_rows(builder,
                     stored_at(skip_floats(all, tensor == WEIGHT ? channels : 0), 2 * channels), 1,
                     whole_batch(builder), channels, node->tensor_gradients[tensor]);
    if (!node->layer->inputs[0]->needs_gradient)
        return;
    Ref slopes = by_group(builder, node, &group_slopes, sums);
    node->input_gradients[0] = new_value(builder, node->layer->shape);
    may_overwrite(builder, node->input_gradients[0], node->output_gradient);
    launch(builder, node, &groupnorm_backward,
           (GroupnormArguments){.gradient = source_of(builder, node->output_gradient),
                                .slopes = reads(builder, slopes),
                                .sink = sink_of(builder, node->input_gradients[0])});
}

const Op groupnorm_op = {.name = "groupnorm",
                         .fewest_inputs = 1,
                         .most_inputs = 1,
                         .parameters_size = sizeof(Groupnorm),
                         .configure = configure,
                         .forward = forward,
                         .backward = backward};
