#include "ops/product/depthwise/depthwise.h"

#include "ops/product/depthwise/depthwise_kernels.h"
#include "ops/product/shared_gradient.h"

enum {
    // Up to these, the high part of a window's sum is exact as a float, and a run's fits an int32.
    MOST_TAPS = 1 << 14,
    MOST_RUN_PIXELS = 1 << 21,
    MOST_RUNS = 1024,
    // A CPU wants runs that stay in its first-level cache, and a GPU wants many.
    CPU_RUN_PIXELS = 384,
    GPU_RUN_PIXELS = 32,
};

static int lines_in_run(const Builder *builder, Shape shape) {
    int pixels = builder->device->target == ON_CUDA ? GPU_RUN_PIXELS : CPU_RUN_PIXELS;
    return max_int(divide_up(pixels, shape.width),
                   divide_up(builder->batch * shape.height, MOST_RUNS));
}

static bool runs_fit(const Builder *builder, Shape shape) {
    return (int64_t)lines_in_run(builder, shape) * shape.width <= MOST_RUN_PIXELS;
}

// The portable target keeps to the general kernels, as the reference for these.
bool suits_depthwise(const Builder *builder, const Geometry *geometry) {
    return builder->device->target != ON_PORTABLE && geometry->groups > 1 &&
           geometry->groups == geometry->input.channels &&
           geometry->groups == geometry->output.channels &&
           integer_limit(builder->bits) <= DEPTHWISE_LIMIT &&
           window_taps(geometry->window) <= MOST_TAPS && runs_fit(builder, geometry->output);
}

// A tensor as an operand. The ranges and the copy by sample, or those by channel, may be absent.
typedef struct {
    Value *value;
    bool dithered;
    Ref balance, sample_ranges, channel_ranges, by_sample, by_channel;
} Operand;

static Ref new_copy(Builder *builder, Shape shape) {
    shape.channels = round_up(shape.channels, DEPTHWISE_BLOCK);
    return new_buffer(builder, REGION_ARENA, builder->batch * shape_size(shape) * sizeof(int16_t));
}

static Operand open_operand(Builder *builder, const Products *products, Value *value,
                            bool by_sample, Ref channel_ranges) {
    Operand operand = {.value = value,
                       .channel_ranges = channel_ranges,
                       .balance = products->balance[PRODUCT_DIRECT]};
    Grid grid = grid_over(builder, value->shape);
    if (by_sample)
        operand.sample_ranges = new_floats(builder, (size_t)grid.samples * grid.channels);
    value_join(builder, value);
    value_measure(builder, value);
    bool bounded = grid.rows > 1;
    grid.slot_rows = grid.rows = grid_slots_per_sample(grid);
    EMIT(builder, depthwise_ranges, grid, DepthwiseRangeArguments,
         .bounds = source_from(builder, bounded ? value->pieces->bounds : value->pieces->values),
         .bound_rows = bounded ? 2 : 1, .channels = grid.channels,
         .balance = reads(builder, operand.balance),
         .sample_ranges = writes(builder, operand.sample_ranges),
         .channel_ranges = writes(builder, operand.channel_ranges), .fault = fault_here(builder));
    return operand;
}

static void round_operand(Builder *builder, const Operand *operand) {
    Grid grid = grid_over(builder, operand->value->shape);
    EMIT(builder, depthwise_round, grid, DepthwiseRoundArguments,
         .source = source_of(builder, operand->value), .channels = grid.channels,
         .block_rows = (size_t)grid.samples * grid.rows,
         .balance = reads(builder, operand->balance),
         .sample_ranges = reads(builder, operand->sample_ranges),
         .channel_ranges = reads(builder, operand->channel_ranges),
         .by_sample = writes(builder, operand->by_sample),
         .by_channel = writes(builder, operand->by_channel),
         .step = operand->dithered ? reads(builder, builder->step_inputs) : NULL,
         .salt = dither_salt(builder), .first_row = builder->first_sample * grid.rows,
         .limit = (float)integer_limit(builder->bits));
}

// A GPU has none: its threads take too few positions each to gain by sliding.
static Pace pace_of(const Builder *builder, const Geometry *geometry, ProductKind kind) {
    WindowAxis across = geometry->window.axis[AXIS_X];
    if (builder->device->target == ON_CUDA || geometry->window.axis[AXIS_Y].size != 3 ||
        across.size != 3 || across.dilation > 1 || across.stride > 2)
        return PACE_OTHER;
    return across.stride == 1 ? PACE_ONE : kind == PRODUCT_DIRECT ? PACE_TWO : PACE_HALF;
}

static Value *multiply(Builder *builder, const Products *products, ProductKind kind,
                       const Operand *operand) {
    const Geometry *geometry = &products->geometry;
    Shape shape = product_to(geometry, kind);
    Value *result = new_value(builder, shape);
    ProductBuffers buffers = {.row_ranges = operand->sample_ranges,
                              .column_ranges = products->weight_ranges[PRODUCT_DIRECT],
                              .bias = kind == products->forward ? products->bias : (Ref){0},
                              .result = result->pieces->values.base.ref};
    DepthwiseArguments arguments = {
        .reach = {reach_of(geometry, kind, AXIS_Y), reach_of(geometry, kind, AXIS_X)},
        .pace = pace_of(builder, geometry, kind),
        .width = divisor_of(shape.width),
        .samples = geometry->samples,
        .channels = shape.channels,
        .data = reads(builder, operand->by_sample),
        .weights = reads(builder, products->backward_weights),
        .finish = finish_of(builder, integer_limit(builder->bits), &buffers),
        .bounds = writes(builder, result->pieces->bounds.base.ref)};
    Grid grid = grid_over(builder, shape);
    const Kernel *kernel = arguments.pace == PACE_OTHER ? &depthwise_product : &depthwise_slide;
    Launch *launch = operand->by_sample.buffer
                         ? emit(builder, kernel, grid, &arguments, sizeof arguments)
                         : EMIT(builder, depthwise_stride, grid, DepthwiseStrideArguments,
                                .product = arguments, .input = source_of(builder, operand->value),
                                .balance = reads(builder, operand->balance),
                                .limit = (float)integer_limit(builder->bits));
    launch->operations = product_operations(geometry);
    return result;
}

Value *depthwise_forward(Builder *builder, Products *products, Value *input) {
    int channels = input->shape.channels;
    int taps = window_taps(products->geometry.window);
    products->balance[PRODUCT_DIRECT] = new_floats(builder, channels);
    products->weight_ranges[PRODUCT_DIRECT] = new_floats(builder, channels);
    products->backward_weights = new_floats(builder, (size_t)taps * channels);
    builder->stream = STREAM_SIDE;
    EMIT(builder, depthwise_weights, grid_of(1, 1, channels), DepthwiseWeightArguments,
         .weights = reads(builder, products->weights),
         .balance = writes(builder, products->balance[PRODUCT_DIRECT]),
         .ranges = writes(builder, products->weight_ranges[PRODUCT_DIRECT]),
         .rounded = writes(builder, products->backward_weights), .taps = taps, .channels = channels,
         .limit = (float)integer_limit(builder->bits), .fault = fault_here(builder));
    builder->stream = STREAM_MAIN;
    if (products->weight_gradient.buffer)
        products->input_ranges = new_channel_ranges(builder, &products->geometry);
    Operand operand = open_operand(builder, products, input, true, products->input_ranges);
    operand.channel_ranges = (Ref){0};
    if (pace_of(builder, &products->geometry, products->forward) != PACE_TWO ||
        products->geometry.window.axis[AXIS_Y].stride == 1) {
        operand.by_sample = new_copy(builder, input->shape);
        round_operand(builder, &operand);
    }
    return multiply(builder, products, products->forward, &operand);
}

static bool suits_sweep(const Builder *builder, const Products *products) {
    const Geometry *geometry = &products->geometry;
    return products->forward == PRODUCT_DIRECT &&
           pace_of(builder, geometry, PRODUCT_TRANSPOSED) != PACE_OTHER &&
           runs_fit(builder, geometry->input);
}

static Launch *sweep_sums(Builder *builder, DepthwiseGradientArguments gradient,
                          const Operand *input) {
    const Geometry *geometry = &gradient.geometry;
    Grid grid = grid_of(1, geometry->samples * shape_pixels(geometry->input), geometry->groups);
    grid.slot_rows = gradient.run_lines * geometry->input.width;
    return EMIT(builder, depthwise_sweep_sums, grid, DepthwiseSweepArguments, .gradient = gradient,
                .reach = {reach_of(geometry, PRODUCT_TRANSPOSED, AXIS_Y),
                          reach_of(geometry, PRODUCT_TRANSPOSED, AXIS_X)},
                .pace = pace_of(builder, geometry, PRODUCT_TRANSPOSED),
                .input = source_of(builder, input->value),
                .ranges = reads(builder, input->channel_ranges),
                .limit = (float)integer_limit(builder->bits));
}

// `input` and `output` are the convolution's, so a deconv has them the other way round.
static void weight_gradient(Builder *builder, const Products *products, const Operand *input,
                            const Operand *output) {
    const Geometry *geometry = &products->geometry;
    bool swept = suits_sweep(builder, products);
    Shape cut = swept ? geometry->input : geometry->output;
    DepthwiseGradientArguments arguments = {.geometry = *geometry,
                                            .stride =
                                                divisor_of(geometry->window.axis[AXIS_X].stride),
                                            .run_lines = lines_in_run(builder, cut)};
    arguments.runs = divide_up(geometry->samples * cut.height, arguments.run_lines);
    Grid grid = grid_of(arguments.runs, window_taps(geometry->window), geometry->groups);
    Ref sums = new_floats(builder, (size_t)grid.samples * grid.rows * 2 * grid.channels);
    arguments.input = reads(builder, input->by_channel);
    arguments.output = reads(builder, output->by_channel);
    arguments.sums = writes(builder, sums);
    Launch *launch = swept ? sweep_sums(builder, arguments, input)
                           : emit(builder, &depthwise_run_sums, grid, &arguments, sizeof arguments);
    launch->operations = product_operations(geometry);

    reads(builder, sums);
    ProductBuffers buffers = {.row_ranges = input->channel_ranges,
                              .column_ranges = output->channel_ranges,
                              .result = products->weight_gradient,
                              .exact_sums = new_exact_sums(builder, geometry)};
    arguments.finish = finish_of(builder, integer_limit(builder->bits), &buffers);
    grid.samples = 1;
    emit(builder, &depthwise_weight_gradient, grid, &arguments, sizeof arguments);
    share_weight_gradient(builder, geometry, &buffers);
}

Value *depthwise_backward(Builder *builder, const Products *products, Value *input,
                          Value *gradient) {
    bool trained = products->weight_gradient.buffer;
    bool direct = products->forward == PRODUCT_DIRECT;
    if (!trained && !products->input_needs_gradient)
        return NULL;
    int channels = gradient->shape.channels;
    Ref ranges = trained
                     ? gradient_channel_ranges(builder, products->input_ranges, channels, channels)
                     : (Ref){0};
    Operand operand =
        open_operand(builder, products, gradient, products->input_needs_gradient, ranges);
    operand.dithered = true;
    if (products->input_needs_gradient)
        operand.by_sample = new_copy(builder, gradient->shape);
    if (trained) {
        operand.by_channel = new_copy(builder, gradient->shape);
        share_channel_ranges(builder, &products->geometry, products->input_ranges);
    }
    round_operand(builder, &operand);
    if (trained) {
        Operand kept = {.value = input, .channel_ranges = products->input_ranges};
        builder->stream = STREAM_SIDE;
        if (!suits_sweep(builder, products)) {
            kept.by_channel = new_copy(builder, input->shape);
            round_operand(builder, &kept);
        }
        weight_gradient(builder, products, direct ? &kept : &operand, direct ? &operand : &kept);
        builder->stream = STREAM_MAIN;
    }
    if (!products->input_needs_gradient)
        return NULL;
    return multiply(builder, products, direct ? PRODUCT_TRANSPOSED : PRODUCT_DIRECT, &operand);
}
