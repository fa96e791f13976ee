// Softmax and the losses, with the conventions of torch.nn.functional.
#include "tests/ops/reference/cells.h"

#include <stdlib.h>

// The logarithm of the sum of the exponentials.
static Cell *log_total(Cell **logits, int count) {
    double largest = -INFINITY;
    for (int i = 0; i < count; i++)
        largest = fmax(largest, logits[i]->value);
    Cell *total = constant(0);
    for (int i = 0; i < count; i++)
        total = plus(total, exp_of(minus(logits[i], constant(largest))));
    return plus(log_of(total), constant(largest));
}

static Cell **log_softmax(const Site *input) {
    int classes = input->layer->shape.channels;
    Cell **logs = POOL_NEW(test_pool(), Cell *, input->size);
    Cell *total = NULL;
    for (size_t i = 0; i < input->size; i++) {
        if (i % classes == 0)
            total = log_total(input->values + i, classes);
        logs[i] = minus(input->values[i], total);
    }
    return logs;
}

static void softmax(Site *site) {
    Cell **logs = log_softmax(site->inputs[0]);
    for (size_t i = 0; i < site->size; i++)
        site->values[i] = exp_of(logs[i]);
}

static bool is_indexed(const Site *site) {
    return site->trial->spec.labels == LABELS_CLASSES &&
           site->inputs[1]->layer->index == LABEL_LAYER;
}

// The target of an output, or null if it is ignored.
static Cell *target_of(const Site *site, size_t index) {
    if (!is_indexed(site))
        return site->inputs[1]->values[index];
    int classes = site->inputs[0]->layer->shape.channels;
    int label = (int)site->inputs[1]->values[index / classes]->value;
    return label < 0 ? NULL : constant(classes == 1 ? label : label == (int)(index % classes));
}

static void set_mean(Site *site, Cell *sum, double count) {
    site->values[0] = scaled(sum, count > 0 ? option_number(site, "weight", 1) / count : 0);
}

static double class_weight(const Site *site, size_t index) {
    const char *text = option_text(site, "class_weights", NULL);
    for (; text && index > 0; index--)
        text = strchr(text, ',') + 1;
    return text ? strtod(text, NULL) : 1;
}

static void softmax_xent(Site *site) {
    int classes = site->inputs[0]->layer->shape.channels;
    double smoothing = option_number(site, "smoothing", 0);
    Cell **logs = log_softmax(site->inputs[0]);
    Cell *sum = constant(0);
    double count = 0;
    for (size_t i = 0; i < site->inputs[0]->size; i++) {
        const Cell *target = target_of(site, i);
        if (!target)
            continue;
        double weight = class_weight(site, i % classes);
        double smoothed = target->value * (1 - smoothing) + smoothing / classes;
        sum = minus(sum, scaled(logs[i], weight * smoothed));
        count += is_indexed(site) ? weight * target->value : 1.0 / classes;
    }
    set_mean(site, sum, count);
}

static void pointwise(Site *site) {
    Cell *sum = constant(0);
    double count = 0;
    for (size_t i = 0; i < site->inputs[0]->size; i++) {
        Cell *output = site->inputs[0]->values[i];
        Cell *target = target_of(site, i);
        if (!target)
            continue;
        Cell *error = minus(output, target);
        Cell *logits[] = {output, constant(0)};
        sum = plus(sum, is_op(site, "mse") ? times(error, error)
                                           : minus(log_total(logits, 2), times(output, target)));
        count++;
    }
    set_mean(site, sum, count);
}

static void dice_loss(Site *site) {
    const Site *input = site->inputs[0];
    int classes = input->layer->shape.channels;
    size_t size = shape_size(input->layer->shape);
    bool sigmoid = classes == 1 || strstr(site->trial->spec.model, "sigmoid_xent");
    Cell **logs = log_softmax(input);
    Cell *sum = constant(0);
    for (size_t score = 0; score < (size_t)site->batch * classes; score++) {
        Cell *above = constant(option_number(site, "smooth", 1));
        Cell *below = above;
        size_t first = score / classes * size;
        for (size_t i = first + score % classes; i < first + size; i += classes) {
            Cell *target = target_of(site, i);
            if (!target)
                continue;
            Cell *probability = sigmoid ? sigmoid_of(input->values[i]) : exp_of(logs[i]);
            above = plus(above, scaled(times(probability, target), 2));
            below = plus(below, plus(probability, target));
        }
        sum = plus(sum, minus(constant(1), over(above, below)));
    }
    set_mean(site, sum, site->batch * classes);
}

const Definition loss_definitions[] = {
    {"softmax", softmax}, {"softmax_xent", softmax_xent}, {"sigmoid_xent", pointwise},
    {"mse", pointwise},   {"dice_loss", dice_loss},       {NULL, NULL},
};
