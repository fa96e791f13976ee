#include "tests/ops/reference/cells.h"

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

static void softmax_xent(Site *site) {
    int classes = site->inputs[0]->layer->shape.channels;
    Cell *sum = constant(0);
    double count = 0;
    for (size_t row = 0; row < site->inputs[0]->size / classes; row++) {
        Cell **logits = site->inputs[0]->values + row * classes;
        int label = (int)site->inputs[1]->values[row]->value;
        if (label < 0)
            continue;
        sum = plus(sum, minus(log_total(logits, classes), logits[label]));
        count++;
    }
    site->values[0] = scaled(sum, count > 0 ? option_number(site, "weight", 1) / count : 0);
}

const Definition loss_definitions[] = {{"softmax_xent", softmax_xent}, {NULL, NULL}};
