#include "ops/loss/loss.h"

#include "ops/exchanges.h"
#include "ops/loss/pointwise_kernels.h"
#include "ops/sums.h"

#include <string.h>

static bool gives_probabilities(const Layer *layer) {
    return layer->op &&
           (strcmp(layer->op->name, "softmax") == 0 || strcmp(layer->op->name, "sigmoid") == 0);
}

static bool check_classes(const Layer *layer, const OpContext *context, LabelUse use) {
    const Layer *outputs = layer->inputs[0];
    int channels = outputs->shape.channels;
    if (context->classes <= (channels == 1 && use != AGAINST_SOFTMAX ? 2 : channels))
        return true;
    return fail_layer(
        layer, context,
        "label out of range: the data has %d classes, but '%s' has only %d "
        "channel%s; give it one for each class, or set ignore in [data] if a label means void",
        context->classes, outputs->name, channels, channels == 1 ? "" : "s");
}

bool configure_loss(Layer *layer, const OpContext *context, LabelUse use) {
    Loss *loss = layer->parameters;
    loss->weight = settings_float(&layer->options, "weight", 1, 0, 1e9F);
    const Layer *outputs = layer->inputs[0];
    const Layer *labels = layer->inputs[1];
    bool from_data = !labels->op && labels->index > 0;
    if (!from_data && use != AGAINST_NUMBERS)
        return fail_layer(layer, context, "%s's second input must be 'label'", layer->op->name);
    if (use != AGAINST_NUMBERS && gives_probabilities(outputs))
        return fail_layer(layer, context,
                          "%s takes logits, but '%s' holds probabilities; remove the %s on line %d",
                          layer->op->name, outputs->name, outputs->op->name, outputs->place.line);
    loss->indexed = from_data && context->classes > 0 && labels->shape.channels == 1;
    if (!shape_same_pixels(outputs->shape, labels->shape))
        return fail_layer(layer, context, "%s needs one label for each row of %s, but %s and %s%s",
                          layer->op->name, use == AGAINST_NUMBERS ? "outputs" : "logits",
                          describe_layer(outputs, context), describe_layer(labels, context),
                          labels->shape.axes ? "" : "; flatten and dense give one row per sample");
    if (!loss->indexed && outputs->shape.channels != labels->shape.channels)
        return fail_layer(layer, context, "%s needs equal shapes, but %s and %s", layer->op->name,
                          describe_layer(outputs, context), describe_layer(labels, context));
    return !loss->indexed || check_classes(layer, context, use);
}

Ref loss_targets(Builder *builder, Node *node) {
    Shape shape = node->inputs[0]->shape;
    Ref labels = value_store(builder, node->inputs[1]).ref;
    if (node->inputs[1]->shape.channels == shape.channels)
        return labels;
    Ref targets = new_tensor(builder, shape);
    EMIT(builder, expand_labels, grid_of_columns(builder, shape), ExpandLabelsArguments,
         .labels = reads(builder, labels), .targets = writes(builder, targets),
         .channels = shape.channels);
    return targets;
}

Ref loss_totals(Builder *builder, const Node *node) {
    Ref totals = new_floats(builder, LOSS_TERMS);
    Ref terms = gather_batch(builder, node->loss_terms, LOSS_TERMS, REGION_ARENA);
    sum_rows(builder, stored_at(terms, LOSS_TERMS), 1, whole_batch(builder), LOSS_TERMS, totals);
    return totals;
}

double loss_mean(const Layer *layer, const double *sums) {
    double weight = ((const Loss *)layer->parameters)->weight;
    return sums[LOSS_COUNT] > 0 ? weight * (sums[LOSS_SUM] / sums[LOSS_COUNT]) : 0;
}
