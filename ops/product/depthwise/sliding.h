// A CPU keeps a 3 x 3 window in registers as it slides along a line, and loads only the columns
// that enter it.
#pragma once

#include "ops/product/depthwise/depthwise_kernels.h"
#include "ops/product/rounding.h"

// A cell is an int16 in the form that add_product takes. On x86 its high half is zero, so that the
// instruction for pairs multiplies the low halves alone.
INLINE VecInt load_cell(const int16_t *from) {
#if defined(TARGET_AVX512)
    return (VecInt)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
#elif defined(TARGET_AVX2)
    return (VecInt)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
#else
    return ints_load_narrow(from);
#endif
}

// The factor must fit an int16 too.
INLINE VecInt add_product(VecInt sum, VecInt cell, VecInt factor) {
#if defined(TARGET_AVX512)
    return (VecInt)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)cell, (__m512i)factor);
#elif defined(TARGET_AVX2)
    return sum + (VecInt)_mm256_madd_epi16((__m256i)cell, (__m256i)factor);
#else
    return sum + cell * factor;
#endif
}

// The same form, for any integer that fits an int16.
INLINE VecInt as_cell(VecInt value) {
#if defined(TARGET_AVX512) || defined(TARGET_AVX2)
    value = value & ints(0xFFFF);
#endif
    return value;
}

// The tensor that the window reads: an integer copy, or else floats to round. Those are not in the
// form of cells, so their factors must be.
typedef struct {
    const int16_t *copy; // moved to the tile's channels
    const Reader *reader;
    Vec balance, multiplier;
    float limit;
} Operands;

INLINE VecInt operand_at(const Operands *operands, size_t row) {
    if (!operands->reader)
        return load_cell(operands->copy + row * DEPTHWISE_BLOCK);
    return round_nearest(read_row(operands->reader, row) * operands->balance, operands->multiplier,
                         operands->limit);
}

// The lines that the window has inside the image.
typedef struct {
    int count;
    int taps[3];
    size_t starts[3]; // as rows of the batch
} Lines;

INLINE Lines lines_reached(const Reach *reach, size_t sample, int y) {
    Lines lines = {0, {0, 0, 0}, {0, 0, 0}};
    // From the last, each pushing the others along, so that no index is a variable.
    UNROLLED
    for (int tap = 2; tap >= 0; tap--) {
        int from = reached(reach[AXIS_Y], true, y, tap);
        if (from < 0)
            continue;
        size_t start = (sample * reach[AXIS_Y].length + from) * reach[AXIS_X].length;
        Lines more = {lines.count + 1,
                      {tap, lines.taps[0], lines.taps[1]},
                      {start, lines.starts[0], lines.starts[1]}};
        lines = more;
    }
    return lines;
}

// Runs the statement with TALL, the number of lines, as a constant.
#define WITH_LINES(lines, statement)                                                               \
    switch ((lines).count) {                                                                       \
        LINES_CASE(0, statement)                                                                   \
        LINES_CASE(1, statement)                                                                   \
        LINES_CASE(2, statement)                                                                   \
        LINES_CASE(3, statement)                                                                   \
    default:                                                                                       \
        break;                                                                                     \
    }
#define LINES_CASE(count, statement)                                                               \
    case count: {                                                                                  \
        enum { TALL = (count) };                                                                   \
        statement;                                                                                 \
    } break;

typedef struct {
    Pace pace;
    int tall, length;
    bool mirrored;
    bool odd;  // at half pace: the middle column meets an input, rather than the outer ones
    int right; // the last column that entered
    const Operands *operands;
    const Lines *lines;
    VecInt cells[3][3];
} Slide;

INLINE void take_column(Slide *slide) {
    size_t from = (size_t)++slide->right;
    bool inside = __builtin_expect(from < (size_t)slide->length, true);
    if (inside && slide->tall && !slide->operands->reader)
        prefetch_copy(slide->operands->copy +
                      (slide->lines->starts[slide->tall - 1] + from) * DEPTHWISE_BLOCK);
    UNROLLED
    for (int line = 0; line < 3; line++) {
        slide->cells[line][0] = slide->cells[line][1];
        slide->cells[line][1] = slide->cells[line][2];
        slide->cells[line][2] = inside && line < slide->tall
                                    ? operand_at(slide->operands, slide->lines->starts[line] + from)
                                    : ints(0);
    }
}

// Stands just before position `x`.
INLINE Slide open_slide(Reach across, Pace pace, const Operands *operands, const Lines *lines,
                        int tall, int x) {
    Slide slide;
    slide.pace = pace;
    slide.tall = tall;
    slide.length = across.length;
    slide.mirrored = across.per_tap < 0;
    int place = (x - 1) * across.per_position + across.start + (slide.mirrored ? 0 : 2);
    slide.odd = place & 1;
    slide.right = (pace == PACE_HALF ? place >> 1 : place) - (pace == PACE_ONE ? 2 : 1);
    slide.operands = operands;
    slide.lines = lines;
    UNROLLED
    for (int line = 0; line < 3; line++)
        slide.cells[line][1] = slide.cells[line][2] = ints(0);
    take_column(&slide);
    if (pace == PACE_ONE)
        take_column(&slide);
    return slide;
}

INLINE bool meets_input(const Slide *slide, int column) {
    return slide->pace != PACE_HALF || slide->odd == (column == 1);
}

INLINE void slide_on(Slide *slide, bool odd) {
    slide->odd = odd;
    if (slide->pace == PACE_TWO)
        take_column(slide);
    if (meets_input(slide, 2))
        take_column(slide);
}

// Runs the statement at each position until `row` reaches `end`. Half pace goes by pairs, so that
// `odd` is a constant.
#define SLIDE_UNTIL(slide, row, end, statement)                                                    \
    do {                                                                                           \
        if ((slide).pace == PACE_HALF && !(slide).odd)                                             \
            SLIDE_ONCE(slide, true, row, end, statement)                                           \
        while (true) {                                                                             \
            SLIDE_ONCE(slide, false, row, end, statement)                                          \
            if ((slide).pace == PACE_HALF)                                                         \
                SLIDE_ONCE(slide, true, row, end, statement)                                       \
        }                                                                                          \
    } while (false)
#define SLIDE_ONCE(slide, odd, row, end, statement)                                                \
    {                                                                                              \
        if ((row) >= (end))                                                                        \
            break;                                                                                 \
        slide_on(&(slide), odd);                                                                   \
        statement;                                                                                 \
        (row)++;                                                                                   \
    }

INLINE VecInt cell_at(const Slide *slide, int line, int column) {
    return slide->cells[line][slide->pace == PACE_HALF ? min_int(column + 1, 2) : column];
}

INLINE int tap_at(const Slide *slide, int line, int column) {
    return slide->lines->taps[line] * 3 + (slide->mirrored ? 2 - column : column);
}
