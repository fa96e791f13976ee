// The soft Dice loss of logits: one score for each class of each sample, and then their mean.
#include "ops/activation/activation.h"
#include "ops/loss/dice_kernels.h"
#include "ops/loss/loss.h"
#include "ops/sums.h"

typedef struct {
    Loss loss;
    Activation activation;
    float smooth;
} DiceLoss;

typedef struct {
    Value *probabilities;
    Ref targets, sums;
} Saved;

static bool configure(Layer *layer, const OpContext *context) {
    DiceLoss *dice = layer->parameters;
    dice->smooth = settings_float(&layer->options, "smooth", 1, 1e-12F, 1e9F);
    bool sigmoid = context->independent || layer->inputs[0]->shape.channels == 1;
    dice->activation.kind = sigmoid ? SIGMOID : SOFTMAX;
    return configure_loss(layer, context, sigmoid ? AGAINST_SIGMOID : AGAINST_SOFTMAX);
}

static void launch(Builder *builder, const Node *node, const Kernel *kernel, Grid grid, Ref totals,
                   Ref result) {
    const DiceLoss *dice = node->layer->parameters;
    const Saved *saved = node->saved;
    EMIT(builder, *kernel, grid, DiceArguments,
         .probabilities = reads(builder, saved->probabilities->pieces->values.base.ref),
         .targets = reads(builder, saved->targets), .channels = grid.channels,
         .smooth = dice->smooth, .weight = dice->loss.weight, .sums = reads(builder, saved->sums),
         .totals = reads(builder, totals), .result = writes(builder, result));
}

static void forward(Builder *builder, Node *node) {
    const DiceLoss *dice = node->layer->parameters;
    Saved *saved = node->saved = POOL_NEW(builder->pool, Saved, 1);
    saved->probabilities = activate(builder, dice->activation, node->inputs[0]);
    saved->targets = loss_targets(builder, node);
    Grid grid = grid_over(builder, node->inputs[0]->shape);
    int slots = grid_slots_per_sample(grid);
    size_t scores = (size_t)grid.samples * grid.channels;
    Ref by_slot = new_floats(builder, 2 * scores * slots);
    launch(builder, node, &dice_sums, grid, (Ref){0}, by_slot);
    saved->sums = new_floats(builder, 2 * scores);
    sum_rows(builder, stored_at(by_slot, 2 * grid.channels), grid.samples, slots, 2 * grid.channels,
             saved->sums);
    Ref terms = new_floats(builder, LOSS_TERMS * scores);
    launch(builder, node, &dice_terms, grid_of(grid.samples, 1, grid.channels), (Ref){0}, terms);
    sum_rows(builder, stored_at(terms, LOSS_TERMS), grid.samples, grid.channels, LOSS_TERMS,
             node->loss_terms);
}

static void backward(Builder *builder, Node *node) {
    const DiceLoss *dice = node->layer->parameters;
    const Saved *saved = node->saved;
    Shape shape = node->inputs[0]->shape;
    Ref totals = loss_totals(builder, node);
    Ref gradient = new_tensor(builder, shape);
    launch(builder, node, &dice_backward, grid_over(builder, shape), totals, gradient);
    node->input_gradients[0] = activation_gradient(builder, dice->activation, saved->probabilities,
                                                   stored_value(builder, shape, gradient));
}

const Op dice_loss_op = {.name = "dice_loss",
                         .parameters_size = sizeof(DiceLoss),
                         .configure = configure,
                         .forward = forward,
                         .backward = backward,
                         LOSS_OP};
