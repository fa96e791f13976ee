#include "ops/product/engine.h"
#include "ops/product/plain_kernels.h"

static DataLayout channels_first_layout(const Geometry *geometry, Shape shape) {
    DataLayout layout = channels_last_layout(geometry, shape, COPY_INT32, 1);
    layout.pixel_stride = 1;
    layout.sample_stride = shape_pixels(shape);
    layout.channel_stride = layout.sample_stride * geometry->samples;
    layout.group_stride = layout.channel_stride * layout.padded_channels;
    return layout;
}

static bool accept(const Builder *builder, Product *product) {
    (void)builder;
    const Geometry *geometry = &product->geometry;
    if (product->kind == PRODUCT_WEIGHTS) {
        product->data[0] = channels_first_layout(geometry, geometry->input);
        product->data[1] = channels_first_layout(geometry, geometry->output);
    } else {
        product->data[0] =
            channels_last_layout(geometry, product_from(geometry, product->kind), COPY_INT32, 2);
        product->weights = k_major_layout(product, COPY_INT32, 2);
    }
    return true;
}

static void emit_plain(Builder *builder, const Product *product, const ProductBuffers *buffers) {
    const Geometry *geometry = &product->geometry;
    bool for_weights = product->kind == PRODUCT_WEIGHTS;
    Shape to = product_to(geometry, product->kind);
    Grid grid = for_weights ? grid_of(window_taps(geometry->window),
                                      geometry->input.channels / geometry->groups,
                                      geometry->output.channels)
                            : grid_of(geometry->samples, shape_pixels(to), to.channels);
    grid.group_channels = grid.channels / geometry->groups;
    EMIT(builder, *(for_weights ? &plain_weight_gradient : &plain_product), grid, PlainArguments,
         .kind = product->kind, .geometry = *geometry,
         .data = {reads(builder, buffers->data[0]), reads(builder, buffers->data[1])},
         .weights = reads(builder, buffers->weights),
         .data_layouts = {product->data[0], product->data[1]}, .weight_layout = product->weights,
         .finish = finish_of(builder, product->limit, buffers));
}

const Engine plain_engine = {"plain", accept, emit_plain};
