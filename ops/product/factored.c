#include "ops/product/engine.h"

enum {
    MOST_SAMPLES = 8,
    // A smaller gradient stays in the cache, and is not worth an update of its own.
    FEWEST_WEIGHTS = 1 << 15,
    MOST_WEIGHTS = 1 << 30,
};

static bool accept(const Builder *builder, Product *product) {
    const Geometry *geometry = &product->geometry;
    int64_t weights = (int64_t)geometry->input.channels * geometry->output.channels;
    if (!builder->takes_factors || builder->device->target == ON_PORTABLE ||
        product->kind != PRODUCT_WEIGHTS || geometry->input.axes > 0 ||
        geometry->samples > MOST_SAMPLES || weights < FEWEST_WEIGHTS || weights > MOST_WEIGHTS ||
        (int64_t)geometry->samples * product->limit * product->limit > INT32_MAX)
        return false;
    product->data[0] = channels_last_layout(geometry, geometry->input, COPY_INT32, 1);
    product->data[1] = channels_last_layout(geometry, geometry->output, COPY_INT32, 1);
    return true;
}

static void hand_over(Builder *builder, const Product *product, const ProductBuffers *buffers) {
    FactoredGradient factored = {*product, *buffers};
    builder->factored = pool_copy(builder->pool, &factored, sizeof factored);
}

const Engine factored_engine = {"factored", accept, hand_over};

GradientFactors factors_of(Builder *builder, const FactoredGradient *factored) {
    if (!factored)
        return (GradientFactors){0};
    const Geometry *geometry = &factored->product.geometry;
    ProductBuffers buffers = factored->buffers;
    buffers.result = (Ref){0};
    return (GradientFactors){.input = reads(builder, buffers.data[0]),
                             .output = reads(builder, buffers.data[1]),
                             .samples = geometry->samples,
                             .inputs = geometry->input.channels,
                             .outputs = geometry->output.channels,
                             .finish = finish_of(builder, factored->product.limit, &buffers)};
}
