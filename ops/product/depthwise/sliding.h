// A CPU keeps a 3 x 3 window in registers as it slides along a line, and loads only the columns
// that enter it.
#pragma once

#include "ops/product/depthwise/depthwise_kernels.h"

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

// The lines that the window has inside the image.
typedef struct {
    int count;
    int rows[3];
    const int16_t *starts[3];
} Lines;

INLINE Lines lines_reached(const Reach *reach, const int16_t *image, int y) {
    Lines lines = {0, {0, 0, 0}, {image, image, image}};
    // From the last, each pushing the others along, so that no index is a variable.
    UNROLLED
    for (int row = 2; row >= 0; row--) {
        int from = reached(reach[AXIS_Y], true, y, row);
        if (from < 0)
            continue;
        const int16_t *start = image + (size_t)from * reach[AXIS_X].length * DEPTHWISE_BLOCK;
        Lines more = {lines.count + 1,
                      {row, lines.rows[0], lines.rows[1]},
                      {start, lines.starts[0], lines.starts[1]}};
        lines = more;
    }
    return lines;
}

// Runs the statement with TALL, the number of lines, as a constant.
#define WITH_LINES(lines, statement)                                                               \
    IF_LINES(lines, 3, statement)                                                                  \
    IF_LINES(lines, 2, statement)                                                                  \
    IF_LINES(lines, 1, statement) IF_LINES(lines, 0, statement)(void) 0
#define IF_LINES(lines, fixed_count, statement)                                                    \
    if ((lines).count == (fixed_count)) {                                                          \
        enum { TALL = (fixed_count) };                                                             \
        statement;                                                                                 \
    } else

typedef struct {
    Pace pace;
    int tall, length;
    bool mirrored;
    int place; // of the right column, before the divisor
    const Lines *lines;
    VecInt cells[3][3]; // the last three columns that entered
} Slide;

INLINE void take_column(Slide *slide, int place) {
    size_t from = slide->pace == PACE_HALF ? place >> 1 : place;
    bool inside = from < (size_t)slide->length;
    UNROLLED
    for (int line = 0; line < 3; line++) {
        slide->cells[line][0] = slide->cells[line][1];
        slide->cells[line][1] = slide->cells[line][2];
        slide->cells[line][2] = inside && line < slide->tall
                                    ? load_cell(slide->lines->starts[line] + from * DEPTHWISE_BLOCK)
                                    : ints(0);
    }
}

// Stands just before position `x`.
INLINE Slide open_slide(Reach across, Pace pace, const Lines *lines, int tall, int x) {
    Slide slide;
    slide.pace = pace;
    slide.tall = tall;
    slide.length = across.length;
    slide.mirrored = across.per_tap < 0;
    slide.place = (x - 1) * across.per_position + across.start + (slide.mirrored ? 0 : 2);
    slide.lines = lines;
    UNROLLED
    for (int line = 0; line < 3; line++)
        slide.cells[line][1] = slide.cells[line][2] = ints(0);
    if (pace == PACE_ONE)
        take_column(&slide, slide.place - 1);
    take_column(&slide, slide.place);
    return slide;
}

// At half pace the outer columns meet inputs at even places, and the middle one at odd places.
INLINE bool meets_input(const Slide *slide, int column) {
    return slide->pace != PACE_HALF || (slide->place & 1) == (column & 1);
}

INLINE void slide_on(Slide *slide) {
    if (slide->pace == PACE_TWO)
        take_column(slide, ++slide->place);
    slide->place++;
    if (meets_input(slide, 2))
        take_column(slide, slide->place);
}

INLINE VecInt cell_at(const Slide *slide, int line, int column) {
    return slide->cells[line][slide->pace == PACE_HALF ? min_int(column + 1, 2) : column];
}

INLINE int tap_at(const Slide *slide, int line, int column) {
    return slide->lines->rows[line] * 3 + (slide->mirrored ? 2 - column : column);
}
