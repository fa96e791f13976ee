#include "ops/merge/mul_kernels.h"

INLINE Reader open_factor(const Factor *factor, Tile tile, bool may_be_gradient) {
    int channel = factor->one_channel ? 0 : tile.channel;
    int lanes = factor->one_channel ? 1 : tile.lanes;
    return may_be_gradient ? open_reader(&factor->source, channel, lanes)
                           : open_activation_reader(&factor->source, channel, lanes);
}

INLINE Vec read_factor(const Factor *factor, const Reader *reader, Tile tile, int row) {
    Vec value = read_row(reader, factor->one_pixel ? (size_t)tile.sample : tile.offset + row);
    if (reader->lanes > 1 || !factor->one_channel)
        return value;
    float lanes[LANES];
    vec_store(lanes, value, LANES);
    return vec(lanes[0]);
}

INLINE void multiply_rows(const MultiplyArguments *args, const Multiple *multiple, Tile tile,
                          const Reader *first, const Reader *second) {
    if (multiple->sums) {
        Vec products[TILE_ROWS];
        EACH_ROW (tile, i) {
            products[i] = read_factor(&args->common, first, tile, i) *
                          read_factor(&multiple->factor, second, tile, i);
        }
        Vec sum = tile_sum(tile, products);
        if (tile.leader)
            vec_store(multiple->sums + (size_t)tile.slot * args->channels + tile.channel, sum,
                      tile.lanes);
        return;
    }
    Writer writer = open_writer(&multiple->sink, tile);
    for (int i = 0; i < tile.rows; i++)
        write_row(&multiple->sink, &writer, tile, i,
                  read_factor(&args->common, first, tile, i) *
                      read_factor(&multiple->factor, second, tile, i));
    close_writer(&multiple->sink, &writer, tile);
}

// A stored factor with one channel has a loop of its own.
INLINE void multiply_stored(const MultiplyArguments *args, const Multiple *multiple, Tile tile,
                            const Reader *first, Reader *second) {
    if (multiple->factor.one_channel && second->form == 0) {
        second->lanes = 1;
        second->form = 0;
        multiply_rows(args, multiple, tile, first, second);
    } else {
        multiply_rows(args, multiple, tile, first, second);
    }
}

TILE_KERNEL(multiply_values, MultiplyArguments) {
    for (int i = 0; i < args->count; i++) {
        Multiple multiple = args->multiples[i];
        Reader first = open_factor(&args->common, tile, true);
        Reader second = open_factor(&multiple.factor, tile, false);
        Tile whole = tile;
        whole.lanes = LANES;
        IF_FORMS(first, 0, second, 0, multiply_rows(args, &multiple, whole, &first, &second))
        IF_FORM(first, 0, multiply_stored(args, &multiple, whole, &first, &second))
        IF_STORED(first, second, multiply_stored(args, &multiple, tile, &first, &second))
        multiply_rows(args, &multiple, tile, &first, &second);
    }
}

TILE_KERNEL(sum_channels, ChannelSumArguments) {
    if (!tile.rows)
        return;
    Rows values = {args->values, args->channels};
    vec_store(args->sums + tile.channel, sum_in_order(values, NULL, args->channels, tile),
              tile.lanes);
}
