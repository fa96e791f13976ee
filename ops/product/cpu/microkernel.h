// The inner loop of the CPU engine. Only add_pair_products differs between instruction sets.
#pragma once

#include "ops/product/cpu/tables.h"

// Each lane of `sum` gains the two products of a pair of int16 from `broadcast` and from `vector`.
// Assembly keeps the compiler from copying the accumulators about. `shared` says that other
// vectors use the same broadcast, which is then worth a register.
#if defined(TARGET_AVX512)
enum { MOST_VECTORS = 4 };
INLINE VecInt add_pair_products(VecInt sum, const int32_t *broadcast, VecInt vector, bool shared) {
    if (shared)
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(vector), "v"(ints(*broadcast)));
    else
        __asm__("vpdpwssd %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(vector), "m"(*broadcast));
    return sum;
}
#elif defined(TARGET_AVX2)
enum { MOST_VECTORS = 2 };
INLINE VecInt add_pair_products(VecInt sum, const int32_t *broadcast, VecInt vector, bool shared) {
    (void)shared;
    VecInt products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(vector), "x"(ints(*broadcast)));
    return sum;
}
#endif

enum { TILE_SUMS = TILE_RUNS * MOST_VECTORS };

typedef int32_t SignedInts __attribute__((vector_size(sizeof(VecInt))));

// Constant wherever it is used, so that the loops over it unroll.
typedef struct {
    int runs, run_length, vectors;
    int row_stride; // between a run's rows
} TileShape;

INLINE int tile_sum_count(TileShape shape) { return shape.runs * shape.run_length * shape.vectors; }

typedef struct {
    const int32_t *runs[TILE_RUNS], *vectors;
} TileOperands;

// Sums are indexed by run, then row, then vector.
INLINE void add_terms(TileShape shape, const TileOperands *operands, const Term *term,
                      const Term *end, VecInt *sums) {
    for (; term < end; term++) {
        VecInt vectors[MOST_VECTORS];
        ptrdiff_t offset = term->broadcast;
        const int32_t *first_vector = operands->vectors + term->vector;
        UNROLLED
        for (int v = 0; v < shape.vectors; v++)
            memcpy(&vectors[v], first_vector + v * LANES, sizeof *vectors);
        UNROLLED
        for (int i = 0; i < tile_sum_count(shape); i++) {
            int row = i / shape.vectors;
            const int32_t *broadcast = operands->runs[row / shape.run_length] + offset +
                                       row % shape.run_length * shape.row_stride;
            sums[i] = add_pair_products(sums[i], broadcast, vectors[i % shape.vectors],
                                        shape.vectors > 1);
        }
    }
}

INLINE VecInt carry_of(VecInt low) { return (VecInt)((SignedInts)low >> CARRY_SHIFT); }
INLINE VecInt after_carry(VecInt low) { return low & ints((1 << CARRY_SHIFT) - 1); }

// `high` stays in memory, since the registers are full.
INLINE void carry(TileShape shape, VecInt *low, VecInt *high, bool first) {
    __asm__("" : "+r"(high));
    UNROLLED
    for (int i = 0; i < tile_sum_count(shape); i++) {
        high[i] = first ? carry_of(low[i]) : high[i] + carry_of(low[i]);
        low[i] = after_carry(low[i]);
    }
}

INLINE void add_terms_with_carries(TileShape shape, const TileOperands *operands, TermList list,
                                   int terms_per_carry, VecInt *low, VecInt *high) {
    for (int done = 0; done < list.count; done += terms_per_carry) {
        add_terms(shape, operands, list.terms + done,
                  list.terms + min_int(list.count, done + terms_per_carry), low);
        carry(shape, low, high, false);
    }
}

// Correctly rounded if |high| is at most 2^24.
INLINE Vec sum_to_float(VecInt low, VecInt high) {
    return vec_fma(ints_to_vec(high), vec(1 << CARRY_SHIFT), ints_to_vec(low));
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

// Runs `body` with constants `run_length` and `vectors` for the tile that suits the arguments.
#define WITH_TILE_WIDTH(wanted_length, wanted_vectors, body)                                       \
    do {                                                                                           \
        if ((wanted_length) == MOST_VECTORS)                                                       \
            body(MOST_VECTORS, 1);                                                                 \
        else if (MOST_VECTORS > 2 && (wanted_length) == 2)                                         \
            body(MOST_VECTORS / 2, 2);                                                             \
        else if ((wanted_vectors) == MOST_VECTORS)                                                 \
            body(1, MOST_VECTORS);                                                                 \
        else if ((wanted_vectors) == MOST_VECTORS - 1)                                             \
            body(1, MOST_VECTORS - 1);                                                             \
        else if (MOST_VECTORS > 2 && (wanted_vectors) == 2)                                        \
            body(1, 2);                                                                            \
        else                                                                                       \
            body(1, 1);                                                                            \
    } while (false)
