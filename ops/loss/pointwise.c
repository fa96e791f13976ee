// sigmoid_xent and mse: the mean of a loss of each output against its own target.
#include "ops/loss/loss.h"
#include "ops/loss/pointwise_kernels.h"
#include "ops/sums.h"

static bool configure(Layer *layer, const OpContext *context) {
    return configure_loss(layer, context,
                          layer->op->real_labels ? AGAINST_NUMBERS : AGAINST_SIGMOID);
}

static Grid dealt_grid(const Builder *builder, const Node *node) {
    int size = (int)shape_size(node->inputs[0]->shape);
    return grid_of(builder->batch, divide_up(size, DEALT_COLUMNS), DEALT_COLUMNS);
}

static void launch(Builder *builder, Node *node, const Kernel *kernel,
                   PointwiseLossArguments arguments) {
    arguments.squared = node->layer->op->real_labels;
    arguments.indexed = ((const Loss *)node->layer->parameters)->indexed;
    arguments.outputs = reads(builder, node->inputs[0]->pieces->values.base.ref);
    arguments.targets = reads(builder, *(Ref *)node->saved);
    arguments.size = (int)shape_size(node->inputs[0]->shape);
    arguments.fault = fault_here(builder);
    emit(builder, kernel, dealt_grid(builder, node), &arguments, sizeof arguments);
}

static void forward(Builder *builder, Node *node) {
    enum { WIDTH = DEALT_COLUMNS * LOSS_TERMS };
    value_store(builder, node->inputs[0]);
    Ref *targets = node->saved = POOL_NEW(builder->pool, Ref, 1);
    *targets = loss_targets(builder, node);
    int slots = grid_slots_per_sample(dealt_grid(builder, node));
    Ref by_slot = new_floats(builder, (size_t)builder->batch * slots * WIDTH);
    launch(builder, node, &pointwise_loss_forward,
           (PointwiseLossArguments){.sums = writes(builder, by_slot)});
    Ref by_column = slots > 1 ? new_floats(builder, (size_t)builder->batch * WIDTH) : by_slot;
    if (slots > 1)
        sum_rows(builder, stored_at(by_slot, WIDTH), builder->batch, slots, WIDTH, by_column);
    sum_rows(builder, stored_at(by_column, LOSS_TERMS), builder->batch, DEALT_COLUMNS, LOSS_TERMS,
             node->loss_terms);
}

// The target of mse may be a trained layer too, and its gradient is the opposite.
static void backward(Builder *builder, Node *node) {
    float weight = ((const Loss *)node->layer->parameters)->weight;
    Shape shape = node->inputs[0]->shape;
    Ref totals = loss_totals(builder, node);
    for (int i = 0; i < 2; i++) {
        if (!node->layer->inputs[i]->needs_gradient)
            continue;
        Ref gradient = new_tensor(builder, shape);
        launch(builder, node, &pointwise_loss_backward,
               (PointwiseLossArguments){.totals = reads(builder, totals),
                                        .gradient = writes(builder, gradient),
                                        .weight = i ? -weight : weight});
        node->input_gradients[i] = stored_value(builder, shape, gradient);
        may_overwrite(builder, node->input_gradients[i], node->inputs[0]);
    }
}

#define POINTWISE_LOSS_OP                                                                          \
    LOSS_OP, .parameters_size = sizeof(Loss), .configure = configure, .forward = forward,          \
             .backward = backward

const Op sigmoid_xent_op = {.name = "sigmoid_xent", .independent = true, POINTWISE_LOSS_OP};
const Op mse_op = {.name = "mse", .real_labels = true, POINTWISE_LOSS_OP};
