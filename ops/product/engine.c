#include "ops/product/engine.h"

static size_t element_bytes(CopyFormat format) { return format == COPY_INT16 ? 2 : 4; }

Finish finish_of(Builder *builder, int limit, const ProductBuffers *buffers) {
    return (Finish){.row_ranges = reads(builder, buffers->row_ranges),
                    .column_ranges = reads(builder, buffers->column_ranges),
                    .bias = reads(builder, buffers->bias),
                    .result = writes(builder, buffers->result),
                    .exact_sums = writes(builder, buffers->exact_sums),
                    .inverse_limit = 1 / (float)limit,
                    .fault = fault_here(builder)};
}

DataLayout channels_last_layout(const Geometry *geometry, Shape shape, CopyFormat format,
                                int multiple) {
    DataLayout layout = {.format = format, .channel_stride = 1};
    layout.padded_channels = round_up(shape.channels / geometry->groups, multiple);
    layout.group_stride = layout.padded_channels;
    layout.pixel_stride = layout.group_stride * geometry->groups;
    layout.sample_stride = layout.pixel_stride * shape_pixels(shape);
    layout.bytes = layout.sample_stride * geometry->samples * element_bytes(format);
    return layout;
}

WeightLayout k_major_layout(const Product *product, CopyFormat format, int multiple) {
    const Geometry *geometry = &product->geometry;
    WeightLayout layout = {.format = format};
    layout.padded_k =
        round_up(product_from(geometry, product->kind).channels / geometry->groups, multiple);
    layout.padded_m = product_to(geometry, product->kind).channels / geometry->groups;
    layout.tap_stride = layout.padded_k;
    layout.m_stride = layout.tap_stride * window_taps(geometry->window);
    layout.group_stride = layout.m_stride * layout.padded_m;
    layout.bytes = layout.group_stride * geometry->groups * element_bytes(format);
    return layout;
}
