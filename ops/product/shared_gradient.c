#include "ops/product/shared_gradient.h"

#include "ops/product/product.h"
#include "ops/product/shared_gradient_kernels.h"

// The plan gives an exchange between machines as long as a network of this speed would need: about
// a teraflop against ten gigabits. On one machine, waiting longer would only take memory.
enum { OPERATIONS_PER_BYTE = 1000 };

typedef struct SharedGradient {
    Geometry geometry;
    ProductBuffers buffers;
    const char *layer;
    Transfer transfer;
    double due;
    struct SharedGradient *next;
} SharedGradient;

// Time is counted in the operations of an average share, so it is the same in every process.
typedef struct GradientQueue {
    SharedGradient *oldest, *newest;
    double now;
} GradientQueue;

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
         .finish = finish_of(builder, integer_limit(builder->bits), &gradient->buffers));
}

static void enqueue(Builder *builder, SharedGradient *gradient, Transfer transfer) {
    GradientQueue *queue = builder->gradient_queue;
    double bytes = (double)exchange_bytes(&transfer.exchange, transfer.exchange.rows);
    double start = queue->oldest ? fmax(queue->now, queue->newest->due) : queue->now;
    gradient->transfer = transfer;
    gradient->due = start + 1 + (builder->spans_machines ? bytes * OPERATIONS_PER_BYTE : 0);
    gradient->next = NULL;
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = gradient;
    queue->newest = gradient;
}

static void await_those_due(Builder *builder, double time) {
    GradientQueue *queue = builder->gradient_queue;
    const char *layer = builder->layer;
    while (queue->oldest && queue->oldest->due <= time) {
        SharedGradient *gradient = queue->oldest;
        Exchange done = gradient->transfer.exchange;
        queue->oldest = gradient->next;
        builder->layer = gradient->layer;
        transfer_await(builder, &gradient->transfer);
        if (done.kind == EXCHANGE_GATHER)
            continue;
        total_own_rows(builder, gradient);
        enqueue(builder, gradient,
                transfer_start(builder, EXCHANGE_GATHER, done.rows,
                               gradient->geometry.output.channels, (Ref){0},
                               gradient->buffers.result));
    }
    builder->layer = layer;
}

void share_weight_gradient(Builder *builder, const Geometry *geometry,
                           const ProductBuffers *buffers) {
    if (!batch_is_shared(builder))
        return;
    if (!builder->gradient_queue)
        builder->gradient_queue = POOL_NEW(builder->pool, GradientQueue, 1);
    SharedGradient *gradient = POOL_NEW(builder->pool, SharedGradient, 1);
    *gradient = (SharedGradient){*geometry, *buffers, .layer = builder->layer};
    gradient->geometry.samples = whole_batch(builder) / builder->processes.count;
    builder->gradient_queue->now += 2 * product_operations(&gradient->geometry);
    await_those_due(builder, builder->gradient_queue->now);

    int rows = weight_rows(geometry);
    size_t own_rows = share_of(rows, builder->processes).count;
    Ref received = new_sums(builder, geometry, own_rows * (builder->processes.count - 1));
    enqueue(builder, gradient,
            transfer_start(builder, EXCHANGE_SCATTER, rows, (size_t)2 * geometry->output.channels,
                           buffers->exact_sums, received));
}

bool gradient_is_complete(const Builder *builder, Ref gradient) {
    const SharedGradient *shared = builder->gradient_queue ? builder->gradient_queue->oldest : NULL;
    while (shared && (shared->buffers.result.buffer != gradient.buffer ||
                      shared->buffers.result.offset != gradient.offset))
        shared = shared->next;
    return !shared;
}

void await_gradients(Builder *builder) {
    if (builder->gradient_queue)
        await_those_due(builder, INFINITY);
}
