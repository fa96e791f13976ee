// The CPU engine: one microkernel, driven by tables that are made at plan time.
//
// A tile of sums has up to TILE_RUNS runs of a few rows each, and a few vectors of columns. Each
// term multiplies a word of two int16 or four bytes, broadcast for each row, by a vector of words.
// The tables say where each run and term lies, so strides, dilation, phases and padding cost the
// microkernel nothing: a tap that falls in the padding is simply not listed.
//
//   direct and transposed:  rows are pixels, columns are channels, and a word holds channels
//   weight gradient:        rows are input channels of one tap, and a word holds samples, or
//                           bands of them where too few samples would leave it part empty
//
// Offsets count words.
#pragma once

#include "ops/product/cpu/packing.h"
#include "ops/product/engine.h"

enum {
    TILE_RUNS = 6,
    // A sum is kept as high * 2^24 + low. Moving low's top byte to high in time means that neither
    // can overflow, whatever the data, and both convert to float exactly.
    CARRY_SHIFT = 24,
    TERMS_PER_CARRY = 16,
    MOST_TILES_PER_TASK = 72,
};

typedef struct {
    int32_t broadcast, vector;
} Term;

typedef struct {
    const Term *terms;
    int count;
} TermList;

// What an instruction set's registers allow.
typedef struct {
    int lanes, most_vectors;
    bool multiplies_bytes;
} TileLimits;

// A tile has TILE_RUNS * most_vectors accumulators, so narrow panels make room for longer runs.
INLINE int longest_run(TileLimits limits, int vectors) { return limits.most_vectors / vectors; }

// Pixels that the same taps reach.
typedef struct {
    TermList terms;
    int run_length; // of its tiles
    int step;       // between a run's pixels in the result
} PixelClass;

typedef struct {
    int32_t from; // what the terms' offsets are added to
    int32_t to;   // the first pixel in the result, counted over the batch
    int32_t sample, length;
} PixelRun;

typedef struct {
    const PixelClass *pixels;
    PixelRun runs[TILE_RUNS]; // a spare one repeats the first, with no length
} PixelTile;

// Where the operands' high limbs start, or zeros. The products of two pairs of limbs have three
// weights, so each tile then has three sets of sums.
typedef struct {
    size_t broadcast, vector;
} HighLimbs;

enum { LIMB_WEIGHTS = 3 };

INLINE int sum_sets(HighLimbs limbs) { return limbs.broadcast ? LIMB_WEIGHTS : 1; }

// How the result's channels are cut up.
typedef struct {
    int groups, group_channels;
    int vectors; // in a panel
    int panels;  // in a group
} Panels;

typedef struct {
    const int32_t *data, *weights;
    size_t data_group_stride, data_block_stride, weight_group_stride, weight_panel_stride;
    const PixelClass *classes;
    const PixelTile *tiles;
    int32_t *starts;       // for bytes: each class's TileOperands.starts, by group and panel
    int prefetched_blocks; // of the data
    int class_count, tile_count, tiles_per_task, panels_per_task;
    Panels panels;
    HighLimbs limbs;
    int terms_without_carry; // the most that an int32 is sure to hold
    Finish finish;
} WindowArguments;

// A stretch of the batch's pixels, short enough for its operands to stay in cache.
typedef struct {
    int32_t input, output;
    const TermList *by_tap;
} PixelBlock;

typedef struct {
    int tap, first_channel, runs;
} ChannelTile;

// A job is a range of tiles of one panel. Each is split over `splits` ranges of the blocks, whose
// sums are then added up.
typedef struct {
    const int32_t *input, *output;
    size_t input_group_stride, input_block_stride, output_group_stride, output_panel_stride;
    const PixelBlock *blocks;
    const ChannelTile *tiles;
    int block_count, tile_count, tiles_per_job, splits;
    int run_length, group_inputs, taps;
    bool bytes;
    bool small_sums; // without limbs, and below 2^47
    Panels panels;
    HighLimbs limbs;
    void *partial_sums; // if there is more than one split
    Finish finish;
} GradientArguments;

INLINE int gradient_jobs(const GradientArguments *args) {
    return args->panels.groups * args->panels.panels *
           divide_up(args->tile_count, args->tiles_per_job);
}

// The table of terms grows with the square of the window, so a huge window is left to another
// engine.
bool window_tables_fit(const Product *product);

// About the size of its list of tiles, without making it.
size_t window_tile_bytes(const Product *product, TileLimits limits, Panels panels);

// A weight gradient's geometry, with each sample cut into bands of rows that stand for samples.
Geometry banded_geometry(const Geometry *geometry, int bands);
int choose_bands(const Geometry *geometry, int bands_per_word);

// These complete the arguments, given the panels. The blocks are only counted unless `listed`.
void plan_window_product(Pool *pool, const Product *product, TileLimits limits,
                         WindowArguments *args);
void plan_weight_gradient(Pool *pool, const Product *product, TileLimits limits, bool listed,
                          GradientArguments *args);
