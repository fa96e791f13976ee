#include "ops/groupnorm/groupnorm_kernels.h"

// Where a group's channels start in a table of two rows for each sample.
INLINE size_t group_start(const GroupArguments *args, Tile tile, int row) {
    return (size_t)tile.sample * GROUP_ROWS * args->channels +
           (size_t)(tile.row + row) * args->group_channels;
}

INLINE void fill_group(const GroupArguments *args, size_t start, int row, float value) {
    for (int c = 0; c < args->group_channels; c += LANES)
        vec_store(args->result + start + (size_t)row * args->channels + c, vec(value),
                  min_int(LANES, args->group_channels - c));
}

// Merges the moments of a group's channels, in order.
TILE_KERNEL(group_statistics, GroupArguments) {
    float count = args->pixels * (float)args->group_channels;
    float per_pixel = 1 / args->pixels;
    for (int i = 0; i < tile.rows; i++) {
        size_t start = group_start(args, tile, i);
        const float *sums = args->sums + start;
        float total = 0;
        for (int c = 0; c < args->group_channels; c++)
            total += sums[c];
        float mean = total / count;
        float squares = 0;
        for (int c = 0; c < args->group_channels; c++) {
            float shift = sums[c] * per_pixel - mean;
            squares += fmaf(args->pixels * shift, shift, sums[args->channels + c]);
        }
        fill_group(args, start, GROUP_MEAN, mean);
        fill_group(args, start, GROUP_INVERSE_DEVIATION,
                   1 / sqrtf(squares / count + args->epsilon));
        check_guard(args->fault, vec_guard(vec(0), vec(squares)), 1);
    }
}

TILE_KERNEL(group_slopes, GroupArguments) {
    float count = args->pixels * (float)args->group_channels;
    for (int i = 0; i < tile.rows; i++) {
        size_t start = group_start(args, tile, i);
        const float *weight = args->weight + (size_t)(tile.row + i) * args->group_channels;
        float offset = 0;
        float tilt = 0;
        for (int c = 0; c < args->group_channels; c++) {
            offset = fmaf(weight[c], args->sums[start + c], offset);
            tilt = fmaf(weight[c], args->sums[start + args->channels + c], tilt);
        }
        fill_group(args, start, GROUP_OFFSET, offset / count);
        fill_group(args, start, GROUP_TILT, tilt / count);
    }
}

INLINE Vec from_table(const GroupnormArguments *args, const float *table, Tile tile, int row) {
    return vec_load(table + ((size_t)tile.sample * GROUP_ROWS + row) * args->channels +
                        tile.channel,
                    tile.lanes);
}

typedef struct {
    Rows input;
    Vec mean, inverse_deviation;
} Standardizer;

INLINE Standardizer open_standardizer(const GroupnormArguments *args, Tile tile) {
    Standardizer standardizer = {rows_from_channel(args->input, tile.channel),
                                 from_table(args, args->statistics, tile, GROUP_MEAN),
                                 from_table(args, args->statistics, tile, GROUP_INVERSE_DEVIATION)};
    return standardizer;
}

INLINE Vec standard_row(const Standardizer *standardizer, Tile tile, int row) {
    Vec input = stream_row(standardizer->input, tile.offset + row, tile.channel, tile.lanes);
    return (input - standardizer->mean) * standardizer->inverse_deviation;
}

TILE_KERNEL(groupnorm_forward, GroupnormArguments) {
    Standardizer standardizer = open_standardizer(args, tile);
    Vec weight = vec_load(args->weight + tile.channel, tile.lanes);
    Vec bias = vec_load(args->bias + tile.channel, tile.lanes);
    Writer writer = open_writer(&args->sink, tile);
    for (int i = 0; i < tile.rows; i++)
        write_row(&args->sink, &writer, tile, i,
                  vec_fma(standard_row(&standardizer, tile, i), weight, bias));
    close_writer(&args->sink, &writer, tile);
}

INLINE void sum_gradients(const GroupnormArguments *args, Tile tile, const Reader *reader) {
    tile.lanes = reader->lanes;
    Standardizer standardizer = open_standardizer(args, tile);
    Vec gradients[TILE_ROWS];
    Vec products[TILE_ROWS];
    EACH_ROW (tile, i) {
        gradients[i] = read_row(reader, tile.offset + i);
        products[i] = gradients[i] * standard_row(&standardizer, tile, i);
    }
    Vec sum = tile_sum(tile, gradients);
    store_slot_pair(args->sums, args->channels, tile, sum, tile_sum(tile, products));
}

TILE_KERNEL(group_gradient_sums, GroupnormArguments) {
    Reader reader = open_reader(&args->gradient, tile.channel, tile.lanes);
    IF_FORM(reader, 0, sum_gradients(args, tile, &reader))
    IF_FORM(reader, HAS_GATE, sum_gradients(args, tile, &reader))
    IF_STORED(reader, reader, sum_gradients(args, tile, &reader))
    sum_gradients(args, tile, &reader);
}

INLINE void pass_back(const GroupnormArguments *args, Tile tile, const Reader *reader) {
    tile.lanes = reader->lanes;
    Standardizer standardizer = open_standardizer(args, tile);
    Vec weight = vec_load(args->weight + tile.channel, tile.lanes);
    Vec offset = -from_table(args, args->slopes, tile, GROUP_OFFSET);
    Vec tilt = -from_table(args, args->slopes, tile, GROUP_TILT);
    Writer writer = open_writer(&args->sink, tile);
    for (int i = 0; i < tile.rows; i++) {
        Vec centred = vec_fma(read_row(reader, tile.offset + i), weight, offset);
        write_row(&args->sink, &writer, tile, i,
                  vec_fma(standard_row(&standardizer, tile, i), tilt, centred) *
                      standardizer.inverse_deviation);
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(groupnorm_backward, GroupnormArguments) {
    Reader reader = open_reader(&args->gradient, tile.channel, tile.lanes);
    IF_FORM(reader, 0, pass_back(args, tile, &reader))
    IF_FORM(reader, HAS_GATE, pass_back(args, tile, &reader))
    IF_STORED(reader, reader, pass_back(args, tile, &reader))
    pass_back(args, tile, &reader);
}
