// Flatten orders features channel by channel, as PyTorch does, so dense weights carry over.
#include "ops/op.h"
#include "ops/reshape/flatten_kernels.h"

static bool configure(Layer *layer, const OpContext *context) {
    (void)context;
    layer->shape = (Shape){0, 1, 1, (int)shape_size(layer->inputs[0]->shape)};
    return true;
}

// With one channel or one pixel the two orders agree, and the stored tensor needs only a new shape.
static Value *reshaped(Builder *builder, Value *value, Shape image, Shape shape) {
    if (image.channels > 1 && shape_pixels(image) > 1)
        return NULL;
    View stored = value_store(builder, value);
    return stored.stride == value->shape.channels ? stored_value(builder, shape, stored.ref) : NULL;
}

static void forward(Builder *builder, Node *node) {
    Shape image = node->inputs[0]->shape;
    node->output = reshaped(builder, node->inputs[0], image, node->layer->shape);
    if (node->output)
        return;
    Ref features = new_tensor(builder, image);
    EMIT(builder, flatten_forward, grid_over(builder, image), FlattenArguments,
         .image = source_of(builder, node->inputs[0]), .features = writes(builder, features),
         .pixels = shape_pixels(image), .channels = image.channels, .fault = fault_here(builder));
    node->output = stored_value(builder, node->layer->shape, features);
}

static void backward(Builder *builder, Node *node) {
    Shape image = node->inputs[0]->shape;
    node->input_gradients[0] = reshaped(builder, node->output_gradient, image, image);
    if (node->input_gradients[0])
        return;
    View features = value_store(builder, node->output_gradient);
    Value *gradient = new_value(builder, image);
    EMIT(builder, flatten_backward, grid_over(builder, gradient->shape), UnflattenArguments,
         .features = rows_of(builder, features), .image = sink_of(builder, gradient),
         .pixels = shape_pixels(gradient->shape));
    node->input_gradients[0] = gradient;
}

const Op flatten_op = {.name = "flatten",
                       .fewest_inputs = 1,
                       .most_inputs = 1,
                       .configure = configure,
                       .forward = forward,
                       .backward = backward};
