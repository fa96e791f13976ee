// How a block of the fused kernel brings its operands from global to shared memory to registers.
#pragma once

#include "ops/product/cuda/fused.h"

enum { STAGES = 4, STEP_CHUNKS = STEP_TERMS / CHUNK_CHANNELS };

// What one block computes.
struct Work {
    Phase down, across;
    int phase_y, phase_x;
    int pixels, chunks; // of the phase, over all samples and over all taps
    int first_row, first_column, group;
    int first_step, steps;
};

// A chunk's place is the sum of its pixel's Anchor and its tap's. Offsets count chunks, and wrap
// while the other part is missing.
struct Anchor {
    int y, x;
    uint32_t offset;
};

// A y that no sum brings into an image, and a marker for a straight offset past the end.
enum { OUTSIDE = -(1 << 29) };
static constexpr uint32_t ABSENT = ~0U;

DEVICE Anchor pixel_anchor(const FusedArguments &args, const Work &work, int pixel) {
    const FusedAxis &down = args.axis[AXIS_Y], &across = args.axis[AXIS_X];
    int sample = pixel;
    int x = take_remainder(sample, work.across.by_positions) * across.reach_per_position;
    int y = take_remainder(sample, work.down.by_positions) * down.reach_per_position;
    uint32_t place = ((uint32_t)sample * down.from_size + y) * across.from_size + x;
    return {pixel < work.pixels ? y : OUTSIDE, x,
            place * args.windowed_pixel_stride + work.group * args.windowed_group_stride};
}

// Also finds the chunk's offset in a row of weights.
DEVICE Anchor tap_anchor(const FusedArguments &args, const Work &work, int chunk,
                         uint32_t &in_weights) {
    const FusedAxis &down = args.axis[AXIS_Y], &across = args.axis[AXIS_X];
    int tap_y = chunk;
    int in_tap = take_remainder(tap_y, args.chunks_per_tap);
    int tap_x = take_remainder(tap_y, work.across.by_taps);
    int tap = (work.down.first_tap + tap_y * down.tap_step) * across.window_size +
              work.across.first_tap + tap_x * across.tap_step;
    in_weights = chunk < work.chunks ? tap * args.chunks_per_tap.value + in_tap : ABSENT;
    int y = work.down.first_reach + tap_y * down.reach_per_tap;
    int x = work.across.first_reach + tap_x * across.reach_per_tap;
    return {chunk < work.chunks ? y : OUTSIDE, x,
            ((uint32_t)y * across.from_size + x) * args.windowed_pixel_stride + in_tap};
}

// The index of a chunk in a matrix WIDTH chunks wide. Eight rows of one column, which ldmatrix
// reads together, fall in different banks; so do four columns of two rows, which threads write.
template <int WIDTH> DEVICE int swizzled(int row, int column) {
    int key = WIDTH >= 8 ? (row & 1) << 2 | (row >> 1 & 3) : row * WIDTH / 8 % WIDTH;
    return row * WIDTH + (column ^ key);
}

// One operand of one step in shared memory: SIDE rows or columns of the result by STEP_TERMS. Its
// own rows run along the result for a direct or transposed product, and along the terms for a
// weight gradient, since chunks are always channels.
template <int SIDE, int THREADS, bool FOR_WEIGHTS> struct Panel {
    enum {
        WIDTH = FOR_WEIGHTS ? SIDE / CHUNK_CHANNELS : (int)STEP_CHUNKS,
        CHUNKS = SIDE * STEP_CHUNKS,
        TERM_THREADS = FOR_WEIGHTS ? THREADS / STEP_TERMS : THREADS / STEP_CHUNKS,
        EXTENT = FOR_WEIGHTS ? (int)WIDTH : SIDE,
        COPIES = (EXTENT + TERM_THREADS - 1) / TERM_THREADS,
    };

    // A thread copies at one place among the terms, and at COPIES places along the result.
    DEVICE int term(int thread) {
        return FOR_WEIGHTS ? thread / TERM_THREADS : thread % STEP_CHUNKS;
    }
    DEVICE int along(int thread, int copy) {
        return (FOR_WEIGHTS ? thread % TERM_THREADS : thread / STEP_CHUNKS) + copy * TERM_THREADS;
    }

    template <bool REREAD>
    DEVICE void copy(uint4 *panel, int thread, int copy, const void *operand, uint32_t offset,
                     bool present) {
        int place = along(thread, copy);
        int index = FOR_WEIGHTS ? swizzled<WIDTH>(term(thread), place)
                                : swizzled<WIDTH>(place, term(thread));
        if (EXTENT >= TERM_THREADS || place < EXTENT)
            copy_async<REREAD>(panel + index, (const uint4 *)operand + (present ? offset : 0),
                               present);
    }

    // Gives lane 4g + t the terms 8j + 2t and 8j + 2t + 1 of place `first` + g, in pairs[j]. That
    // is not mma's order of terms, but it is the same for both operands.
    DEVICE void load(uint32_t (&pairs)[4], const uint4 *panel, int first, int lane) {
        int index = FOR_WEIGHTS ? swizzled<WIDTH>(lane, first / CHUNK_CHANNELS)
                                : swizzled<WIDTH>(first + lane % 8, lane / 8);
        load_matrices<FOR_WEIGHTS>(pairs, panel + index);
    }
};

template <int ROWS, int COLUMNS, int THREADS, bool FOR_WEIGHTS> struct Loader {
    typedef Panel<ROWS, THREADS, FOR_WEIGHTS> Windowed;
    typedef Panel<COLUMNS, THREADS, FOR_WEIGHTS> Straight;
    enum { STAGE_CHUNKS = Windowed::CHUNKS + Straight::CHUNKS };

    // The parts of this thread's places that are the same in every step.
    Anchor windowed[Windowed::COPIES];
    uint32_t straight[Straight::COPIES];

    __device__ __forceinline__ Loader(const FusedArguments &args, const Work &work, int thread) {
        UNROLLED
        for (int i = 0; i < Windowed::COPIES; i++) {
            int place = Windowed::along(thread, i);
            uint32_t unused;
            windowed[i] = FOR_WEIGHTS ? tap_anchor(args, work,
                                                   work.first_row / CHUNK_CHANNELS + place, unused)
                                      : pixel_anchor(args, work, work.first_row + place);
        }
        UNROLLED
        for (int i = 0; i < Straight::COPIES; i++) {
            int column =
                work.first_column + Straight::along(thread, i) * (FOR_WEIGHTS ? CHUNK_CHANNELS : 1);
            uint32_t offset = FOR_WEIGHTS ? column / CHUNK_CHANNELS : column * args.straight_stride;
            straight[i] =
                column < args.columns ? work.group * args.straight_group_stride + offset : ABSENT;
        }
    }

    __device__ __forceinline__ void start(const FusedArguments &args, const Work &work, int thread,
                                          int step, uint4 *stage) const {
        int term = (work.first_step + step) * (STEP_TERMS / (FOR_WEIGHTS ? 1 : CHUNK_CHANNELS)) +
                   Windowed::term(thread);
        uint32_t moved = term < work.pixels ? term * args.straight_stride : ABSENT;
        Anchor moving =
            FOR_WEIGHTS ? pixel_anchor(args, work, term) : tap_anchor(args, work, term, moved);
        UNROLLED
        for (int i = 0; i < Windowed::COPIES; i++) {
            bool inside =
                (unsigned)(windowed[i].y + moving.y) < (unsigned)args.axis[AXIS_Y].from_size &&
                (unsigned)(windowed[i].x + moving.x) < (unsigned)args.axis[AXIS_X].from_size;
            Windowed::template copy<true>(stage, thread, i, args.windowed,
                                          windowed[i].offset + moving.offset, inside);
        }
        UNROLLED
        for (int i = 0; i < Straight::COPIES; i++)
            Straight::template copy<false>(stage + Windowed::CHUNKS, thread, i, args.straight,
                                           straight[i] + moved,
                                           straight[i] != ABSENT && moved != ABSENT);
    }
};
