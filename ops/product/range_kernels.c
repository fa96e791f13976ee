// The operands' ranges.
//
// Raising a row's maximum once for each vector would take a CPU longer than reading the row. So
// there the first of several neighbouring tiles does the work of them all.
#include "ops/product/rounding.h"
#include "ops/product/rounding_kernels.h"

enum {
    DATA_VECTORS_TOGETHER = SPECIALIZES_LOOPS ? 8 : 1,
    WEIGHT_VECTORS_TOGETHER = SPECIALIZES_LOOPS ? 64 : 1,
};

// How many vectors this tile takes, of a group of `channels`.
INLINE int vectors_taken(Tile tile, int channels, int together) {
    int first = tile.channel - tile.group * channels;
    if (together == 1)
        return 1;
    return first % (together * LANES) ? 0 : min_int(together, divide_up(channels - first, LANES));
}

INLINE Tile neighbour(Tile tile, int channels, int vector) {
    if (vector > 0) {
        tile.channel += vector * LANES;
        tile.lanes = min_int(LANES, (tile.group + 1) * channels - tile.channel);
    }
    return tile;
}

// Raises the rows' balanced ranges, and returns the channels' own.
INLINE Vec measure_rows(const DataRangeArguments *args, const Reader *reader, Tile tile,
                        int bound_rows, Vec balance, Vec *row_ranges) {
    Vec channel_range = vec(0);
    Vec guard = vec(0);
    EACH_ROW (tile, i) {
        Vec range = slot_range(reader, bound_rows, tile.row + i, &guard);
        channel_range = vec_max(range, channel_range);
        row_ranges[i] = vec_max(range * balance, row_ranges[i]);
    }
    check_guard(args->fault, guard, tile.lanes);
    return channel_range;
}

INLINE void measure_data(const DataRangeArguments *args, Tile tile, Vec *row_ranges) {
    Reader reader = open_reader(&args->bounds, tile.channel, tile.lanes);
    int channel = args->first_channel + tile.channel;
    Vec balance = vec(0);
    if (args->sample_ranges)
        balance = usable_range(vec_load(args->balance + channel, tile.lanes));
    Vec range;
    if (SPECIALIZES_LOOPS && args->bound_rows == 1) {
        IF_ACTIVATION(reader, range = measure_rows(args, &reader, tile, 1, balance, row_ranges))
        IF_GATED(reader, range = measure_rows(args, &reader, tile, 1, balance, row_ranges))
        range = measure_rows(args, &reader, tile, 1, balance, row_ranges);
    } else {
        range = measure_rows(args, &reader, tile, args->bound_rows, balance, row_ranges);
    }
    range = tile_max(tile, range);
    if (args->channel_ranges && tile.leader)
        tile_raise(tile, args->channel_ranges + channel, range);
}

TILE_KERNEL(data_ranges, DataRangeArguments) {
    int vectors = vectors_taken(tile, args->group_channels, DATA_VECTORS_TOGETHER);
    if (vectors == 0)
        return;
    Vec row_ranges[TILE_ROWS];
    EACH_ROW (tile, i)
        row_ranges[i] = vec(0);
    for (int vector = 0; vector < vectors; vector++)
        measure_data(args, neighbour(tile, args->group_channels, vector), row_ranges);
    if (!args->sample_ranges)
        return;
    EACH_ROW (tile, i) {
        size_t sample = quotient(tile.row + i, args->slots_per_sample);
        tile_raise_one(tile, args->sample_ranges + sample * args->groups + tile.group,
                       row_ranges[i]);
    }
}

typedef struct {
    Vec output_ranges[WEIGHT_VECTORS_TOGETHER], output_factors[WEIGHT_VECTORS_TOGETHER];
} WeightColumns;

typedef struct {
    Vec factor, range, guard;
} WeightRow;

INLINE void measure_weight(WeightColumns *columns, WeightRow *row, int vector, Vec weight) {
    weight = vec_abs(weight);
    row->guard = vec_from_bits(vec_bits(row->guard) | vec_bits(vec_zero_if_finite(weight)));
    row->range = vec_max(weight * columns->output_factors[vector], row->range);
    columns->output_ranges[vector] = vec_max(weight * row->factor, columns->output_ranges[vector]);
}

TILE_KERNEL(weight_ranges, WeightRangeArguments) {
    int vectors = vectors_taken(tile, args->group_outputs, WEIGHT_VECTORS_TOGETHER);
    if (vectors == 0)
        return;
    WeightColumns columns;
    for (int vector = 0; vector < vectors; vector++) {
        Tile part = neighbour(tile, args->group_outputs, vector);
        columns.output_ranges[vector] = vec(0);
        columns.output_factors[vector] =
            args->output_balance
                ? inverse_range(vec_load(args->output_balance + part.channel, part.lanes))
                : vec(1);
    }
    int last = vectors - 1;
    int last_lanes = neighbour(tile, args->group_outputs, last).lanes;
    size_t first_input = (size_t)tile.group * args->group_inputs + tile.row;
    Vec input_factors[TILE_ROWS];
    Vec input_ranges[TILE_ROWS];
    EACH_ROW (tile, i) {
        input_ranges[i] = vec(0);
        input_factors[i] =
            args->input_balance ? inverse_range(vec(args->input_balance[first_input + i])) : vec(1);
    }
    Vec guard = vec(0);
    for (int tap = 0; tap < args->taps; tap++)
        EACH_ROW (tile, i) {
            const float *from = args->weights + tile.channel +
                                ((size_t)tap * args->group_inputs + tile.row + i) * args->outputs;
            WeightRow row = {input_factors[i], input_ranges[i], guard};
            for (int vector = 0; vector < last; vector++)
                measure_weight(&columns, &row, vector, vec_load(from + vector * LANES, LANES));
            measure_weight(&columns, &row, last, vec_load(from + last * LANES, last_lanes));
            input_ranges[i] = row.range;
            guard = row.guard;
        }
    EACH_ROW (tile, i)
        if (args->input_ranges)
            tile_raise_one(tile, args->input_ranges + first_input + i, input_ranges[i]);
    check_guard(args->fault, guard, tile.lanes);
    for (int vector = 0; vector < vectors; vector++) {
        Tile part = neighbour(tile, args->group_outputs, vector);
        Vec range = tile_max(part, columns.output_ranges[vector]);
        if (args->output_ranges && tile.leader)
            tile_raise(part, args->output_ranges + part.channel, range);
    }
}
