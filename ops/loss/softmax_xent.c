// Softmax cross-entropy, per sample or per pixel: the mean over the labels that are not ignored.
// A batch with none has loss 0 and no gradient.
#include "ops/loss/softmax_xent_kernels.h"
#include "ops/op.h"
#include "ops/sums.h"

typedef struct {
    float weight;
} SoftmaxXent;

static bool configure(Layer *layer, const OpContext *context) {
    SoftmaxXent *xent = layer->parameters;
    xent->weight = settings_float(&layer->options, "weight", 1, 0, 1e9F);
    const Layer *logits = layer->inputs[0];
    const Layer *labels = layer->inputs[1];
    if (labels->op || labels->index == 0)
        return fail_layer(layer, context, "softmax_xent's second input must be 'label'");
    if (!shape_same_pixels(logits->shape, labels->shape) || labels->shape.channels != 1)
        return fail_layer(layer, context,
                          "softmax_xent needs one label for each row of logits, but %s and %s%s",
                          describe_layer(logits, context), describe_layer(labels, context),
                          labels->shape.axes ? "" : "; flatten and dense give one row per sample");
    if (logits->shape.channels < context->classes)
        return fail_layer(layer, context,
                          "label out of range: the data has %d classes, but '%s' has only %d "
                          "channel%s; give it one for each class",
                          context->classes, logits->name, logits->shape.channels,
                          logits->shape.channels == 1 ? "" : "s");
    return true;
}

static void launch(Builder *builder, Node *node, const Kernel *kernel, XentArguments arguments) {
    Shape shape = node->inputs[0]->shape;
    arguments.logits = rows_of(builder, node->inputs[0]->pieces->values.base);
    arguments.labels = reads(builder, node->inputs[1]->pieces->values.base.ref);
    arguments.classes = shape.channels;
    arguments.weight = ((const SoftmaxXent *)node->layer->parameters)->weight;
    arguments.fault = fault_here(builder);
    emit(builder, kernel, grid_of(1, 1, builder->batch * shape_pixels(shape)), &arguments,
         sizeof arguments);
}

static void forward(Builder *builder, Node *node) {
    int pixels = shape_pixels(node->inputs[0]->shape);
    value_store(builder, node->inputs[0]);
    Ref terms = pixels == 1 ? node->loss_terms
                            : new_floats(builder, (size_t)builder->batch * pixels * XENT_TERMS);
    launch(builder, node, &softmax_xent_forward, (XentArguments){.terms = writes(builder, terms)});
    if (pixels > 1)
        sum_rows(builder, stored_at(terms, XENT_TERMS), builder->batch, pixels, XENT_TERMS,
                 node->loss_terms);
}

static void backward(Builder *builder, Node *node) {
    Shape shape = node->inputs[0]->shape;
    Ref totals = new_floats(builder, XENT_TERMS);
    sum_rows(builder, stored_at(node->loss_terms, XENT_TERMS), 1, builder->batch, XENT_TERMS,
             totals);
    Ref gradient = new_tensor(builder, shape);
    launch(
        builder, node, &softmax_xent_backward,
        (XentArguments){.totals = reads(builder, totals), .gradient = writes(builder, gradient)});
    node->input_gradients[0] = stored_value(builder, shape, gradient);
}

static double loss_value(const Layer *layer, const double *sums) {
    double weight = ((const SoftmaxXent *)layer->parameters)->weight;
    return sums[XENT_COUNT] > 0 ? weight * (sums[XENT_LOSS] / sums[XENT_COUNT]) : 0;
}

const Op softmax_xent_op = {.name = "softmax_xent",
                            .fewest_inputs = 2,
                            .most_inputs = 2,
                            .parameters_size = sizeof(SoftmaxXent),
                            .configure = configure,
                            .forward = forward,
                            .backward = backward,
                            .loss_terms = XENT_TERMS,
                            .loss_value = loss_value};
