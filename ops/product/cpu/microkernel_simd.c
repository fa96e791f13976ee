// Only add_pair_products and add_byte_products differ between instruction sets. Tile shapes are
// constants by the time they reach the loops, which then unroll and keep the low parts in
// registers.
#include "ops/product/cpu/microkernel.h"

// Each lane of `sum` gains the two products of a pair of int16 from `broadcast` and from `vector`,
// or the four of unsigned and signed bytes. Assembly keeps the compiler from copying the
// accumulators about. `shared` says that other vectors use the same broadcast, which is then worth
// a register.
#if defined(TARGET_AVX512)
#define IN_VECTOR_REGISTER "+v"
#define BYTE_PRODUCTS "vpdpbusd %1, %2, %0" : "+v"(sum) : "v"(vector), "v"(broadcast)
INLINE VecInt add_pair_products(VecInt sum, const int32_t *broadcast, VecInt vector, bool shared) {
    if (shared)
        __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(vector), "v"(ints(*broadcast)));
    else
        __asm__ volatile("vpdpwssd %2%{1to16%}, %1, %0" : "+v"(sum) : "v"(vector), "m"(*broadcast));
    return sum;
}
#elif defined(TARGET_AVXVNNI)
#define IN_VECTOR_REGISTER "+x"
#define BYTE_PRODUCTS "%{vex%} vpdpbusd %1, %2, %0" : "+x"(sum) : "x"(vector), "x"(broadcast)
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

#ifdef BYTE_PRODUCTS
INLINE VecInt add_byte_products(VecInt sum, VecInt broadcast, VecInt vector) {
    __asm__ volatile(BYTE_PRODUCTS);
    return sum;
}
#else
#define add_byte_products(sum, broadcast, vector) (__builtin_trap(), (sum))
#endif

enum { CARRY_PHASES = 4 };

typedef struct {
    int runs, run_length, vectors;
    int row_stride;
    bool bytes;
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
        VecInt vector = vectors[i % shape.vectors];
        sums[i] = shape.bytes ? add_byte_products(sums[i], ints(*broadcast), vector)
                              : add_pair_products(sums[i], broadcast, vector, shape.vectors > 1);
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
        low[i] =
            shape.bytes ? ints_load(given->starts + i % shape.vectors * LANES, LANES) : ints(0);
    // Terms that do not fill a round of phases come first.
    int leading = shape.bytes || mode == SUMS_SET_LOW ? list.count : list.count % TERMS_PER_CARRY;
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
    for (; !shape.bytes && term < list.terms + list.count; term += TERMS_PER_CARRY) {
        add_phase(shape, &operands, term, low, sums, 0);
        add_phase(shape, &operands, term, low, sums, 1);
        add_phase(shape, &operands, term, low, sums, 2);
        add_phase(shape, &operands, term, low, sums, 3);
    }
    UNROLLED
    for (int i = 0; i < tile_sum_count(shape); i++)
        sums->low[i] = low[i];
}

INLINE void sum_runs(int runs, int row_stride, bool bytes, const TileOperands *operands,
                     TermList list, SumMode mode, TileSums *sums) {
#define SUM_TILE(length, vectors)                                                                  \
    sum_tile((FixedShape){runs, length, vectors, row_stride, bytes}, operands, list, mode, sums)
    if (operands->shape.run_length == MOST_VECTORS)
        SUM_TILE(MOST_VECTORS, 1);
    else if (operands->shape.vectors == MOST_VECTORS)
        SUM_TILE(1, MOST_VECTORS);
    else if (MOST_VECTORS == 2 || operands->shape.vectors == 1)
        SUM_TILE(1, 1);
    else if (operands->shape.vectors == 3)
        SUM_TILE(1, 3);
    else if (operands->shape.run_length == 2)
        SUM_TILE(2, 2);
    else
        SUM_TILE(1, 2);
}

void ON_TARGET(sum_pixel_rows)(const TileOperands *operands, TermList list, SumMode mode,
                               TileSums *sums) {
    if (MULTIPLIES_BYTES && operands->starts)
        sum_runs(TILE_RUNS, DATA_BLOCK / QUAD, true, operands, list, SUMS_SET_LOW, sums);
    else
        sum_runs(TILE_RUNS, DATA_BLOCK / PAIR, false, operands, list, mode, sums);
}

INLINE void sum_channel_runs(bool bytes, const TileOperands *operands, TermList list, SumMode mode,
                             TileSums *sums) {
    if (operands->shape.runs == TILE_RUNS)
        sum_runs(TILE_RUNS, 1, bytes, operands, list, mode, sums);
    else if (operands->shape.runs == 4)
        sum_runs(4, 1, bytes, operands, list, mode, sums);
    else
        sum_runs(2, 1, bytes, operands, list, mode, sums);
}

void ON_TARGET(sum_channel_rows)(const TileOperands *operands, TermList list, SumMode mode,
                                 TileSums *sums) {
    if (MULTIPLIES_BYTES && operands->starts)
        sum_channel_runs(true, operands, list, mode, sums);
    else
        sum_channel_runs(false, operands, list, mode, sums);
}

// Several sums take turns, so that none waits for the instruction before it.
void ON_TARGET(find_starts)(const int32_t *vectors, int count, TermList list, int32_t *starts) {
    enum { TURNS = 4 };
    for (int v = 0; v < count; v++, vectors += LANES) {
        VecInt sums[TURNS] = {ints(0)};
        for (int first = 0; first < list.count; first += TURNS) {
            UNROLLED
            for (int i = 0; i < TURNS; i++)
                if (first + i < list.count)
                    sums[i] =
                        add_byte_products(sums[i], ints(UNSIGNED_OFFSET * 0x01010101U),
                                          ints_load(vectors + list.terms[first + i].vector, LANES));
        }
        ints_store(starts + v * LANES, -(sums[0] + sums[1] + sums[2] + sums[3]), LANES);
    }
}
