#include "ops/product/trial.h"

#include "ops/product/trial_kernels.h"

#include <math.h>

enum { ALIGNMENT = 256 };

// Timing stops early once it has taken this long.
static const double ENOUGH_SECONDS = 0.005;

static Ref new_data(Builder *builder, const Product *product, int side, Shape shape) {
    const DataLayout *layout = &product->data[side];
    int groups = product->geometry.groups;
    Ref copy = new_buffer(builder, REGION_ARENA, layout->bytes);
    Grid grid =
        grid_of(product->geometry.samples, shape_pixels(shape), groups * layout->padded_channels);
    grid.group_channels = layout->padded_channels;
    EMIT(builder, fill_operand, grid, FillArguments, .copy = writes(builder, copy),
         .by_channel = product->kind == PRODUCT_WEIGHTS, .data_layout = *layout,
         .group_channels = shape.channels / groups, .padded_channels = layout->padded_channels,
         .limit = product->limit, .salt = 0x40000000U * side,
         .rows = (size_t)grid.samples * grid.rows);
    return copy;
}

static Ref new_weights(Builder *builder, const Product *product) {
    const Geometry *geometry = &product->geometry;
    const WeightLayout *layout = &product->weights;
    Ref copy = new_buffer(builder, REGION_ARENA, layout->bytes);
    Grid grid = grid_of(layout->padded_m, window_taps(geometry->window),
                        geometry->groups * layout->padded_k);
    grid.group_channels = layout->padded_k;
    EMIT(builder, fill_operand, grid, FillArguments, .copy = writes(builder, copy),
         .of_weights = true, .weight_layout = *layout,
         .group_channels = product_from(geometry, product->kind).channels / geometry->groups,
         .padded_channels = layout->padded_k, .limit = product->limit, .salt = 0x80000000U,
         .rows = 1);
    return copy;
}

// Numbers from 1 to 2.
static Ref new_table(Builder *builder, Grid grid, uint32_t salt) {
    Ref table = new_floats(builder, (size_t)grid.samples * grid.rows * grid.channels);
    EMIT(builder, fill_or_digest, grid, TableArguments, .values = writes(builder, table),
         .columns = grid.channels, .salt = salt << 24);
    return table;
}

// Returns the first launch of the product itself. One more launch follows its last.
static int build_trial(Builder *builder, const Product *product) {
    const Geometry *geometry = &product->geometry;
    bool for_weights = product->kind == PRODUCT_WEIGHTS;
    Shape to = for_weights ? geometry->output : product_to(geometry, product->kind);
    Grid result = for_weights ? grid_of(window_taps(geometry->window),
                                        geometry->input.channels / geometry->groups, to.channels)
                              : grid_of(geometry->samples, shape_pixels(to), to.channels);
    builder->step_report = new_buffer(builder, REGION_CLEARED, sizeof(StepReport));
    ProductBuffers buffers = {0};
    buffers.data[0] = new_data(
        builder, product, 0, for_weights ? geometry->input : product_from(geometry, product->kind));
    if (for_weights) {
        buffers.data[1] = new_data(builder, product, 1, geometry->output);
    } else {
        buffers.weights = new_weights(builder, product);
        buffers.bias = new_table(builder, grid_of(1, 1, to.channels), 1);
    }
    int row_ranges = for_weights ? geometry->input.channels : geometry->samples * geometry->groups;
    buffers.row_ranges = new_table(builder, grid_of(1, 1, row_ranges), 2);
    buffers.column_ranges = new_table(builder, grid_of(1, 1, to.channels), 3);
    // Filled, since the memory may still hold another engine's right answer.
    buffers.result = new_table(builder, result, 4);
    int first = builder->launch_count;
    product->engine->emit(builder, product, &buffers);
    StepReport *report = address_of(builder, builder->step_report);
    EMIT(builder, fill_or_digest, result, TableArguments, .values = writes(builder, buffers.result),
         .columns = to.channels, .digest = report ? report->digest : NULL);
    return first;
}

// Lays a region's buffers end to end from `offset`, and returns their end.
static size_t place_region(Builder *builder, Region region, size_t offset) {
    for (Buffer *buffer = builder->buffers + 1; buffer < builder->buffers + builder->buffer_count;
         buffer++)
        if (buffer->region == region) {
            buffer->offset = offset;
            offset += round_up_size(buffer->bytes, ALIGNMENT);
        }
    return offset;
}

// Negative on failure.
static double time_launches(const Builder *builder, int first, int end, Error *error) {
    double total = 0;
    for (int i = first; i < end; i++) {
        double seconds =
            builder->device->time_launch(builder->device, &builder->launches[i], error);
        if (seconds < 0)
            return seconds;
        total += seconds;
    }
    return total;
}

static bool run_built_trial(const Builder *builder, int first, int timings, Trial *trial,
                            Error *error) {
    Device *device = builder->device;
    StepReport report;
    if (time_launches(builder, 0, builder->launch_count, error) < 0 ||
        !device->download(device, &report, address_of(builder, builder->step_report), sizeof report,
                          error))
        return false;
    *trial =
        (Trial){(uint64_t)report.digest[1] << 32 | (report.digest[0] + report.fault), INFINITY};
    for (double spent = 0; timings > 0 && spent < ENOUGH_SECONDS; timings--) {
        double seconds = time_launches(builder, first, builder->launch_count - 1, error);
        if (seconds < 0)
            return false;
        trial->seconds = fmin(trial->seconds, seconds);
        spent += seconds;
    }
    return true;
}

bool run_trial(Device *device, const Product *product, int timings, Trial *trial, Error *error) {
    Pool pool = {0};
    Builder sizing = {.pool = &pool, .device = device, .batch = product->geometry.samples};
    Builder builder = sizing;
    build_trial(&sizing, product);
    size_t cleared = place_region(&sizing, REGION_CLEARED, 0);
    size_t bytes = place_region(&sizing, REGION_ARENA, cleared);
    char *memory = device->allocate(device, bytes);
    bool ran = memory || fail(error, "there is no memory to check it");
    if (ran) {
        builder.placed = sizing.buffers;
        builder.bases[REGION_CLEARED] = builder.bases[REGION_ARENA] = memory;
        int first = build_trial(&builder, product);
        ran = device->upload(device, memory, pool_allocate(&pool, cleared, 1), cleared, error) &&
              run_built_trial(&builder, first, timings, trial, error);
        device->release(device, memory, bytes);
    }
    pool_release(&pool);
    return ran;
}
