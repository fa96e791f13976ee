// From the arguments of round_data and round_weights to integers, whatever layout they then take.
#pragma once

#include "ops/product/rounding.h"
#include "ops/product/rounding_kernels.h"

// A vector of channels of a tensor.
typedef struct {
    Reader reader;
    Vec balance, channel_multiplier;
    uint32_t dither_key;
    int group;
    int channel; // the first, within its group
} DataRounder;

// `in_piece` is the first channel within the piece's part of the group. Padding reads as zero.
INLINE DataRounder open_data_rounder(const RoundDataArguments *args, int group, int in_piece,
                                     int lanes) {
    DataRounder rounder;
    lanes = clamp_int(args->channels - in_piece, 0, lanes);
    rounder.reader = open_reader(&args->source, group * args->channels + in_piece, lanes);
    rounder.group = group;
    rounder.channel = args->first_channel + in_piece;
    int channel = group * args->group_channels + rounder.channel;
    rounder.balance = rounder.channel_multiplier = vec(0);
    if (args->by_sample.data)
        rounder.balance = usable_range(vec_load(args->balance + channel, lanes));
    if (args->by_channel.data)
        rounder.channel_multiplier =
            range_multiplier(vec_load(args->by_channel.ranges + channel, lanes), args->limit);
    rounder.dither_key = args->step ? dither_key_of(args->step, args->salt, args->first_row) : 0;
    return rounder;
}

INLINE Vec sample_multiplier(const RoundDataArguments *args, int group, size_t sample) {
    if (!args->by_sample.data)
        return vec(0);
    return range_multiplier(vec(args->by_sample.ranges[sample * args->groups + group]),
                            args->limit);
}

typedef struct {
    VecInt by_sample, by_channel;
} Rounded;

INLINE Rounded round_row(const DataRounder *rounder, size_t row, Vec sample_multiplier, float limit,
                         bool dithered) {
    Vec value = read_row(&rounder->reader, row);
    Vec dither = dither_of(row, rounder->dither_key);
    Rounded rounded = {
        round_either(value * rounder->balance, sample_multiplier, limit, dithered, dither),
        round_either(value, rounder->channel_multiplier, limit, dithered, dither)};
    return rounded;
}

// A weight is balanced by its summed channel, then scaled by its produced one. These give the
// factors of a layer's output channels and of its input channels.
INLINE Vec output_factors(const RoundWeightArguments *args, int output, int lanes) {
    return args->transposed ? inverse_range(vec_load(args->balance + output, lanes))
                            : range_multiplier(vec_load(args->ranges + output, lanes), args->limit);
}

INLINE Vec input_factor(const RoundWeightArguments *args, int input) {
    return args->transposed ? range_multiplier(vec(args->ranges[input]), args->limit)
                            : inverse_range(vec(args->balance[input]));
}

INLINE VecInt round_weight(Vec weight, Vec by_input, Vec by_output, bool transposed, float limit) {
    return transposed ? round_nearest(weight * by_output, by_input, limit)
                      : round_nearest(weight * by_input, by_output, limit);
}
