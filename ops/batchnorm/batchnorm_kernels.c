#include "ops/batchnorm/batchnorm_kernels.h"

TILE_KERNEL(slot_moments, SlotMomentsArguments) { take_slot_moments(args, tile); }

// How many values `groups` groups hold, from the sample's group `first`.
INLINE Vec values_in(const MergeMomentsArguments *args, int first, int groups) {
    return vec((float)min_size((size_t)groups * args->unit, args->total - first * args->unit));
}

typedef struct {
    Vec sum, squares;
} Moments;

// A collective. It leaves a lone group as it is.
INLINE Moments merge_slot(const MergeMomentsArguments *args, Tile tile) {
    Rows table = {args->groups + tile.channel, args->channels};
    Vec terms[TILE_ROWS];
    EACH_ROW (tile, i) {
        terms[i] = load_row(table, 2 * (tile.offset + i), tile.lanes);
    }
    Vec sum = tile_sum(tile, terms);
    Vec mean = sum / values_in(args, tile.slot_row, tile.slot_rows);
    EACH_ROW (tile, i) {
        size_t row = 2 * (tile.offset + i);
        Vec count = values_in(args, tile.row + i, 1);
        Vec shift = load_row(table, row, tile.lanes) / count - mean;
        terms[i] = vec_fma(count * shift, shift, load_row(table, row + 1, tile.lanes));
    }
    Moments merged = {sum, tile_sum(tile, terms)};
    return merged;
}

TILE_KERNEL(merge_moments, MergeMomentsArguments) {
    Moments merged = merge_slot(args, tile);
    store_slot_pair(args->moments, args->channels, tile, merged.sum, merged.squares);
}

// The next two kernels have one slot, and its leader reads and writes the tables.
TILE_KERNEL(norm_coefficients, NormArguments) {
    int lanes = tile.leader ? tile.lanes : 0;
    int channel = tile.channel;
    Vec mean = vec_load(args->running_mean + channel, lanes);
    Vec variance = vec_load(args->running_variance + channel, lanes);
    if (args->batch.groups) {
        Moments batch = merge_slot(&args->batch, tile);
        Vec squares = batch.squares;
        Vec batch_mean = batch.sum / vec(args->count);
        Vec unbiased = squares / vec(args->count - 1);
        vec_store(args->running_mean + channel,
                  vec_fma(vec(args->momentum), batch_mean - mean, mean), lanes);
        vec_store(args->running_variance + channel,
                  vec_fma(vec(args->momentum), unbiased - variance, variance), lanes);
        mean = batch_mean;
        variance = squares / vec(args->count);
    }
    Vec inverse_deviation = vec(1) / vec_sqrt(variance + vec(args->epsilon));
    Vec scale = vec_load(args->weight + channel, lanes) * inverse_deviation;
    float *norm = args->norm + channel;
    vec_store(norm + NORM_MEAN * args->channels, mean, lanes);
    vec_store(norm + NORM_SCALE * args->channels, scale, lanes);
    Vec shift = vec_load(args->bias + channel, lanes);
    vec_store(norm + NORM_SHIFT * args->channels, shift, lanes);
    vec_store(norm + NORM_INVERSE_DEVIATION * args->channels, inverse_deviation, lanes);
    Vec guard = vec_guard(vec_guard(vec(0), mean), variance);
    check_guard(args->fault, vec_guard(vec_guard(guard, scale), shift), lanes);
}

TILE_KERNEL(slope_coefficients, SlopeArguments) {
    int lanes = tile.leader ? tile.lanes : 0;
    Rows pairs = {args->sums + tile.channel, args->channels};
    Vec terms[TILE_ROWS], sums[2];
    terms[0] = vec(0); // never read without rows, which gcc cannot see
    UNROLLED
    for (int which = 0; which < 2; which++) {
        EACH_ROW (tile, i) {
            terms[i] = load_row(pairs, 2 * (tile.offset + i) + which, tile.lanes);
        }
        sums[which] = tile_sum(tile, terms);
    }
    Rows norm = {args->norm + tile.channel, args->channels};
    Vec inverse_deviation = load_row(norm, NORM_INVERSE_DEVIATION, lanes);
    Vec bias_gradient = sums[0];
    Vec weight_gradient = sums[1] * inverse_deviation;
    if (args->weight_gradient)
        vec_store(args->weight_gradient + tile.channel, weight_gradient, lanes);
    if (args->bias_gradient)
        vec_store(args->bias_gradient + tile.channel, bias_gradient, lanes);
    Vec offset = vec(0);
    Vec tilt = vec(0);
    if (args->count > 0) {
        offset = bias_gradient / vec(args->count);
        tilt = weight_gradient / vec(args->count) * inverse_deviation;
    }
    float *slope = args->slope + tile.channel;
    vec_store(slope + SLOPE_MEAN * args->channels, load_row(norm, NORM_MEAN, lanes), lanes);
    vec_store(slope + SLOPE_SCALE * args->channels, load_row(norm, NORM_SCALE, lanes), lanes);
    vec_store(slope + SLOPE_OFFSET * args->channels, offset, lanes);
    vec_store(slope + SLOPE_TILT * args->channels, tilt, lanes);
}

INLINE void sum_norm_gradient(const NormSumsArguments *args, Tile tile, const Reader *reader) {
    Rows input = rows_from_channel(args->input, tile.channel);
    Vec mean = vec_load(args->norm + NORM_MEAN * args->channels + tile.channel, reader->lanes);
    Bounds bounds = no_bounds();
    Vec gradients[TILE_ROWS];
    Vec products[TILE_ROWS];
    EACH_ROW (tile, i) {
        gradients[i] = read_row(reader, tile.offset + i);
        products[i] =
            gradients[i] * (stream_row(input, tile.offset + i, tile.channel, reader->lanes) - mean);
        widen_bounds(&bounds, gradients[i]);
    }
    store_bounds(args->bounds, args->channels, tile, bounds);
    Vec sum = tile_sum(tile, gradients);
    store_slot_pair(args->sums, args->channels, tile, sum, tile_sum(tile, products));
}

TILE_KERNEL(norm_gradient_sums, NormSumsArguments) {
    Reader reader = open_reader(&args->gradient, tile.channel, tile.lanes);
    // There is none (gradient_prepare_for_norm), and saying so frees a GPU's registers.
    reader.source.slope.data = NULL;
    prefetch_source(&reader, tile);
    IF_GATED(reader, sum_norm_gradient(args, tile, &reader))
    sum_norm_gradient(args, tile, &reader);
}
