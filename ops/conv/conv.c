// conv, deconv and dense: three ways to declare the products of ops/product/product.h.
#include "ops/product/depthwise/depthwise.h"
#include "ops/sums.h"
#include "ops/window_options.h"

#include <inttypes.h>
#include <math.h>

enum { WEIGHT, BIAS };

typedef struct {
    Geometry geometry; // but for the samples
    ProductKind forward;
} Convolution;

// PyTorch's shape is output x input of a group x taps, where deconv swaps what the words mean.
static void declare_tensors(Layer *layer, const OpContext *context, const Geometry *geometry) {
    int axes = layer->shape.axes;
    int outputs = geometry->output.channels;
    int group_inputs = geometry->input.channels / geometry->groups;
    const WindowAxis *axis = geometry->window.axis;
    int extents[] = {outputs, group_inputs, axis[axes == 2 ? AXIS_Y : AXIS_X].size,
                     axis[AXIS_X].size};
    Tensor *weight = add_tensor(layer, context, "weight", 2 + axes, extents);
    weight->strides[0] = 1;
    weight->strides[1] = outputs;
    weight->strides[3] = (size_t)outputs * group_inputs;
    weight->strides[2] = weight->strides[3] * (axes == 2 ? axis[AXIS_X].size : 1);
    weight->bound = 1 / sqrtf((float)group_inputs * (float)window_taps(geometry->window));
    if (settings_flag(&layer->options, "bias", true))
        add_tensor(layer, context, "bias", 1, &layer->shape.channels)->bound = weight->bound;
}

static bool configure_products(Layer *layer, const OpContext *context, const char *width_key,
                               ProductKind forward) {
    Convolution *convolution = layer->parameters;
    Geometry *geometry = &convolution->geometry;
    Shape input = layer->inputs[0]->shape;
    settings_require(&layer->options, width_key);
    layer->shape.channels =
        max_int(1, (int)settings_integer(&layer->options, width_key, 0, 1, MOST_CHANNELS));
    convolution->forward = forward;
    geometry->input = forward == PRODUCT_DIRECT ? input : layer->shape;
    geometry->output = forward == PRODUCT_DIRECT ? layer->shape : input;
    declare_tensors(layer, context, geometry);
    if (input.channels % geometry->groups || layer->shape.channels % geometry->groups)
        return fail_layer(layer, context,
                          "groups=%d must divide both the %d input channels and the %d filters",
                          geometry->groups, input.channels, layer->shape.channels);

    int64_t over_pixels =
        (int64_t)context->batch * geometry->output.height * geometry->output.width;
    int64_t over_channels = (int64_t)window_taps(geometry->window) *
                            (max_int(input.channels, layer->shape.channels) / geometry->groups);
    int64_t most = most_terms(context->bits);
    if ((context->training && over_pixels > most) || over_channels > most)
        return fail_layer(layer, context,
                          "with bits = %d a sum may have at most %" PRId64
                          " terms; use fewer bits, or a smaller batch or layer",
                          context->bits, most);
    return true;
}

static bool configure_windowed(Layer *layer, const OpContext *context, WindowKind kind) {
    Geometry *geometry = &((Convolution *)layer->parameters)->geometry;
    geometry->groups = (int)settings_integer(&layer->options, "groups", 1, 1, MOST_CHANNELS);
    // The options are all read, even after an error, so that none is reported as unknown.
    bool fits = configure_window(layer, context, kind, &geometry->window);
    return configure_products(layer, context, "filters",
                              kind == WINDOW_CONV ? PRODUCT_DIRECT : PRODUCT_TRANSPOSED) &&
           fits;
}

static bool configure_conv(Layer *layer, const OpContext *context) {
    return configure_windowed(layer, context, WINDOW_CONV);
}

static bool configure_deconv(Layer *layer, const OpContext *context) {
    return configure_windowed(layer, context, WINDOW_DECONV);
}

static bool configure_dense(Layer *layer, const OpContext *context) {
    const WindowAxis single = {.size = 1, .stride = 1, .dilation = 1};
    Geometry *geometry = &((Convolution *)layer->parameters)->geometry;
    *geometry = (Geometry){.groups = 1, .window = {{single, single}}};
    layer->shape = (Shape){0, 1, 1, 0};
    if (!configure_products(layer, context, "units", PRODUCT_DIRECT))
        return false;
    if (layer->inputs[0]->shape.axes > 0)
        return fail_layer(layer, context, "dense needs features, but %s; put flatten before it",
                          describe_layer(layer->inputs[0], context));
    return true;
}

static void forward(Builder *builder, Node *node) {
    const Convolution *convolution = node->layer->parameters;
    Products *products = node->saved = POOL_NEW(builder->pool, Products, 1);
    *products = (Products){
        .geometry = convolution->geometry,
        .forward = convolution->forward,
        .weights = node->tensors[WEIGHT],
        .bias = node->tensors[BIAS],
        .weight_gradient = node->tensor_gradients[WEIGHT],
        .input_needs_gradient = builder->training && node->layer->inputs[0]->needs_gradient,
    };
    products->geometry.samples = builder->batch;
    bool depthwise = suits_depthwise(builder, &products->geometry);
    node->output =
        (depthwise ? depthwise_forward : products_forward)(builder, products, node->inputs[0]);
}

static void backward(Builder *builder, Node *node) {
    if (node->tensor_gradients[BIAS].buffer)
        sum_value(builder, node->output_gradient, node->tensor_gradients[BIAS]);
    const Products *products = node->saved;
    bool depthwise = suits_depthwise(builder, &products->geometry);
    node->input_gradients[0] = (depthwise ? depthwise_backward : products_backward)(
        builder, products, node->inputs[0], node->output_gradient);
}

#define PRODUCT_OP                                                                                 \
    .fewest_inputs = 1, .most_inputs = 1, .parameters_size = sizeof(Convolution),                  \
    .takes_pieces = true, .remakeable = true, .forward = forward, .backward = backward

const Op conv_op = {.name = "conv", .configure = configure_conv, PRODUCT_OP};
const Op deconv_op = {.name = "deconv", .configure = configure_deconv, PRODUCT_OP};
const Op dense_op = {.name = "dense", .configure = configure_dense, PRODUCT_OP};
