#include "tests/cuda/sample_kernels.h"

#include "ops/tile.h"
#include "runtime/maths.h"

INLINE size_t element(const SampleArguments *args, Tile tile, int i) {
    return (tile.offset + i) * args->channels + tile.channel;
}

// A NaN's bits differ between machines.
INLINE Vec canonical(Vec value) { return vec_select(vec_equal(value, value), value, vec(12345)); }

TILE_KERNEL(sample_elements, SampleArguments) {
    for (int i = 0; i < tile.rows; i++) {
        size_t at = element(args, tile, i);
        Vec a = vec_load(args->a + at, tile.lanes), b = vec_load(args->b + at, tile.lanes);
        Vec whole = vec_nearest(vec_clamp(a * vec(100), vec(-8127), vec(8127)));
        VecInt mixed = (vec_bits(a) * ints(0x9E3779B9U) >> 3 ^ vec_bits(b) << 2) - ints(7);
        Vec results[ELEMENT_RESULTS] = {
            a * b + a,     vec_fma(a, b, a), a / b,        vec_sqrt(vec_abs(a)),
            vec_max(a, b), vec_min(a, b),    vec_floor(a), -a - b,
            vec_exp(a),    vec_cos_turns(b), whole,        ints_to_vec(mixed | ints(1))};
        for (int j = 0; j < ELEMENT_RESULTS; j++)
            vec_store(args->results + j * args->elements + at, canonical(results[j]), tile.lanes);
        ints_store_narrow(args->narrow + at, vec_to_ints(whole), tile.lanes);
    }
}

TILE_KERNEL(sample_sums, SampleArguments) {
    // Slots may differ in which collectives they call.
    if (tile.slot % 5 == 3)
        return;
    Vec terms[TILE_ROWS] = {vec(0)};
    EACH_ROW (tile, i)
        terms[i] = vec_load(args->b + element(args, tile, i), tile.lanes);
    Vec sum = tile_sum(tile, terms);
    EACH_ROW (tile, i)
        terms[i] = vec_load(args->b + element(args, tile, i), tile.lanes) - sum;
    sum = sum + tile_sum(tile, terms);
    if (tile.leader)
        vec_store(args->sums + (size_t)tile.slot * args->channels + tile.channel, sum, tile.lanes);
}

TILE_KERNEL(sample_extremes, SampleArguments) {
    Vec largest = vec(-INFINITY), smallest = vec(INFINITY), peak = vec(0);
    VecInt checksum = ints(0);
    for (int i = 0; i < tile.rows; i++) {
        Vec value = vec_load(args->b + element(args, tile, i), tile.lanes);
        largest = vec_max(largest, value);
        smallest = vec_min(smallest, value);
        peak = vec_max(peak, vec_abs(value));
        VecInt place = ints((uint32_t)element(args, tile, i) + tile.group) + ints_lane_index();
        checksum = checksum + vec_bits(value) * place + ints(tile.row + i - tile.slot_row);
    }
    tile_raise(tile, args->channel_peaks + tile.channel, peak);
    tile_raise_one(tile, args->sample_peaks + tile.sample, peak);
    tile_add_one(tile, args->checksum, checksum);
    largest = tile_max(tile, largest);
    smallest = tile_min(tile, smallest);
    size_t at = (size_t)tile.slot * args->channels + tile.channel;
    if (tile.leader) {
        vec_store(args->largest + at, largest, tile.lanes);
        vec_store(args->smallest + at, smallest, tile.lanes);
    }
}

TILE_KERNEL(sample_mix, MixArguments) {
    VecInt old = ints_load(args->to + tile.channel, tile.lanes);
    VecInt added = ints_load(args->from + tile.channel, tile.lanes);
    if (tile.leader)
        ints_store(args->to + tile.channel, old * ints(3) + added, tile.lanes);
}
