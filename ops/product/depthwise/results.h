// How the depthwise kernels finish and store their sums.
#pragma once

#include "ops/product/depthwise/depthwise_kernels.h"

// An exact sum, high * 2^16 + low. Terms are added to `low`, and a carry brings it back to 16 bits.
typedef struct {
    VecInt high, low;
} WideSum;

INLINE void carry(WideSum *sum) {
    sum->high = sum->high + (((sum->low ^ ints(0x80000000U)) >> 16) - ints(0x8000));
    sum->low = sum->low & ints(0xFFFF);
}

INLINE void store_run_sum(const DepthwiseGradientArguments *args, Tile tile, size_t row,
                          WideSum sum) {
    int channels = args->geometry.input.channels;
    int32_t *to = args->sums + row * 2 * channels + tile.channel;
    ints_store(to, sum.high, tile.lanes);
    ints_store(to + channels, sum.low, tile.lanes);
}

// What a tile of a product writes.
typedef struct {
    Vec row_unit, column_unit, bias;
    Sink sink;
    Writer writer;
} Results;

INLINE Results open_results(const DepthwiseArguments *args, Tile tile) {
    const Finish *finish = &args->finish;
    const float *row_ranges = finish->row_ranges + (size_t)tile.sample * args->channels;
    Sink sink = {finish->result, args->bounds, args->channels, true, finish->fault};
    Results results = {
        finish_unit(finish, vec_load(row_ranges + tile.channel, tile.lanes)),
        finish_unit(finish, vec_load(finish->column_ranges + tile.channel, tile.lanes)),
        finish->bias ? vec_load(finish->bias + tile.channel, tile.lanes) : vec(0), sink,
        open_writer(&sink, tile)};
    return results;
}

INLINE void write_sum(Results *results, Tile tile, int row, Vec sum) {
    write_row(&results->sink, &results->writer, tile, row,
              finish_sum(sum, results->column_unit, results->row_unit, results->bias));
}

INLINE VecInt weights_of(const DepthwiseArguments *args, Tile tile, int tap) {
    return ints_load(args->weights + tap * args->channels + tile.channel, tile.lanes);
}
