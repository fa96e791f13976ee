#include "ops/product/depthwise/depthwise_kernels.h"
#include "ops/product/rounding.h"

TILE_KERNEL(depthwise_weights, DepthwiseWeightArguments) {
    int lanes = tile.rows ? tile.lanes : 0;
    Rows weights = {args->weights + tile.channel, args->channels};
    Vec balance = vec(0);
    Vec guard = vec(0);
    for (int tap = 0; tap < args->taps; tap++) {
        balance = vec_max(vec_abs(load_row(weights, tap, lanes)), balance);
        guard = vec_guard(guard, load_row(weights, tap, lanes));
    }
    check_guard(args->fault, guard, lanes);
    Vec inverse = inverse_range(balance);
    Vec range = balance * inverse;
    Vec multiplier = range_multiplier(range, args->limit);
    vec_store(args->balance + tile.channel, usable_range(balance), lanes);
    vec_store(args->ranges + tile.channel, range, lanes);
    for (int tap = 0; tap < args->taps; tap++)
        ints_store(args->rounded + (size_t)tap * args->channels + tile.channel,
                   round_nearest(load_row(weights, tap, lanes) * inverse, multiplier, args->limit),
                   lanes);
}

TILE_KERNEL(depthwise_ranges, DepthwiseRangeArguments) {
    Reader reader = open_reader(&args->bounds, tile.channel, tile.lanes);
    Vec range = vec(0);
    Vec guard = vec(0);
    for (int i = 0; i < tile.rows; i++)
        range = vec_max(slot_range(&reader, args->bound_rows, tile.offset + i, &guard), range);
    check_guard(args->fault, guard, tile.lanes);
    range = tile_max(tile, range);
    if (tile.leader && args->sample_ranges)
        vec_store(args->sample_ranges + (size_t)tile.sample * args->channels + tile.channel,
                  range * vec_load(args->balance + tile.channel, tile.lanes), tile.lanes);
    if (tile.leader && args->channel_ranges)
        tile_raise(tile, args->channel_ranges + tile.channel, range);
}

// The copies are padded to whole vectors. A slot of a block is too short to be worth claiming.
INLINE void store_operand(int16_t *to, VecInt value) {
    prefetch_copy(to);
    ints_store_narrow(to, value, LANES);
}

INLINE void round_rows(const DepthwiseRoundArguments *args, const Reader *reader, Tile tile,
                       bool dithered) {
    Vec balance = vec(0);
    Vec by_sample = vec(0);
    Vec by_channel = vec(0);
    if (args->by_sample) {
        const float *ranges = args->sample_ranges + (size_t)tile.sample * args->channels;
        balance = vec_load(args->balance + tile.channel, tile.lanes);
        by_sample = range_multiplier(vec_load(ranges + tile.channel, tile.lanes), args->limit);
    }
    if (args->by_channel)
        by_channel = range_multiplier(vec_load(args->channel_ranges + tile.channel, tile.lanes),
                                      args->limit);
    uint32_t key = dithered ? dither_key_of(args->step, args->salt, args->first_row) : 0;
    size_t index = depthwise_index(args->block_rows, tile.channel) + tile.offset * DEPTHWISE_BLOCK;
    for (int i = 0; i < tile.rows; i++, index += DEPTHWISE_BLOCK) {
        Vec value = read_row(reader, tile.offset + i);
        Vec dither = dither_of(tile.offset + i, key);
        if (args->by_sample)
            store_operand(args->by_sample + index,
                          round_either(value * balance, by_sample, args->limit, dithered, dither));
        if (args->by_channel)
            store_operand(args->by_channel + index,
                          round_either(value, by_channel, args->limit, dithered, dither));
    }
}

TILE_KERNEL(depthwise_round, DepthwiseRoundArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    prefetch_source(&reader, tile);
    if (args->step) {
        IF_FORM(reader, 0, round_rows(args, &reader, tile, true))
        IF_FORM(reader, HAS_GATE | HAS_NORM | HAS_SLOPE, round_rows(args, &reader, tile, true))
        round_rows(args, &reader, tile, true);
    } else {
        IF_ACTIVATION(reader, round_rows(args, &reader, tile, false))
        round_rows(args, &reader, tile, false);
    }
}
