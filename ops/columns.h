// For kernels that combine a pixel's channels in order, such as softmax. Their lanes are pixels:
// the grid has a channel for each pixel of the batch, and a vector is a column of the tensor.
#pragma once

#include "ops/source.h"

// Wide vectors move a square block at a time and transpose it. Narrow ones gather their lanes.
#if defined(TARGET_AVX2) || defined(TARGET_AVX512)
#define BLOCKED_COLUMNS
#endif

typedef struct {
    float *first; // the row of the tile's first pixel
    size_t stride;
    int channels, lanes;
#ifdef BLOCKED_COLUMNS
    int held; // the block's first channel
    Vec block[LANES];
#endif
} Columns;

INLINE void open_columns(Columns *columns, const float *data, int stride, int channels, Tile tile) {
    columns->first = (float *)data + (size_t)tile.channel * stride;
    columns->stride = stride;
    columns->channels = channels;
    columns->lanes = tile.lanes;
#ifdef BLOCKED_COLUMNS
    columns->held = -1;
#endif
}

#ifdef BLOCKED_COLUMNS
// Two classes are so common, and fill so little of a block, that they go round it.
INLINE bool holds_pairs(const Columns *columns) {
    return columns->channels == 2 && columns->stride == 2 && columns->lanes == LANES;
}

// The processor foresees neither masked moves nor many rows at once.
INLINE void prefetch_block(const Columns *columns, int first) {
    enum { TILES_AHEAD = 4, BLOCKS_AHEAD = 2 };
    bool wide = first + BLOCKS_AHEAD * LANES < columns->channels;
    const float *at = columns->first + first +
                      (wide ? BLOCKS_AHEAD * LANES : TILES_AHEAD * LANES * columns->stride);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        __builtin_prefetch(at + i * columns->stride);
}

static __attribute__((noinline, unused)) void load_block(Columns *columns, int first) {
    columns->held = first;
    if (holds_pairs(columns)) {
        const float *restrict from = columns->first;
        float pair[2][LANES];
        for (int i = 0; i < LANES; i++) {
            pair[0][i] = from[2 * i];
            pair[1][i] = from[2 * i + 1];
        }
        memcpy(columns->block, pair, sizeof pair);
        return;
    }
    int count = min_int(LANES, columns->channels - first);
    prefetch_block(columns, first);
    Vec block[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        block[i] = vec_load(columns->first + (i < columns->lanes ? i : 0) * columns->stride + first,
                            count);
    vec_transpose(block);
    memcpy(columns->block, block, sizeof block);
}

INLINE void load_square(Vec *block, Rows rows, size_t first_row) {
    UNROLLED
    for (int i = 0; i < LANES; i++)
        block[i] = load_row(rows, first_row + i, LANES);
    vec_transpose(block);
}

static __attribute__((noinline, unused)) void store_block(Columns *columns, int first, int count) {
    if (holds_pairs(columns)) {
        float *restrict to = columns->first;
        float pair[2][LANES];
        memcpy(pair, columns->block, sizeof pair);
        for (int i = 0; i < LANES; i++) {
            to[2 * i] = pair[0][i];
            to[2 * i + 1] = pair[1][i];
        }
        return;
    }
    prefetch_block(columns, first);
    Vec block[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++)
        block[i] = columns->block[i < count ? i : 0];
    vec_transpose(block);
    UNROLLED
    for (int i = 0; i < LANES; i++)
        if (i < columns->lanes)
            vec_store(columns->first + i * columns->stride + first, block[i], count);
}
#endif

INLINE Vec read_column(Columns *columns, int channel) {
#ifdef BLOCKED_COLUMNS
    if ((channel & -LANES) != columns->held)
        load_block(columns, channel & -LANES);
    return columns->block[channel & (LANES - 1)];
#else
    return vec_load_strided(columns->first + channel, columns->stride, columns->lanes);
#endif
}

// Write every column, in order.
INLINE void write_column(Columns *columns, int channel, Vec value) {
#ifdef BLOCKED_COLUMNS
    int place = channel & (LANES - 1);
    columns->block[place] = value;
    if (place == LANES - 1 || channel == columns->channels - 1)
        store_block(columns, channel - place, place + 1);
#else
    vec_store_strided(columns->first + channel, columns->stride, value, columns->lanes);
#endif
}

// Each pixel's sum of its values in order, or of their products with `factors`, each by fma.
INLINE Vec sum_in_order(Rows values, const Rows *factors, int channels, Tile tile) {
    Vec sum = vec(0);
    int first = 0;
#ifdef BLOCKED_COLUMNS
    // Whole blocks stay in registers.
    for (; tile.lanes == LANES && first + LANES <= channels; first += LANES) {
        Vec block[LANES], others[LANES];
        load_square(block, rows_from_channel(values, first), tile.channel);
        if (factors)
            load_square(others, rows_from_channel(*factors, first), tile.channel);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            sum = factors ? vec_fma(block[i], others[i], sum) : sum + block[i];
    }
#endif
    Columns columns, other_columns;
    open_columns(&columns, values.data, values.stride, channels, tile);
    if (factors)
        open_columns(&other_columns, factors->data, factors->stride, channels, tile);
    for (int i = first; i < channels; i++)
        sum = factors ? vec_fma(read_column(&columns, i), read_column(&other_columns, i), sum)
                      : sum + read_column(&columns, i);
    return sum;
}
