// Which products the CPU engine takes, and the layouts of their operands.
#include "ops/product/cpu/tables.h"

enum {
    CACHE_LINE = 64,
    // Past this, the weight gradient's tables take gigabytes.
    MOST_TABLED_TAPS = 1 << 16,
    // A panel of weights is read once for each tile, so it should stay in the second-level cache.
    LARGEST_PANEL_BYTES = 640 << 10,
};

// The functions are null in a build that lacks their target.
#define SIMD_KERNEL(name)                                                                          \
    __attribute__((weak)) KernelFunction name##_neon, name##_avx2, name##_avxvnni, name##_avx512;  \
    const Kernel name = {#name, {NULL, name##_neon, name##_avx2, name##_avxvnni, name##_avx512}};

SIMD_KERNEL(pack_data)
SIMD_KERNEL(pack_weights)
SIMD_KERNEL(window_product)
SIMD_KERNEL(weight_gradient)

static const TileLimits limits_by_target[TARGET_COUNT] = {[ON_NEON] = {4, 4, false},
                                                          [ON_AVX2] = {8, 2, false},
                                                          [ON_AVXVNNI] = {8, 2, true},
                                                          [ON_AVX512] = {16, 4, true}};

static int terms_without_carry(int limit, int per_word) {
    return (int)((INT32_MAX - (1 << CARRY_SHIFT)) / ((int64_t)per_word * limit * limit));
}

static int summed_channels(const Product *product) {
    return product_from(&product->geometry, product->kind).channels / product->geometry.groups;
}

// Sums of bytes do not carry. A weight gradient's need not, as they go block by block.
static int choose_per_word(const Product *product, TileLimits limits) {
    int64_t terms =
        (int64_t)window_taps(product->geometry.window) * divide_up(summed_channels(product), QUAD);
    bool fits =
        product->kind == PRODUCT_WEIGHTS || terms <= terms_without_carry(product->limit, QUAD);
    return limits.multiplies_bytes && product->limit <= INT8_MAX && fits ? QUAD : PAIR;
}

static Panels choose_panels(const Product *product, TileLimits limits) {
    const Geometry *geometry = &product->geometry;
    bool for_weights = product->kind == PRODUCT_WEIGHTS;
    Shape result = for_weights ? geometry->output : product_to(geometry, product->kind);
    Panels panels = {.groups = geometry->groups,
                     .group_channels = result.channels / geometry->groups};
    int vectors = divide_up(panels.group_channels, limits.lanes);
    int widest = limits.most_vectors;
    size_t words = (size_t)window_taps(geometry->window) *
                   divide_up(summed_channels(product), choose_per_word(product, limits));
    if (!for_weights && words * widest * limits.lanes * sizeof(int32_t) > LARGEST_PANEL_BYTES)
        widest = 2;
    panels.vectors = divide_up(vectors, divide_up(vectors, widest));
    panels.panels = divide_up(vectors, panels.vectors);
    return panels;
}

// Block by block, each holding the whole batch. An odd number of spare cache lines keeps blocks out
// of one another's cache sets, and lets the last run read past its end.
static DataLayout blocked_layout(const Geometry *geometry, Shape shape, DataPacking packing,
                                 int lanes) {
    enum { LINE_WORDS = CACHE_LINE / sizeof(int32_t) };
    int channels = shape.channels / geometry->groups;
    DataLayout layout = {.format = COPY_PACKED,
                         .padded_channels = round_up(channels, lanes),
                         .pixel_stride = packing.block_channels / packing.channels_per_word};
    layout.sample_stride = layout.pixel_stride * packing.bands.pixels;
    size_t units = divide_up(geometry->samples * packing.bands.count, packing.bands_per_word);
    packing.block_stride = ((units * layout.sample_stride / LINE_WORDS + 3) | 1) * LINE_WORDS;
    layout.group_stride = packing.block_stride * divide_up(channels, packing.block_channels);
    layout.bytes = layout.group_stride * geometry->groups * sizeof(int32_t);
    layout.packing = packing;
    return layout;
}

// In the order that the terms read them: panel, block of summed channels, tap, word, channel.
static WeightLayout panel_layout(const Product *product, Panels panels, int lanes, int per_word) {
    const Geometry *geometry = &product->geometry;
    WeightPacking packing = {.k_per_word = per_word, .panel_channels = panels.vectors * lanes};
    WeightLayout layout = {.format = COPY_PACKED,
                           .padded_k = round_up(summed_channels(product), per_word),
                           .padded_m = packing.panel_channels * panels.panels};
    layout.tap_stride =
        (size_t)packing.panel_channels * (min_int(layout.padded_k, DATA_BLOCK) / per_word);
    packing.block_stride = layout.tap_stride * window_taps(geometry->window);
    packing.panel_stride = packing.block_stride * divide_up(layout.padded_k, DATA_BLOCK);
    layout.group_stride = packing.panel_stride * panels.panels;
    layout.bytes = layout.group_stride * geometry->groups * sizeof(int32_t);
    layout.packing = packing;
    return layout;
}

static bool fits_word_offsets(size_t bytes) { return bytes / sizeof(int32_t) < INT32_MAX / 2; }

// The tables measure terms from where a window would lie without its padding, which can be far
// outside the operand.
static bool anchors_fit(const Geometry *geometry, ProductKind kind, size_t pixel_words) {
    Shape to = product_to(geometry, kind);
    size_t last[2];
    for (int axis = AXIS_Y; axis <= AXIS_X; axis++) {
        size_t position = axis_length(to, axis) - 1;
        size_t stride = geometry->window.axis[axis].stride;
        last[axis] = kind == PRODUCT_DIRECT ? position * stride : position / stride;
    }
    size_t pixel = last[AXIS_Y] * product_from(geometry, kind).width + last[AXIS_X];
    return pixel < INT32_MAX / 2 / pixel_words;
}

static Bands whole_samples(Shape shape) {
    return (Bands){1, shape_pixels(shape), shape_pixels(shape), 0};
}

static bool accept_weight_gradient(Product *product, TileLimits limits, double limit) {
    const Geometry *geometry = &product->geometry;
    if (window_taps(geometry->window) > MOST_TABLED_TAPS ||
        !anchors_fit(geometry, PRODUCT_DIRECT, DATA_BLOCK))
        return false;
    int per_word = choose_per_word(product, limits);
    DataPacking input = {.channels_per_word = 1, .bands_per_word = per_word};
    DataPacking output = input;
    input.block_channels = DATA_BLOCK;
    input.unsigned_bytes = per_word == QUAD;
    input.bands = whole_samples(geometry->input);
    output.block_channels = choose_panels(product, limits).vectors * limits.lanes;
    output.bands = whole_samples(geometry->output);
    int bands = choose_bands(geometry, per_word);
    if (bands > 1) {
        Geometry banded = banded_geometry(geometry, bands);
        WindowAxis down = geometry->window.axis[AXIS_Y];
        int width = geometry->input.width;
        input.bands = (Bands){bands, shape_pixels(banded.input),
                              banded.output.height * down.stride * width, down.pad * width};
        output.bands = whole_samples(banded.output);
        output.bands.count = bands;
    }
    product->data[0] = blocked_layout(geometry, geometry->input, input, limits.lanes);
    product->data[1] = blocked_layout(geometry, geometry->output, output, limits.lanes);
    // The high part of a sum has 31 bits.
    double largest_sum = (double)geometry->samples * shape_pixels(geometry->output) * limit * limit;
    return fits_word_offsets(product->data[0].bytes) && fits_word_offsets(product->data[1].bytes) &&
           largest_sum < 0x1p54;
}

static bool accept_window_product(Product *product, TileLimits limits, double limit) {
    const Geometry *geometry = &product->geometry;
    Shape from = product_from(geometry, product->kind);
    int per_word = choose_per_word(product, limits);
    DataPacking packing = {.channels_per_word = per_word,
                           .bands_per_word = 1,
                           .block_channels = DATA_BLOCK,
                           .unsigned_bytes = per_word == QUAD,
                           .bands = whole_samples(from)};
    product->data[0] = blocked_layout(geometry, from, packing, limits.lanes);
    product->weights =
        panel_layout(product, choose_panels(product, limits), limits.lanes, per_word);
    // The high part of a sum must convert to float exactly.
    double largest_sum =
        (double)window_taps(geometry->window) * product->weights.padded_k * limit * limit;
    return fits_word_offsets(product->data[0].bytes) && fits_word_offsets(product->weights.bytes) &&
           anchors_fit(geometry, product->kind, product->data[0].pixel_stride) &&
           largest_sum < 0x1p47 && window_tables_fit(product);
}

static void add_high_limb(size_t *bytes, size_t *high_limb) {
    *high_limb = *bytes / sizeof(int32_t);
    *bytes *= 2;
}

static bool accept(const Builder *builder, Product *product) {
    TileLimits limits = limits_by_target[builder->device->target];
    bool for_weights = product->kind == PRODUCT_WEIGHTS;
    bool split = terms_without_carry(product->limit, PAIR) < TERMS_PER_CARRY;
    if (!limits.lanes || !(for_weights ? accept_weight_gradient : accept_window_product)(
                             product, limits, split ? 1 << LIMB_SHIFT : product->limit))
        return false;
    if (split)
        add_high_limb(&product->data[0].bytes, &product->data[0].packing.high_limb);
    if (split && for_weights)
        add_high_limb(&product->data[1].bytes, &product->data[1].packing.high_limb);
    else if (split)
        add_high_limb(&product->weights.bytes, &product->weights.packing.high_limb);
    return true;
}

static HighLimbs high_limbs(const Product *product) {
    return (HighLimbs){product->data[0].packing.high_limb,
                       product->kind == PRODUCT_WEIGHTS ? product->data[1].packing.high_limb
                                                        : product->weights.packing.high_limb};
}

static void emit_window_product(Builder *builder, const Product *product,
                                const ProductBuffers *buffers, TileLimits limits) {
    WindowArguments args = {.data = reads(builder, buffers->data[0]),
                            .weights = reads(builder, buffers->weights),
                            .panels = choose_panels(product, limits),
                            .limbs = high_limbs(product),
                            .terms_without_carry =
                                terms_without_carry(product->limit, per_word(&product->data[0])),
                            .finish = finish_of(builder, product->limit, buffers)};
    if (builder->placed)
        plan_window_product(builder->pool, product, limits, &args);
    else
        builder->table_bytes += window_tile_bytes(product, limits, args.panels);
    emit(builder, &window_product, (Grid){0}, &args, sizeof args);
}

static void emit_weight_gradient(Builder *builder, const Product *product,
                                 const ProductBuffers *buffers, TileLimits limits) {
    GradientArguments args = {.input = reads(builder, buffers->data[0]),
                              .output = reads(builder, buffers->data[1]),
                              .panels = choose_panels(product, limits),
                              .limbs = high_limbs(product),
                              .finish = finish_of(builder, product->limit, buffers)};
    plan_weight_gradient(builder->pool, product, limits, builder->placed, &args);
    if (args.splits > 1) {
        size_t tiles = (size_t)gradient_jobs(&args) * args.splits * args.tiles_per_job;
        size_t tile_words = (size_t)2 * TILE_RUNS * limits.most_vectors * limits.lanes;
        args.partial_sums =
            writes(builder, new_floats(builder, tiles * sum_sets(args.limbs) * tile_words));
    }
    emit(builder, &weight_gradient, (Grid){0}, &args, sizeof args);
}

static void emit_cpu(Builder *builder, const Product *product, const ProductBuffers *buffers) {
    (product->kind == PRODUCT_WEIGHTS ? emit_weight_gradient : emit_window_product)(
        builder, product, buffers, limits_by_target[builder->device->target]);
}

const Engine cpu_engine = {"cpu", accept, emit_cpu};
