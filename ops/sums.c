#include "ops/sums.h"

#include "ops/exchanges.h"
#include "ops/value_kernels.h"

// Returns one row for each slot.
static Formula sum_slots(Builder *builder, Formula matrices, Grid grid, Ref into, Ref bounds) {
    if (!into.buffer)
        into =
            new_floats(builder, (size_t)grid.samples * grid_slots_per_sample(grid) * grid.channels);
    EMIT(builder, summarize_slots, grid, SummaryArguments, .source = source_from(builder, matrices),
         .sums = writes(builder, into), .bounds = writes(builder, bounds),
         .channels = grid.channels);
    return stored_at(into, grid.channels);
}

static LastSlot sum_to_slot(Builder *builder, Formula matrices, int samples, int rows,
                            int channels) {
    for (; rows > SLOT_ROWS; rows = divide_up(rows, SLOT_ROWS))
        matrices =
            sum_slots(builder, matrices, grid_of(samples, rows, channels), (Ref){0}, (Ref){0});
    return (LastSlot){matrices, rows};
}

void sum_rows(Builder *builder, Formula matrices, int samples, int rows, int channels, Ref into) {
    LastSlot last = sum_to_slot(builder, matrices, samples, rows, channels);
    sum_slots(builder, last.matrix, grid_of(samples, last.rows, channels), into, (Ref){0});
}

// If every share is a whole number of subtrees, only their sums need to travel.
static LastSlot sum_over_processes(Builder *builder, Ref by_sample, int channels) {
    int own = builder->batch;
    int subtree = whole_batch(builder) % builder->processes.count ? 1 : own & -own;
    Ref sums = by_sample;
    if (subtree > 1) {
        sums = new_floats(builder, (size_t)(own / subtree) * channels);
        sum_rows(builder, stored_at(by_sample, channels), own / subtree, subtree, channels, sums);
    }
    int rows = whole_batch(builder) / subtree;
    Ref all = gather_table(builder, sums, rows, channels, REGION_ARENA);
    return sum_to_slot(builder, stored_at(all, channels), 1, rows, channels);
}

LastSlot sum_batch_to_slot(Builder *builder, Formula matrices, int samples, int rows,
                           int channels) {
    // With a power of two of rows, each sample is a subtree of one tree over the whole batch.
    if (rows & (rows - 1) || batch_is_shared(builder)) {
        Ref by_sample = new_floats(builder, (size_t)samples * channels);
        sum_rows(builder, matrices, samples, rows, channels, by_sample);
        if (batch_is_shared(builder))
            return sum_over_processes(builder, by_sample, channels);
        matrices = stored_at(by_sample, channels);
        rows = 1;
    }
    return sum_to_slot(builder, matrices, 1, samples * rows, channels);
}

void sum_value(Builder *builder, Value *value, Ref into) {
    Grid grid = grid_over(builder, value->shape);
    Formula matrices = value->pieces->values;
    if (grid.rows > 1)
        matrices = sum_slots(builder, matrices, grid, (Ref){0}, claim_bounds(builder, value));
    Stream stream = builder->stream;
    builder->stream = STREAM_SIDE;
    LastSlot last = sum_batch_to_slot(builder, matrices, grid.samples, grid_slots_per_sample(grid),
                                      grid.channels);
    sum_rows(builder, last.matrix, 1, last.rows, grid.channels, into);
    builder->stream = stream;
}
