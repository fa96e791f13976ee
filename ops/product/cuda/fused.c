// Plans launches of the fused kernel.
#include "ops/product/cuda/engines.h"

enum {
    MOST_GRID_DEPTH = 65535,
    WARPS_TO_FILL_A_MULTIPROCESSOR = 12,
    // A shorter split spends more on its atomics than it saves.
    FEWEST_STEPS = 8,
};

static Phase phase_of(int positions, int taps, int first_tap, int first_reach) {
    return (Phase){
        positions, taps,       divisor_of(max_int(positions, 1)), divisor_of(max_int(taps, 1)),
        first_tap, first_reach};
}

static FusedAxis direct_axis(WindowAxis window, int input, int output) {
    return (FusedAxis){.from_size = input,
                       .to_size = output,
                       .window_size = window.size,
                       .phase_count = divisor_of(1),
                       .tap_step = 1,
                       .reach_per_position = window.stride,
                       .reach_per_tap = window.dilation,
                       .phases = {phase_of(output, window.size, 0, -window.pad)}};
}

static FusedAxis transposed_axis(WindowAxis window, int input, int output) {
    int stride = window.stride, tap_step = 1;
    while (tap_step * window.dilation % stride)
        tap_step++;
    FusedAxis axis = {.from_size = output,
                      .to_size = input,
                      .window_size = window.size,
                      .phase_count = divisor_of(stride),
                      .tap_step = tap_step,
                      .reach_per_position = 1,
                      .reach_per_tap = -(tap_step * window.dilation / stride)};
    for (int phase = 0; phase < stride; phase++) {
        int tap = 0;
        while (tap < window.size && (phase + window.pad - tap * window.dilation) % stride)
            tap++;
        axis.phases[phase] = phase_of(divide_up(max_int(input - phase, 0), stride),
                                      divide_up(window.size - tap, tap_step), tap,
                                      (phase + window.pad - tap * window.dilation) / stride);
    }
    return axis;
}

static uint32_t in_chunks(size_t elements) { return (uint32_t)(elements / CHUNK_CHANNELS); }

// Everything but the pointers and the grid.
static FusedArguments describe(const Product *product, int tile_shape) {
    const Geometry *geometry = &product->geometry;
    bool for_weights = product->kind == PRODUCT_WEIGHTS;
    bool transposed = product->kind == PRODUCT_TRANSPOSED;
    FusedAxis (*axis_of)(WindowAxis, int, int) = transposed ? transposed_axis : direct_axis;
    const WindowAxis *window = geometry->window.axis;
    int columns = product_size(product).columns;
    return (FusedArguments){
        .windowed_pixel_stride = in_chunks(product->data[0].pixel_stride),
        .windowed_group_stride = in_chunks(product->data[0].group_stride),
        .straight_stride =
            in_chunks(for_weights ? product->data[1].pixel_stride : product->weights.m_stride),
        .straight_group_stride =
            in_chunks(for_weights ? product->data[1].group_stride : product->weights.group_stride),
        .axis = {axis_of(window[AXIS_Y], geometry->input.height, geometry->output.height),
                 axis_of(window[AXIS_X], geometry->input.width, geometry->output.width)},
        .chunks_per_tap = divisor_of(product->data[0].padded_channels / CHUNK_CHANNELS),
        .column_tiles = divisor_of(divide_up(columns, tile_shapes[tile_shape].columns)),
        .samples = geometry->samples,
        .groups = geometry->groups,
        .group_channels =
            (transposed ? geometry->output : geometry->input).channels / geometry->groups,
        .columns = columns,
        .one_byte = product->limit <= INT8_MAX,
        .for_weights = for_weights,
        .tile_shape = tile_shape,
    };
}

static int most_taps(const FusedAxis *axis) {
    int taps = 0;
    for (int phase = 0; phase < axis->phase_count.value; phase++)
        taps = max_int(taps, axis->phases[phase].taps);
    return taps;
}

// Every phase gets as many tiles and steps as the largest needs.
static bool plan_grid(FusedArguments *args, const Device *device) {
    const FusedAxis *down = &args->axis[AXIS_Y], *across = &args->axis[AXIS_X];
    TileShape shape = tile_shapes[args->tile_shape];
    int pixels = args->samples * down->phases[0].positions * across->phases[0].positions;
    int window = most_taps(down) * most_taps(across) * args->chunks_per_tap.value * CHUNK_CHANNELS;
    int64_t tiles = (int64_t)divide_up(args->for_weights ? window : pixels, shape.rows) *
                    args->column_tiles.value * down->phase_count.value * across->phase_count.value;
    int steps = max_int(divide_up(args->for_weights ? pixels : window, STEP_TERMS), 1);

    int multiprocessors = ((const CudaDevice *)device)->queues[STREAM_MAIN].multiprocessors;
    int filling =
        WARPS_TO_FILL_A_MULTIPROCESSOR / (shape.warps_down * shape.warps_across) * multiprocessors;
    int splits = min_int((int)(filling / max_size(tiles * args->groups, 1)), steps / FEWEST_STEPS);
    args->steps_per_split = divide_up(steps, max_int(splits, divide_up(steps, MOST_STEPS)));
    args->splits = divide_up(steps, args->steps_per_split);
    args->tiles = (int)tiles;
    return tiles <= INT32_MAX && args->splits <= MOST_GRID_DEPTH && args->groups <= MOST_GRID_DEPTH;
}

static bool accept(const Builder *builder, Product *product) {
    const WindowAxis *axis = product->geometry.window.axis;
    bool too_many_phases = product->kind == PRODUCT_TRANSPOSED &&
                           max_int(axis[AXIS_Y].stride, axis[AXIS_X].stride) > MOST_PHASES;
    if (!((const CudaDevice *)builder->device)->has_sm_80_code || product->limit > FUSED_LIMIT ||
        too_many_phases || !lay_out_in_chunks(product, COPY_INT16, CHUNK_CHANNELS))
        return false;
    FusedArguments args = describe(product, (int)(product->engine - fused_engines));
    return plan_grid(&args, builder->device);
}

static void emit_fused(Builder *builder, const Product *product, const ProductBuffers *buffers) {
    int tile_shape = (int)(product->engine - fused_engines);
    FusedArguments args = describe(product, tile_shape);
    plan_grid(&args, builder->device);
    args.windowed = reads(builder, buffers->data[0]);
    args.straight = reads(builder, args.for_weights ? buffers->data[1] : buffers->weights);
    args.finish = finish_of(builder, product->limit, buffers);
    if (args.splits > 1) {
        size_t tiles = (size_t)args.tiles * args.groups;
        size_t cells = tiles * tile_shapes[tile_shape].rows * tile_shapes[tile_shape].columns;
        args.totals = writes(builder, new_buffer(builder, REGION_CLEARED, cells * sizeof(int64_t)));
        args.arrivals = writes(builder, new_buffer(builder, REGION_CLEARED, tiles * sizeof(int)));
    }
    Kernel *kernel = POOL_NEW(builder->pool, Kernel, 1);
    *kernel = (Kernel){product->engine->name, {[ON_CUDA] = launch_fused}};
    FusedArguments *emitted = emit(builder, kernel, (Grid){0}, &args, sizeof args)->arguments;
    if (builder->fusion && product->kind == PRODUCT_DIRECT &&
        tile_shapes[tile_shape].rows == SLOT_ROWS &&
        shape_pixels(product->geometry.output) % SLOT_ROWS == 0) {
        builder->offered_moments = &emitted->moments;
        builder->summarized_buffer = buffers->result.buffer;
    }
}

const Engine fused_engines[TILE_SHAPE_COUNT] = {
    [TILE_128_64] = {"fused_128x64", accept, emit_fused},
    [TILE_64_64] = {"fused_64x64", accept, emit_fused},
    [TILE_128_32] = {"fused_128x32", accept, emit_fused},
    [TILE_128_16] = {"fused_128x16", accept, emit_fused},
    [TILE_64_16] = {"fused_64x16", accept, emit_fused},
};
