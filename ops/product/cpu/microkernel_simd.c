// Only add_pair_products differs between instruction sets. Tile shapes are constants by the time
// they reach the loops, which then unroll and keep the low parts in registers.
#include "ops/product/cpu/microkernel.h"

// Each lane of `sum` gains the two products of a pair of int16 from `broadcast` and from `vector`.
// Assembly keeps the compiler from copying the accumulators about. `shared` says that other
// vectors use the same broadcast, which is then worth a register.
#if defined(TARGET_AVX512)
#define IN_VECTOR_REGISTER "+v"
INLINE VecInt add_pair_products(VecInt sum, const int32_t *broadcast, VecInt vector, bool shared) {
    if (shared)
        __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(vector), "v"(ints(*broadcast)));
    else
        __asm__ volatile("vpdpwssd %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(vector), "m"(*broadcast));
    return sum;
}
#elif defined(TARGET_AVXVNNI)
#define IN_VECTOR_REGISTER "+x"
INLINE VecInt add_pair_products(VecInt sum, const int32_t *broadcast, VecInt vector, bool shared) {
    (void)shared;
    __asm__ volatile("%{vex%} vpdpwssd %2, %1, %0"
                     : "+x"(sum)
                     : "x"(vector), "x"(ints(*broadcast)));
    return sum;
}
#elif defined(TARGET_NEON)
#define IN_VECTOR_REGISTER "+w"
INLINE VecInt add_pair_products(VecInt sum, const int32_t *broadcast, VecInt vector, bool shared) {
    (void)shared;
    int16x4_t pair = (int16x4_t)vld1_dup_s32(broadcast);
    int16x8_t halves = vuzp1q_s16((int16x8_t)vector, vrev32q_s16((int16x8_t)vector));
    int32x4_t first = vmlal_lane_s16((int32x4_t)sum, vget_low_s16(halves), pair, 0);
    return (VecInt)vmlal_high_lane_s16(first, halves, pair, 1);
}
#elif defined(TARGET_AVX2)
#define IN_VECTOR_REGISTER "+x"
INLINE VecInt add_pair_products(VecInt sum, const int32_t *broadcast, VecInt vector, bool shared) {
    (void)shared;
    VecInt products;
    __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                     : "+x"(sum), "=&x"(products)
                     : "x"(vector), "x"(ints(*broadcast)));
    return sum;
}
#endif

enum { CARRY_PHASES = 4 };

typedef struct {
    int runs, run_length, vectors;
    int row_stride;
} FixedShape;

INLINE int tile_sum_count(FixedShape shape) {
    return shape.runs * shape.run_length * shape.vectors;
}

INLINE void add_term(FixedShape shape, const TileOperands *operands, Term term, VecInt *sums) {
    VecInt vectors[MOST_VECTORS];
    UNROLLED
    for (int v = 0; v < shape.vectors; v++)
        vectors[v] = ints_load(operands->vectors + term.vector + v * LANES, LANES);
    UNROLLED
    for (int i = 0; i < tile_sum_count(shape); i++) {
        int row = i / shape.vectors;
        const int32_t *broadcast = operands->runs[row / shape.run_length] + term.broadcast +
                                   row % shape.run_length * shape.row_stride;
        sums[i] =
            add_pair_products(sums[i], broadcast, vectors[i % shape.vectors], shape.vectors > 1);
    }
}

// Carries the sums whose index is `phase` modulo `phases`. The empty assembly makes the compiler
// finish one before it starts the next, which it has no registers for.
INLINE void carry(FixedShape shape, VecInt *low, TileSums *sums, int phase, int phases,
                  bool first) {
    int rounds = tile_sum_count(shape) / phases + 1;
    UNROLLED
    for (int i = 0; i < rounds; i++) {
        int sum = i * phases + phase;
        if (sum >= tile_sum_count(shape))
            continue;
        sums->high[sum] = first ? carry_of(low[sum]) : sums->high[sum] + carry_of(low[sum]);
        low[sum] = after_carry(low[sum]);
        __asm__ volatile("" : IN_VECTOR_REGISTER(low[sum]) : : "memory");
    }
}

// The sums take turns to carry. Spread out like this, carries run on units that the
// multiplications leave idle; all at once, they cost 15%.
INLINE void add_phase(FixedShape shape, const TileOperands *operands, const Term *terms,
                      VecInt *low, TileSums *sums, int phase) {
    enum { LENGTH = TERMS_PER_CARRY / CARRY_PHASES };
    UNROLLED
    for (int i = 0; i < LENGTH; i++)
        add_term(shape, operands, terms[phase * LENGTH + i], low);
    carry(shape, low, sums, phase, CARRY_PHASES, false);
}

INLINE void sum_tile(FixedShape shape, const TileOperands *given, TermList list, SumMode mode,
                     TileSums *sums) {
    TileOperands operands;
    operands.vectors = given->vectors;
    UNROLLED
    for (int i = 0; i < shape.runs; i++)
        operands.runs[i] = given->runs[i];
    VecInt low[TILE_SUMS];
    UNROLLED
    for (int i = 0; i < tile_sum_count(shape); i++)
        low[i] = ints(0);
    // Terms that do not fill a round of phases come first.
    int leading = mode == SUMS_SET_LOW ? list.count : list.count % TERMS_PER_CARRY;
    const Term *term = list.terms;
    for (; term < list.terms + leading; term++)
        add_term(shape, &operands, *term, low);
    if (mode == SUMS_ADD) {
        UNROLLED
        for (int i = 0; i < tile_sum_count(shape); i++) {
            sums->high[i] += carry_of(sums->low[i]);
            low[i] += after_carry(sums->low[i]);
            __asm__ volatile("" : IN_VECTOR_REGISTER(low[i]) : : "memory");
        }
        carry(shape, low, sums, 0, 1, false);
    } else if (mode == SUMS_SET) {
        carry(shape, low, sums, 0, 1, true);
    }
    for (; term < list.terms + list.count; term += TERMS_PER_CARRY) {
        add_phase(shape, &operands, term, low, sums, 0);
        add_phase(shape, &operands, term, low, sums, 1);
        add_phase(shape, &operands, term, low, sums, 2);
        add_phase(shape, &operands, term, low, sums, 3);
    }
    UNROLLED
    for (int i = 0; i < tile_sum_count(shape); i++)
        sums->low[i] = low[i];
}

INLINE void sum_runs(int runs, int row_stride, const TileOperands *operands, TermList list,
                     SumMode mode, TileSums *sums) {
    if (operands->shape.run_length == MOST_VECTORS)
        sum_tile((FixedShape){runs, MOST_VECTORS, 1, row_stride}, operands, list, mode, sums);
    else if (operands->shape.vectors == MOST_VECTORS)
        sum_tile((FixedShape){runs, 1, MOST_VECTORS, row_stride}, operands, list, mode, sums);
    else if (MOST_VECTORS == 2 || operands->shape.vectors == 1)
        sum_tile((FixedShape){runs, 1, 1, row_stride}, operands, list, mode, sums);
    else if (operands->shape.vectors == 3)
        sum_tile((FixedShape){runs, 1, 3, row_stride}, operands, list, mode, sums);
    else if (operands->shape.run_length == 2)
        sum_tile((FixedShape){runs, 2, 2, row_stride}, operands, list, mode, sums);
    else
        sum_tile((FixedShape){runs, 1, 2, row_stride}, operands, list, mode, sums);
}

void ON_TARGET(sum_pixel_rows)(const TileOperands *operands, TermList list, SumMode mode,
                               TileSums *sums) {
    sum_runs(TILE_RUNS, DATA_BLOCK / 2, operands, list, mode, sums);
}

void ON_TARGET(sum_channel_rows)(const TileOperands *operands, TermList list, SumMode mode,
                                 TileSums *sums) {
    if (operands->shape.runs == TILE_RUNS)
        sum_runs(TILE_RUNS, 1, operands, list, mode, sums);
    else if (operands->shape.runs == 4)
        sum_runs(4, 1, operands, list, mode, sums);
    else
        sum_runs(2, 1, operands, list, mode, sums);
}
