// The inner loop of the CPU engine, and what turns its sums into results.
#pragma once

#include "ops/product/cpu/tables.h"

enum { MOST_VECTORS = LANES == 16 ? 4 : 2, TILE_SUMS = TILE_RUNS * MOST_VECTORS };

// Indexed by run, then row, then vector. A sum is high * 2^CARRY_SHIFT + low.
typedef struct {
    VecInt low[TILE_SUMS], high[TILE_SUMS];
} TileSums;

typedef struct {
    int runs, run_length, vectors; // a run longer than 1 must be the longest that fits
} TileShape;

typedef struct {
    const int32_t *runs[TILE_RUNS], *vectors;
} TileOperands;

typedef enum {
    SUMS_ADD,     // to what is there
    SUMS_SET,     // from zero
    SUMS_SET_LOW, // from zero, with terms so few that the low part alone holds them
} SumMode;

// A run's rows are consecutive pixels, of TILE_RUNS runs, or consecutive channels.
void ON_TARGET(sum_pixel_rows)(TileShape shape, const TileOperands *operands, TermList list,
                               SumMode mode, TileSums *sums);
void ON_TARGET(sum_channel_rows)(TileShape shape, const TileOperands *operands, TermList list,
                                 SumMode mode, TileSums *sums);

typedef int32_t SignedInts __attribute__((vector_size(sizeof(VecInt))));

INLINE VecInt carry_of(VecInt low) { return (VecInt)((SignedInts)low >> CARRY_SHIFT); }
INLINE VecInt after_carry(VecInt low) { return low & ints((1 << CARRY_SHIFT) - 1); }

// Correctly rounded if the sum is below 2^48.
INLINE Vec sum_to_float(VecInt low, VecInt high) {
    return vec_fma(ints_to_vec(high + carry_of(low)), vec(1 << CARRY_SHIFT),
                   ints_to_vec(after_carry(low)));
}

// A panel's place among the result's channels.
typedef struct {
    int first_channel;
    int channels; // that are real
    int vectors;  // that hold any
    Vec units[MOST_VECTORS], bias[MOST_VECTORS];
} PanelColumns;

INLINE int lanes_of_vector(const PanelColumns *columns, int vector) {
    return clamp_int(columns->channels - vector * LANES, 0, LANES);
}

INLINE PanelColumns open_panel(Panels panels, const Finish *finish, int group, int panel) {
    PanelColumns columns;
    int first = panel * panels.vectors * LANES;
    columns.first_channel = group * panels.group_channels + first;
    columns.channels = min_int(panels.vectors * LANES, panels.group_channels - first);
    columns.vectors = divide_up(columns.channels, LANES);
    for (int v = 0; v < MOST_VECTORS; v++) {
        int lanes = lanes_of_vector(&columns, v);
        int channel = columns.first_channel + (lanes ? v * LANES : 0);
        columns.units[v] = finish_unit(finish, vec_load(finish->column_ranges + channel, lanes));
        columns.bias[v] = finish->bias ? vec_load(finish->bias + channel, lanes) : vec(0);
    }
    return columns;
}
