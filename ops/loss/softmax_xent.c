// Softmax cross-entropy, per sample or per pixel, against class indices or probabilities.
#include "ops/loss/loss.h"
#include "ops/loss/softmax_xent_kernels.h"
#include "ops/sums.h"
#include "runtime/text.h"

#include <string.h>

typedef struct {
    Loss loss;
    float smoothing;
    float *class_weights; // null if all are 1
} SoftmaxXent;

static float *read_class_weights(Layer *layer) {
    Settings *options = &layer->options;
    const Setting *setting = settings_find(options, "class_weights");
    if (!setting)
        return NULL;
    const Layer *logits = layer->inputs[0];
    int count = 0;
    const char **words = split_words(options->pool, setting->value, ", \t", &count);
    float *weights = POOL_NEW(options->pool, float, count);
    bool any = false;
    bool all_ones = true;
    for (int i = 0; i < count; i++) {
        if (!parse_float(words[i], &weights[i]) || weights[i] < 0 || weights[i] > 1e9F)
            settings_reject(options, "class_weights", "'%s' is not a number from 0 to 1e9",
                            words[i]);
        words[i] = pool_format(options->pool, "%s", float_text(weights[i]).text);
        any |= weights[i] > 0;
        all_ones &= weights[i] == 1;
    }
    if (count != logits->shape.channels)
        settings_reject(options, "class_weights",
                        "expected %d numbers joined by commas, one for each channel of '%s'",
                        logits->shape.channels, logits->name);
    if (!any)
        settings_reject(options, "class_weights", "every class has a weight of 0");
    if (all_ones)
        return NULL;
    settings_record(options, "class_weights", join_words(options->pool, words, count, ","));
    return weights;
}

static bool configure(Layer *layer, const OpContext *context) {
    SoftmaxXent *xent = layer->parameters;
    xent->smoothing = settings_float(&layer->options, "smoothing", 0, 0, 1);
    xent->class_weights = read_class_weights(layer);
    return configure_loss(layer, context, AGAINST_SOFTMAX);
}

static Ref store_class_weights(Builder *builder, const float *weights, int count) {
    Ref stored = weights ? new_floats(builder, count) : (Ref){0};
    for (int first = 0; weights && first < count; first += CONSTANTS_PER_LAUNCH) {
        int part = min_int(CONSTANTS_PER_LAUNCH, count - first);
        ConstantArguments arguments = {.to = writes(builder, skip_floats(stored, first))};
        memcpy(arguments.values, weights + first, part * sizeof(float));
        emit(builder, &store_constants, grid_of(1, 1, part), &arguments, sizeof arguments);
    }
    return stored;
}

static void launch(Builder *builder, Node *node, const Kernel *kernel, XentArguments arguments) {
    const SoftmaxXent *xent = node->layer->parameters;
    Shape shape = node->inputs[0]->shape;
    arguments.logits = reads(builder, node->inputs[0]->pieces->values.base.ref);
    arguments.labels = reads(builder, node->inputs[1]->pieces->values.base.ref);
    arguments.class_weights = reads(builder, *(Ref *)node->saved);
    arguments.classes = shape.channels;
    arguments.indexed = xent->loss.indexed;
    arguments.kept = 1 - xent->smoothing;
    arguments.spread = xent->smoothing / (float)shape.channels;
    arguments.weight = xent->loss.weight;
    arguments.fault = fault_here(builder);
    emit(builder, kernel, grid_of_columns(builder, shape), &arguments, sizeof arguments);
}

static void forward(Builder *builder, Node *node) {
    const SoftmaxXent *xent = node->layer->parameters;
    Shape shape = node->inputs[0]->shape;
    int pixels = shape_pixels(shape);
    value_store(builder, node->inputs[0]);
    Ref *class_weights = node->saved = POOL_NEW(builder->pool, Ref, 1);
    *class_weights = store_class_weights(builder, xent->class_weights, shape.channels);
    Ref terms = pixels == 1 ? node->loss_terms
                            : new_floats(builder, (size_t)builder->batch * pixels * LOSS_TERMS);
    launch(builder, node, &softmax_xent_forward, (XentArguments){.terms = writes(builder, terms)});
    if (pixels > 1)
        sum_rows(builder, stored_at(terms, LOSS_TERMS), builder->batch, pixels, LOSS_TERMS,
                 node->loss_terms);
}

static void backward(Builder *builder, Node *node) {
    Shape shape = node->inputs[0]->shape;
    Ref totals = loss_totals(builder, node);
    Ref gradient = new_tensor(builder, shape);
    launch(
        builder, node, &softmax_xent_backward,
        (XentArguments){.totals = reads(builder, totals), .gradient = writes(builder, gradient)});
    node->input_gradients[0] = stored_value(builder, shape, gradient);
    may_overwrite(builder, node->input_gradients[0], node->inputs[0]);
}

const Op softmax_xent_op = {.name = "softmax_xent",
                            .parameters_size = sizeof(SoftmaxXent),
                            .configure = configure,
                            .forward = forward,
                            .backward = backward,
                            LOSS_OP};
