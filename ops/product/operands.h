// The integer operands of a product, and how its exact sums become floats. Shared by every engine.
#pragma once

#include "ops/step.h"
#include "ops/window.h"

// A convolution from `input` to `output`. A dense layer is one with a single pixel, and a deconv
// runs one backwards. Weights are stored as tap x input channel in the group x output channel.
typedef struct {
    int samples, groups;
    Shape input, output;
    Window window;
} Geometry;

typedef enum {
    PRODUCT_DIRECT,     // input and weights give the output
    PRODUCT_TRANSPOSED, // output and weights give the input
    PRODUCT_WEIGHTS,    // input and output give the weights' gradient
} ProductKind;

// The tensor that a direct or transposed product reads, and the one that it writes.
INLINE Shape product_from(const Geometry *geometry, ProductKind kind) {
    return kind == PRODUCT_DIRECT ? geometry->input : geometry->output;
}
INLINE Shape product_to(const Geometry *geometry, ProductKind kind) {
    return kind == PRODUCT_DIRECT ? geometry->output : geometry->input;
}

// Along one axis, the position of `from` that `tap` brings to position `to`; it may be outside.
INLINE int product_reach(WindowAxis axis, ProductKind kind, int to, int tap) {
    return kind == PRODUCT_DIRECT ? window_input(axis, to, tap) : window_output(axis, to, tap);
}

// The CPU engine packs several integers into each element, which is a 32-bit word.
typedef enum { COPY_INT32, COPY_INT16, COPY_PACKED } CopyFormat;

// Each sample cut into `count` runs of rows, which then stand for samples. Counts are in pixels: a
// band holds `pixels` of them, from `lead` before each multiple of `step`, or zeros past the edge.
typedef struct {
    int count, pixels, step, lead;
} Bands;

// The rest of a packed layout. A word holds neighbouring channels, or one channel of several bands.
typedef struct {
    int channels_per_word, bands_per_word;
    int block_channels;  // a multiple of the vector width
    bool unsigned_bytes; // each has 128 added
    Bands bands;
    size_t block_stride;
    size_t high_limb; // where a second copy starts, if the integers are split into limbs
} DataPacking;

// Where an integer copy of a tensor keeps each value. Strides count elements.
typedef struct {
    CopyFormat format;
    int padded_channels; // of a group; those past the real ones are zero
    size_t sample_stride, group_stride, pixel_stride;
    size_t channel_stride; // 1 unless the format is COPY_INT32
    size_t bytes;
    DataPacking packing;
} DataLayout;

// The element of sample 0 and pixel 0, in a layout that is not packed.
INLINE size_t data_channel_index(const DataLayout *layout, int group, int channel) {
    return group * layout->group_stride + channel * layout->channel_stride;
}

// A word holds neighbouring k. They come in blocks, and the m in panels.
typedef struct {
    int k_per_word;
    int panel_channels; // a multiple of the vector width
    size_t panel_stride, block_stride, high_limb;
} WeightPacking;

// The same for weights. In a group, k counts the channels that are summed and m those that are
// produced.
typedef struct {
    CopyFormat format;
    int padded_k, padded_m; // padded_k is even; the padding is zero
    size_t group_stride, m_stride, tap_stride;
    size_t bytes;
    WeightPacking packing;
} WeightLayout;

INLINE size_t weight_index(const WeightLayout *layout, int group, int m, int tap, int k) {
    return group * layout->group_stride + m * layout->m_stride + tap * layout->tap_stride + k;
}

// No range is below this, so that zero and subnormal tensors need no special case.
#define SMALLEST_RANGE 0x1p-100F

INLINE Vec usable_range(Vec range) { return vec_max(range, vec(SMALLEST_RANGE)); }

// What turns sums into results. In a direct or transposed product, `row_ranges` is by sample and
// group. In a weight gradient it is by input channel, and there is no bias.
typedef struct {
    const float *row_ranges;
    const float *column_ranges; // by the result's channel
    const float *bias;          // may be null
    float *result;
    // If set, a weight gradient stores its sums here, laid out as the result is, and no result.
    int64_t *exact_sums;
    float inverse_limit; // 1 / the largest integer
    Fault fault;
} Finish;

// The value of one integer step of an operand.
INLINE Vec finish_unit(const Finish *finish, Vec range) {
    return usable_range(range) * vec(finish->inverse_limit);
}

// For engines that have a weight gradient's sums as 64-bit integers. False if the result is wanted.
INLINE bool hand_over_sums(const Finish *finish, size_t index, const int64_t *sums, int lanes) {
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        if (finish->exact_sums && lane < lanes)
            finish->exact_sums[index + lane] = sums[lane];
    return finish->exact_sums != NULL;
}

INLINE Vec sums_to_vec(const int64_t *sums) {
    float rounded[LANES];
    for (int lane = 0; lane < LANES; lane++)
        rounded[lane] = (float)sums[lane];
    return vec_load(rounded, LANES);
}

// `sum` is the exact sum, rounded once. Without a bias, pass zero.
INLINE Vec finish_sum(Vec sum, Vec column_unit, Vec row_unit, Vec bias) {
    return vec_fma(sum * column_unit, row_unit, bias);
}
