// The inner loop of the CPU engine, and what turns its sums into results.
#pragma once

#include "ops/product/cpu/tables.h"

enum { MOST_VECTORS = LANES == 8 ? 2 : 4, TILE_SUMS = TILE_RUNS * MOST_VECTORS };

// Indexed by run, then row, then vector. A sum is high * 2^CARRY_SHIFT + low.
typedef struct {
    VecInt low[TILE_SUMS], high[TILE_SUMS];
} TileSums;

typedef struct {
    int runs, run_length, vectors; // a run longer than 1 must be the longest that fits
} TileShape;

// Passed by address: copied in wider pieces than it was written in, it would wait for every earlier
// store, the last tile's results included.
typedef struct {
    TileShape shape;
    const int32_t *runs[TILE_RUNS], *vectors;
    const int32_t *starts; // null for int16; for bytes, from find_starts
} TileOperands;

typedef enum {
    SUMS_ADD,     // to what is there
    SUMS_SET,     // from zero
    SUMS_SET_LOW, // from zero, with terms so few that the low part alone holds them
} SumMode;

typedef void SumRows(const TileOperands *operands, TermList list, SumMode mode, TileSums *sums);

// A run's rows are consecutive pixels, of TILE_RUNS runs, or consecutive channels.
SumRows ON_TARGET(sum_pixel_rows), ON_TARGET(sum_channel_rows);

// What each column's sums must start from, to cancel the offset of the unsigned bytes. The sums may
// wrap round on their way, which does no harm.
void ON_TARGET(find_starts)(const int32_t *vectors, int count, TermList list, int32_t *starts);

// Stores retire in order, so a result that missed the cache would hold up the next tile's carries.
INLINE void prefetch_to_write(const void *at) {
#ifdef __x86_64__
    // Without a flag of its own, the builtin would only fetch a copy to read.
    __asm__("prefetchw (%0)" : : "r"(at));
#else
    __builtin_prefetch(at, 1);
#endif
}

typedef int32_t SignedInts __attribute__((vector_size(sizeof(VecInt))));

INLINE VecInt carry_of(VecInt low) { return (VecInt)((SignedInts)low >> CARRY_SHIFT); }
INLINE VecInt after_carry(VecInt low) { return low & ints((1 << CARRY_SHIFT) - 1); }

// Correctly rounded if the sum is below 2^48.
INLINE Vec sum_to_float(VecInt low, VecInt high) {
    return vec_fma(ints_to_vec(high + carry_of(low)), vec(1 << CARRY_SHIFT),
                   ints_to_vec(after_carry(low)));
}

typedef int64_t Wide __attribute__((vector_size(2 * sizeof(VecInt))));

// Any sum of 64 bits: the three sets of a product of limbs, or else one.
INLINE void widen_sum(Wide *sum, const VecInt *low, const VecInt *high, int sets) {
    *sum = (Wide){0};
    for (int set = sets - 1; set >= 0; set--)
        *sum = *sum * (1 << LIMB_SHIFT) +
               __builtin_convertvector((SignedInts)high[set], Wide) * (1 << CARRY_SHIFT) +
               __builtin_convertvector((SignedInts)low[set], Wide);
}

INLINE Vec wide_sum_to_float(const VecInt *low, const VecInt *high, int sets) {
    Wide sum;
    widen_sum(&sum, low, high, sets);
    // A large sum drops 16 bits first. One bit remembers if any was set, so it rounds the same.
    Wide candidates[2] = {sum, sum >> 16 | ((sum & 0xFFFF) + 0xFFFF) >> 16};
    Vec floats[2];
    for (int i = 0; i < 2; i++)
        floats[i] = sum_to_float(after_carry(__builtin_convertvector(candidates[i], VecInt)),
                                 __builtin_convertvector(candidates[i] >> CARRY_SHIFT, VecInt));
    return vec_select(vec_greater(vec_abs(floats[1]), vec(0x1p30F)), floats[1] * vec(0x1p16F),
                      floats[0]);
}

// Fills or adds to LIMB_WEIGHTS sets of sums, the lightest first.
INLINE void sum_limbs(SumRows *sum_rows, const TileOperands *low_limbs, HighLimbs limbs,
                      TermList list, SumMode mode, TileSums *sums) {
    for (int broadcast = 0; broadcast < 2; broadcast++)
        for (int vector = 0; vector < 2; vector++) {
            TileOperands operands = {.shape = low_limbs->shape,
                                     .vectors = low_limbs->vectors + vector * limbs.vector};
            for (int i = 0; i < operands.shape.runs; i++)
                operands.runs[i] = low_limbs->runs[i] + broadcast * limbs.broadcast;
            sum_rows(&operands, list, broadcast > vector ? SUMS_ADD : mode,
                     &sums[broadcast + vector]);
        }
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
