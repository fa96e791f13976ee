// The moments of a slot, for batch norm's own kernel and for a product that takes them as it
// writes.
#pragma once

#include "ops/source.h"

// A table of moments has two rows for each group of values: their sum, and the sum of their
// squared deviations from their own mean.
typedef struct SlotMoments {
    Rows input;
    float *moments, *bounds;
    int channels;
} SlotMomentsArguments;

// A collective. It makes two passes over a slot that is in cache or registers, so a large mean
// costs no precision.
INLINE void take_slot_moments(const SlotMomentsArguments *args, Tile tile) {
    Rows input = rows_from_channel(args->input, tile.channel);
    prefetch_rows(input, tile.offset, tile.rows);
    Bounds bounds = no_bounds();
    Vec values[TILE_ROWS];
    Vec terms[TILE_ROWS];
    EACH_ROW (tile, i) {
        terms[i] = values[i] = stream_row(input, tile.offset + i, tile.channel, tile.lanes);
        widen_bounds(&bounds, values[i]);
    }
    store_bounds(args->bounds, args->channels, tile, bounds);
    Vec sum = tile_sum(tile, terms);
    Vec mean = sum / vec((float)tile.slot_rows);
    EACH_ROW (tile, i) {
        terms[i] = (values[i] - mean) * (values[i] - mean);
    }
    store_slot_pair(args->moments, args->channels, tile, sum, tile_sum(tile, terms));
}
