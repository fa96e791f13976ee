#include "ops/product/trial_kernels.h"

#include "ops/digest.h"

// A line of these has large sums of limbs but a small total, whose float shows their last bits.
enum { LARGEST_LIMB = 63 };

INLINE uint32_t scramble(uint32_t word) {
    word = (word ^ word >> 16) * 0x85EBCA6BU;
    word = (word ^ word >> 13) * 0xC2B2AE35U;
    return word ^ word >> 16;
}

INLINE int operand_value(const FillArguments *args, size_t row, int group, int channel, int line) {
    if (channel >= args->group_channels)
        return 0;
    uint32_t bits = scramble(scramble(scramble((uint32_t)row + args->salt) + group) + channel);
    if (line % 2)
        return (int)(bits % (2 * args->limit + 1)) - args->limit;
    int largest = line % 8 == 2 ? min_int(args->limit, LARGEST_LIMB) : args->limit;
    int extreme = largest - (int)(bits % 4) % largest;
    return line % 8 == 4 ? -extreme : extreme;
}

TILE_KERNEL(fill_operand, FillArguments) {
    const DataLayout *data = &args->data_layout;
    const WeightLayout *weights = &args->weight_layout;
    for (int i = 0; i < tile.rows; i++)
        for (int lane = 0; lane < tile.lanes; lane++) {
            int channel = tile.channel - tile.group * args->padded_channels + lane;
            size_t row = tile.offset + i;
            // A line is what one sum runs along: its values are all extreme or all random.
            int eighth = (int)(8 * row / args->rows);
            int line = args->of_weights ? tile.sample : args->by_channel ? channel : eighth;
            int value = operand_value(args, row, tile.group, channel, line);
            size_t index =
                args->of_weights
                    ? weight_index(weights, tile.group, tile.sample, tile.row + i, channel)
                    : data_channel_index(data, tile.group, channel) +
                          tile.sample * data->sample_stride + (tile.row + i) * data->pixel_stride;
            if ((args->of_weights ? weights->format : data->format) == COPY_INT16)
                ((int16_t *)args->copy)[index] = (int16_t)value;
            else
                ((int32_t *)args->copy)[index] = value;
        }
}

TILE_KERNEL(fill_or_digest, TableArguments) {
    Digest digest = {{ints(0), ints(0)}};
    for (int i = 0; i < tile.rows; i++) {
        size_t index = (tile.offset + i) * args->columns + tile.channel;
        VecInt key = digest_key((uint32_t)index + args->salt);
        if (args->digest)
            digest_words(&digest, ints_load(args->values + index, tile.lanes), key);
        else
            vec_store(args->values + index, vec_from_bits(key >> 9 | vec_bits(vec(1))), tile.lanes);
    }
    if (args->digest)
        add_digest(tile, args->digest, digest);
}
