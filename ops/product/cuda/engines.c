#include "ops/product/cuda/engines.h"

// Leaves room for the last tile to reach past the end.
enum { LONGEST_REACH = 1 << 27, MOST_INDICES = INT32_MAX - 4096 };

ProductSize product_size(const Product *product) {
    const Geometry *geometry = &product->geometry;
    bool for_weights = product->kind == PRODUCT_WEIGHTS;
    Shape to = for_weights ? geometry->output : product_to(geometry, product->kind);
    int64_t pixels = (int64_t)geometry->samples * shape_pixels(to);
    int64_t window = (int64_t)window_taps(geometry->window) * product->data[0].padded_channels;
    return (ProductSize){for_weights ? window : pixels, for_weights ? pixels : window,
                         to.channels / geometry->groups};
}

static bool reach_is_short(WindowAxis axis, int input, int output) {
    int64_t reach = (int64_t)(axis.size + STEP_TERMS * 8) * axis.dilation + axis.pad;
    return reach + input + (int64_t)output * axis.stride < LONGEST_REACH;
}

bool lay_out_in_chunks(Product *product, CopyFormat format, int multiple) {
    const Geometry *geometry = &product->geometry;
    if (product->kind == PRODUCT_WEIGHTS) {
        product->data[0] = channels_last_layout(geometry, geometry->input, format, multiple);
        product->data[1] = channels_last_layout(geometry, geometry->output, format, multiple);
    } else {
        product->data[0] =
            channels_last_layout(geometry, product_from(geometry, product->kind), format, multiple);
        product->weights = k_major_layout(product, format, multiple);
    }
    size_t bytes =
        max_size(product->weights.bytes, max_size(product->data[0].bytes, product->data[1].bytes));
    ProductSize size = product_size(product);
    const WindowAxis *axis = geometry->window.axis;
    return bytes / sizeof(int16_t[CHUNK_CHANNELS]) < MOST_INDICES && size.rows < MOST_INDICES &&
           size.terms < MOST_INDICES &&
           (int64_t)geometry->samples * geometry->groups < MOST_INDICES &&
           reach_is_short(axis[AXIS_Y], geometry->input.height, geometry->output.height) &&
           reach_is_short(axis[AXIS_X], geometry->input.width, geometry->output.width);
}
