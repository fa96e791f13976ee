// Batch norm. Its kernels only reduce: the normalisation and its gradient are applied by whoever
// reads them (ops/source.h). Moments are merged in an order fixed by the shape: slots of 128
// pixels, then up to 128 groups at a time inside a sample, then likewise over the samples.
#include "ops/batchnorm/batchnorm.h"

#include "ops/batchnorm/batchnorm_kernels.h"
#include "ops/exchanges.h"
#include "ops/op.h"
#include "ops/sums.h"

enum { WEIGHT, BIAS, RUNNING_MEAN, RUNNING_VARIANCE };

typedef struct {
    float epsilon, momentum;
} Batchnorm;

static bool configure(Layer *layer, const OpContext *context) {
    Batchnorm *batchnorm = layer->parameters;
    batchnorm->epsilon = settings_float(&layer->options, "eps", 1e-5F, 1e-30F, 1);
    batchnorm->momentum = settings_float(&layer->options, "momentum", 0.1F, 0, 1);
    layer->shape = layer->inputs[0]->shape;
    static const char *const names[] = {"weight", "bias", "running_mean", "running_var"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        Tensor *tensor = add_tensor(layer, context, names[i], 1, &layer->shape.channels);
        tensor->fill = i == WEIGHT || i == RUNNING_VARIANCE;
        tensor->statistic = i >= RUNNING_MEAN;
    }
    if (context->training && context->batch == 1 && shape_pixels(layer->shape) == 1)
        return fail_layer(layer, context,
                          "batchnorm needs more than one value per channel, but the batch is 1 "
                          "and %s",
                          describe_layer(layer->inputs[0], context));
    return true;
}

// A layer that is not trained keeps its statistics too.
static bool uses_batch_statistics(const Builder *builder, const Node *node) {
    return builder->training && node->layer->tensors[WEIGHT].trained;
}

static Ref new_slot_pairs(Builder *builder, Grid grid) {
    return new_floats(builder,
                      (size_t)grid.samples * grid_slots_per_sample(grid) * 2 * grid.channels);
}

// Where a sample is one pixel, the batch's samples are the rows to reduce. That gives the same
// bits as merging them, which processes that share a batch must do.
static Grid reduction_grid(const Builder *builder, Shape shape) {
    return shape_pixels(shape) == 1 && !batch_is_shared(builder)
               ? grid_of(1, builder->batch, shape.channels)
               : grid_over(builder, shape);
}

// A sample's `total` values, in groups of `unit` but for the last.
typedef struct {
    Ref table;
    int unit, total;
} Groups;

// Merges each sample's groups until at most `left` are left.
static Groups merge_groups(Builder *builder, Groups groups, Grid grid, int left) {
    while ((grid.rows = divide_up(groups.total, groups.unit)) > left) {
        Ref merged = new_slot_pairs(builder, grid);
        EMIT(builder, merge_moments, grid, MergeMomentsArguments,
             .groups = reads(builder, groups.table), .moments = writes(builder, merged),
             .channels = grid.channels, .unit = groups.unit, .total = groups.total);
        groups.table = merged;
        groups.unit = (int)min_size((size_t)groups.unit * SLOT_ROWS, groups.total);
    }
    return groups;
}

static void emit_slot_moments(Builder *builder, Grid grid, View input, Ref moments, Ref bounds) {
    SlotMomentsArguments *offered = builder->offered_moments;
    if (offered && builder->summarized_buffer == input.ref.buffer &&
        input.stride == grid.channels) {
        reopen_launch(builder);
        *offered = (SlotMomentsArguments){{address_of(builder, input.ref), input.stride},
                                          writes(builder, moments),
                                          writes(builder, bounds),
                                          grid.channels};
        close_launch(builder);
        return;
    }
    EMIT(builder, slot_moments, grid, SlotMomentsArguments, .input = rows_of(builder, input),
         .moments = writes(builder, moments), .bounds = writes(builder, bounds),
         .channels = grid.channels);
}

Ref sample_moments(Builder *builder, Value *input, Grid grid) {
    View stored = value_store(builder, input);
    Ref moments = new_slot_pairs(builder, grid);
    Ref bounds = claim_bounds(builder, input);
    emit_slot_moments(builder, grid, stored, moments, bounds);
    return merge_groups(builder, (Groups){moments, SLOT_ROWS, grid.rows}, grid, 1).table;
}

// Leaves the last merge to norm_coefficients, which saves a launch.
static Groups batch_moments(Builder *builder, Value *input) {
    Grid grid = reduction_grid(builder, input->shape);
    Ref moments = sample_moments(builder, input, grid);
    moments = gather_batch(builder, moments, (size_t)2 * grid.channels, REGION_ARENA);
    grid.samples += builder->samples_elsewhere;
    return merge_groups(builder, (Groups){moments, grid.rows, grid.samples * grid.rows},
                        grid_of(1, grid.samples, grid.channels), SLOT_ROWS);
}

static void forward(Builder *builder, Node *node) {
    const Batchnorm *batchnorm = node->layer->parameters;
    Shape shape = node->layer->shape;
    bool updates = uses_batch_statistics(builder, node);
    Groups groups =
        updates ? batch_moments(builder, node->inputs[0]) : (Groups){.unit = 1, .total = 1};
    Ref *norm = node->saved = POOL_NEW(builder->pool, Ref, 1);
    *norm = new_floats(builder, (size_t)NORM_ROWS * shape.channels);
    EMIT(builder, norm_coefficients,
         grid_of(1, divide_up(groups.total, groups.unit), shape.channels), NormArguments,
         .batch = {reads(builder, groups.table), NULL, shape.channels, groups.unit, groups.total},
         .weight = reads(builder, node->tensors[WEIGHT]),
         .bias = reads(builder, node->tensors[BIAS]),
         .running_mean = writes(builder, node->tensors[RUNNING_MEAN]),
         .running_variance = writes(builder, node->tensors[RUNNING_VARIANCE]),
         .norm = writes(builder, *norm), .channels = shape.channels,
         .count = (float)(whole_batch(builder) * shape_pixels(shape)),
         .epsilon = batchnorm->epsilon, .momentum = batchnorm->momentum,
         .fault = fault_here(builder));
    node->output = value_normalized(builder, node->inputs[0], *norm);
}

static void backward(Builder *builder, Node *node) {
    Value *input = node->inputs[0];
    // Other layers may share the gradient, and its bounds must stay what they were for them.
    Value *gradient = value_slice(builder, node->output_gradient, 0, input->shape.channels);
    Ref norm = *(Ref *)node->saved;
    int channels = input->shape.channels;
    gradient_prepare_for_norm(builder, gradient);
    value_measure(builder, input);

    Grid grid = reduction_grid(builder, input->shape);
    Ref by_slot = new_slot_pairs(builder, grid);
    Ref bounds = claim_bounds(builder, gradient);
    EMIT(builder, norm_gradient_sums, grid, NormSumsArguments,
         .gradient = source_of(builder, gradient),
         .input = rows_of(builder, input->pieces->values.base), .norm = reads(builder, norm),
         .sums = writes(builder, by_slot), .bounds = writes(builder, bounds), .channels = channels);
    LastSlot sums = sum_batch_to_slot(builder, stored_at(by_slot, 2 * channels), grid.samples,
                                      grid_slots_per_sample(grid), 2 * channels);

    Ref slope = new_floats(builder, (size_t)SLOPE_ROWS * channels);
    EMIT(builder, slope_coefficients, grid_of(1, sums.rows, channels), SlopeArguments,
         .sums = reads(builder, sums.matrix.base.ref), .norm = reads(builder, norm),
         .weight_gradient = writes(builder, node->tensor_gradients[WEIGHT]),
         .bias_gradient = writes(builder, node->tensor_gradients[BIAS]),
         .slope = writes(builder, slope), .channels = channels,
         .count = uses_batch_statistics(builder, node)
                      ? (float)(whole_batch(builder) * shape_pixels(input->shape))
                      : 0);
    if (node->layer->inputs[0]->needs_gradient)
        node->input_gradients[0] = gradient_through_norm(builder, gradient, input, slope);
}

const Op batchnorm_op = {.name = "batchnorm",
                         .fewest_inputs = 1,
                         .most_inputs = 1,
                         .parameters_size = sizeof(Batchnorm),
                         .configure = configure,
                         .forward = forward,
                         .backward = backward};
