#include "ops/merge/mul_kernels.h"

INLINE Reader open_factor(const Factor *factor, Tile tile, bool may_be_gradient) {
    int channel = factor->one_channel ? 0 : tile.channel;
    int lanes = factor->one_channel ? 1 : tile.lanes;
    return may_be_gradient ? open_reader(&factor->source, channel, lanes)
                           : open_activation_reader(&factor->source, channel, lanes);
}

INLINE Vec read_factor(const Factor *factor, const Reader *reader, Tile tile, int row) {
    Vec value = read_row(reader, factor->one_pixel ? (size_t)tile.sample : tile.offset + row);
    if (!factor->one_channel)
        return value;
    float lanes[LANES];
    vec_store(lanes, value, LANES);
    return vec(lanes[0]);
}

INLINE void multiply_rows(const MultiplyArguments *args, Tile tile, const Reader *first,
                          const Reader *second) {
    const Factor *factors = args->factors;
    Writer writer = open_writer();
    Vec products[TILE_ROWS];
    EACH_ROW (tile, i) {
        Vec product =
            read_factor(&factors[0], first, tile, i) * read_factor(&factors[1], second, tile, i);
        if (args->sums)
            products[i] = product;
        else
            write_row(&args->sink, &writer, tile, i, product);
    }
    if (!args->sums) {
        close_writer(&args->sink, &writer, tile);
        return;
    }
    Vec sum = tile_sum(tile, products);
    if (tile.leader)
        vec_store(args->sums + (size_t)tile.slot * args->channels + tile.channel, sum, tile.lanes);
}

TILE_KERNEL(multiply_values, MultiplyArguments) {
    Reader first = open_factor(&args->factors[0], tile, true);
    Reader second = open_factor(&args->factors[1], tile, false);
    IF_FORM(first, 0, (tile.lanes = LANES, multiply_rows(args, tile, &first, &second)))
    multiply_rows(args, tile, &first, &second);
}

TILE_KERNEL(sum_channels, ChannelSumArguments) {
    if (!tile.rows)
        return;
    Columns values;
    open_columns(&values, args->values, args->channels, args->channels, tile);
    Vec sum = vec(0);
    for (int i = 0; i < args->channels; i++)
        sum = sum + read_column(&values, i);
    vec_store(args->sums + tile.channel, sum, tile.lanes);
}
