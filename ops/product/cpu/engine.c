// Which products the CPU engine takes, and the layouts of their operands.
#include "ops/product/cpu/tables.h"

enum {
    CACHE_LINE = 64,
    // A panel of weights is read once for each tile, so it should stay in the second-level cache.
    LARGEST_PANEL_BYTES = 640 << 10,
};

// The functions are null in a build that lacks their target.
#define SIMD_KERNEL(name)                                                                          \
    __attribute__((weak)) KernelFunction name##_neon, name##_avx2, name##_avxvnni, name##_avx512;  \
    static const Kernel name = {#name,                                                             \
                                {NULL, name##_neon, name##_avx2, name##_avxvnni, name##_avx512}};

SIMD_KERNEL(window_product)
SIMD_KERNEL(weight_gradient)

static const TileLimits limits_by_target[TARGET_COUNT] = {
    [ON_NEON] = {4, 4}, [ON_AVX2] = {8, 2}, [ON_AVXVNNI] = {8, 2}, [ON_AVX512] = {16, 4}};

static int terms_without_carry(int limit) {
    return (int)((INT32_MAX - (1 << CARRY_SHIFT)) / (2 * (int64_t)limit * limit));
}

static Panels choose_panels(const Product *product, TileLimits limits) {
    const Geometry *geometry = &product->geometry;
    bool for_weights = product->kind == PRODUCT_WEIGHTS;
    Shape result = for_weights ? geometry->output : product_to(geometry, product->kind);
    Panels panels = {.groups = geometry->groups,
                     .group_channels = result.channels / geometry->groups};
    int vectors = divide_up(panels.group_channels, limits.lanes);
    int widest = limits.most_vectors;
    size_t depth = (size_t)window_taps(geometry->window) *
                   (product_from(geometry, product->kind).channels / geometry->groups);
    if (!for_weights && depth * widest * limits.lanes * sizeof(int16_t) > LARGEST_PANEL_BYTES)
        widest = 2;
    panels.vectors = divide_up(vectors, divide_up(vectors, widest));
    panels.panels = divide_up(vectors, panels.vectors);
    return panels;
}

// Block by block, each holding the whole batch. An odd number of spare cache lines keeps blocks out
// of one another's cache sets, and lets the last run read past its end.
static DataLayout blocked_layout(const Geometry *geometry, Shape shape, CopyFormat format,
                                 int block, int lanes) {
    size_t element_bytes = format == COPY_INT16 ? 2 : 4;
    int channels = shape.channels / geometry->groups;
    DataLayout layout = {.format = format,
                         .padded_channels = round_up(channels, lanes),
                         .block_channels = block,
                         .pixel_stride = block,
                         .channel_stride = 1};
    layout.sample_stride = layout.pixel_stride * shape_pixels(shape);
    size_t units = divide_up(geometry->samples, format == COPY_SAMPLE_PAIRS ? 2 : 1);
    size_t lines = (units * layout.sample_stride * element_bytes / CACHE_LINE + 3) | 1;
    layout.block_stride = lines * CACHE_LINE / element_bytes;
    layout.group_stride = layout.block_stride * divide_up(channels, block);
    layout.bytes = layout.group_stride * geometry->groups * element_bytes;
    return layout;
}

// In the order that the terms read them: panel, block of summed channels, tap, pair, channel.
static WeightLayout panel_layout(const Product *product, Panels panels, int lanes) {
    const Geometry *geometry = &product->geometry;
    WeightLayout layout = {
        .format = COPY_INT16, .panel_channels = panels.vectors * lanes, .m_stride = 2};
    layout.padded_k =
        round_up(product_from(geometry, product->kind).channels / geometry->groups, 2);
    layout.padded_m = layout.panel_channels * panels.panels;
    layout.pair_stride = layout.m_stride * layout.panel_channels;
    layout.tap_stride = layout.pair_stride * (min_int(layout.padded_k, WEIGHT_BLOCK) / 2);
    layout.block_stride = layout.tap_stride * window_taps(geometry->window);
    layout.panel_stride = layout.block_stride * divide_up(layout.padded_k, WEIGHT_BLOCK);
    layout.group_stride = layout.panel_stride * panels.panels;
    layout.bytes = layout.group_stride * geometry->groups * sizeof(int16_t);
    return layout;
}

static bool fits_word_offsets(size_t bytes) { return bytes / sizeof(int32_t) < INT32_MAX / 2; }

static void add_high_limb(size_t *bytes, size_t *offset) {
    *offset = *bytes;
    *bytes *= 2;
}

static bool accept_whole(Product *product, TileLimits limits, double limit) {
    const Geometry *geometry = &product->geometry;
    Panels panels = choose_panels(product, limits);
    if (product->kind == PRODUCT_WEIGHTS) {
        product->data[0] =
            blocked_layout(geometry, geometry->input, COPY_SAMPLE_PAIRS, DATA_BLOCK, limits.lanes);
        product->data[1] = blocked_layout(geometry, geometry->output, COPY_SAMPLE_PAIRS,
                                          panels.vectors * limits.lanes, limits.lanes);
        // The high part of a sum has 31 bits.
        double largest_sum =
            (double)geometry->samples * shape_pixels(geometry->output) * limit * limit;
        return fits_word_offsets(product->data[0].bytes) &&
               fits_word_offsets(product->data[1].bytes) && largest_sum < 0x1p54;
    }
    product->data[0] = blocked_layout(geometry, product_from(geometry, product->kind), COPY_INT16,
                                      DATA_BLOCK, limits.lanes);
    product->weights = panel_layout(product, panels, limits.lanes);
    // Here it must also convert to float exactly.
    double largest_sum =
        (double)window_taps(geometry->window) * product->weights.padded_k * limit * limit;
    return fits_word_offsets(product->data[0].bytes) && fits_word_offsets(product->weights.bytes) &&
           largest_sum < 0x1p47 && window_tables_fit(product);
}

static bool accept(const Builder *builder, Product *product) {
    TileLimits limits = limits_by_target[builder->device->target];
    bool split = terms_without_carry(product->limit) < TERMS_PER_CARRY;
    if (!limits.lanes || !accept_whole(product, limits, split ? 1 << LIMB_SHIFT : product->limit))
        return false;
    if (split)
        add_high_limb(&product->data[0].bytes, &product->data[0].high_limb_offset);
    if (split && product->kind == PRODUCT_WEIGHTS)
        add_high_limb(&product->data[1].bytes, &product->data[1].high_limb_offset);
    else if (split)
        add_high_limb(&product->weights.bytes, &product->weights.high_limb_offset);
    return true;
}

static HighLimbs high_limbs(const Product *product) {
    size_t vector = product->kind == PRODUCT_WEIGHTS ? product->data[1].high_limb_offset
                                                     : product->weights.high_limb_offset;
    return (HighLimbs){product->data[0].high_limb_offset / sizeof(int32_t),
                       vector / sizeof(int32_t)};
}

static void emit_window_product(Builder *builder, const Product *product,
                                const ProductBuffers *buffers, TileLimits limits) {
    WindowArguments args = {.data = reads(builder, buffers->data[0]),
                            .weights = reads(builder, buffers->weights),
                            .panels = choose_panels(product, limits),
                            .limbs = high_limbs(product),
                            .terms_without_carry = terms_without_carry(product->limit),
                            .finish = finish_of(builder, product, buffers)};
    if (builder->placed)
        plan_window_product(builder->pool, product, limits, &args);
    emit(builder, &window_product, (Grid){0}, &args, sizeof args);
}

static void emit_weight_gradient(Builder *builder, const Product *product,
                                 const ProductBuffers *buffers, TileLimits limits) {
    GradientArguments args = {.input = reads(builder, buffers->data[0]),
                              .output = reads(builder, buffers->data[1]),
                              .panels = choose_panels(product, limits),
                              .limbs = high_limbs(product),
                              .finish = finish_of(builder, product, buffers)};
    plan_weight_gradient(builder->pool, product, limits, &args);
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
