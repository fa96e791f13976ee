#include "ops/product/shared_gradient.h"

#include "ops/product/product.h"
#include "ops/product/shared_gradient_kernels.h"

typedef struct SharedGradient {
    Geometry geometry;
    ProductBuffers buffers;
    const char *layer;
    Transfer transfer;
} SharedGradient;

Ref new_channel_ranges(Builder *builder, const Geometry *geometry) {
    size_t channels = (size_t)geometry->input.channels + geometry->output.channels;
    return new_buffer(builder, REGION_CLEARED, channels * sizeof(float));
}

// On its own, a process keeps them apart, so that no stream waits for the wrong one.
Ref gradient_channel_ranges(Builder *builder, Ref input_ranges, int inputs, int outputs) {
    return batch_is_shared(builder) ? skip_floats(input_ranges, inputs)
                                    : new_buffer(builder, REGION_CLEARED, outputs * sizeof(float));
}

void share_channel_ranges(Builder *builder, const Geometry *geometry, Ref input_ranges) {
    share_maxima(builder, input_ranges, geometry->input.channels + geometry->output.channels);
}

static int weight_rows(const Geometry *geometry) {
    return window_taps(geometry->window) * (geometry->input.channels / geometry->groups);
}

static Ref new_sums(Builder *builder, const Geometry *geometry, size_t rows) {
    return new_buffer(builder, REGION_ARENA,
                      max_size(rows * geometry->output.channels, 1) * sizeof(int64_t));
}

Ref new_exact_sums(Builder *builder, const Geometry *geometry) {
    return batch_is_shared(builder) ? new_sums(builder, geometry, weight_rows(geometry)) : (Ref){0};
}

static void total_own_rows(Builder *builder, const SharedGradient *gradient) {
    const Geometry *geometry = &gradient->geometry;
    Share own = share_of(weight_rows(geometry), builder->processes);
    int outputs = geometry->output.channels;
    if (own.count == 0)
        return;
    // Slots of one row read each table straight through, as a CPU prefetches best.
    Grid grid = {1, own.count, outputs, 1, outputs / geometry->groups};
    EMIT(builder, total_exact_sums, grid, TotalArguments,
         .received = reads(builder, gradient->transfer.to), .senders = builder->processes.count - 1,
         .first_row = own.first, .rows = own.count, .outputs = outputs,
         .group_inputs = divisor_of(geometry->input.channels / geometry->groups),
         .finish = finish_of(builder, &(Product){.limit = integer_limit(builder->bits)},
                             &gradient->buffers));
}

// Moves the gradients that are under way on by one exchange.
static void advance(Builder *builder, SharedGradient *next) {
    const char *layer = builder->layer;
    if (builder->gathering) {
        builder->layer = builder->gathering->layer;
        transfer_await(builder, &builder->gathering->transfer);
    }
    SharedGradient *gradient = builder->gathering = builder->scattering;
    if (gradient) {
        builder->layer = gradient->layer;
        transfer_await(builder, &gradient->transfer);
        total_own_rows(builder, gradient);
        gradient->transfer =
            transfer_start(builder, EXCHANGE_GATHER, weight_rows(&gradient->geometry),
                           gradient->geometry.output.channels, (Ref){0}, gradient->buffers.result);
    }
    builder->scattering = next;
    builder->layer = layer;
}

void share_weight_gradient(Builder *builder, const Geometry *geometry,
                           const ProductBuffers *buffers) {
    if (!batch_is_shared(builder))
        return;
    SharedGradient *gradient = POOL_NEW(builder->pool, SharedGradient, 1);
    *gradient = (SharedGradient){*geometry, *buffers, .layer = builder->layer};
    advance(builder, gradient);
    int rows = weight_rows(geometry);
    size_t own_rows = share_of(rows, builder->processes).count;
    gradient->transfer = transfer_start(
        builder, EXCHANGE_SCATTER, rows, (size_t)2 * geometry->output.channels, buffers->exact_sums,
        new_sums(builder, geometry, own_rows * (builder->processes.count - 1)));
}

static bool completes(const SharedGradient *shared, Ref gradient) {
    return shared && shared->buffers.result.buffer == gradient.buffer &&
           shared->buffers.result.offset == gradient.offset;
}

bool gradient_is_complete(const Builder *builder, Ref gradient) {
    return !completes(builder->scattering, gradient) && !completes(builder->gathering, gradient);
}

void await_gradients(Builder *builder) {
    while (builder->scattering || builder->gathering)
        advance(builder, NULL);
}
