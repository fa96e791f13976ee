#include "tests/ops/reference/cells.h"

#include <stdlib.h>

enum { CELLS_PER_BLOCK = 4096 };

static struct {
    Pool pool;
    Cell *newest;
    int room;
} tape;

static Cell *new_cell(double value, Cell *a, double by_a, Cell *b, double by_b) {
    if (tape.room == 0)
        tape.room = CELLS_PER_BLOCK;
    Cell *cell = tape.room-- == CELLS_PER_BLOCK ? POOL_NEW(&tape.pool, Cell, CELLS_PER_BLOCK)
                                                : tape.newest + 1;
    *cell = (Cell){value, 0, 0, {a, b}, {by_a, by_b}, tape.newest};
    return tape.newest = cell;
}

Cell *constant(double value) { return new_cell(value, NULL, 0, NULL, 0); }
Cell *function_of(Cell *x, double value, double slope) {
    return new_cell(value, x, slope, NULL, 0);
}
Cell *plus(Cell *a, Cell *b) { return new_cell(a->value + b->value, a, 1, b, 1); }
Cell *minus(Cell *a, Cell *b) { return new_cell(a->value - b->value, a, 1, b, -1); }
Cell *times(Cell *a, Cell *b) { return new_cell(a->value * b->value, a, b->value, b, a->value); }
Cell *over(Cell *a, Cell *b) {
    return new_cell(a->value / b->value, a, 1 / b->value, b, -a->value / b->value / b->value);
}

const char *option_text(const Site *site, const char *key, const char *fallback) {
    const Settings *options = &site->layer->options;
    for (int i = 0; i < options->given_count; i++)
        if (strcmp(options->given[i].key, key) == 0)
            return options->given[i].value;
    return fallback;
}

double option_number(const Site *site, const char *key, double fallback) {
    const char *text = option_text(site, key, NULL);
    return text ? strtod(text, NULL) : fallback;
}

int option_extent(const Site *site, const char *key, int axis, int fallback) {
    const char *text = option_text(site, key, NULL);
    if (!text || (axis == 0 && site->layer->shape.axes < 2))
        return fallback;
    const char *second = strchr(text, 'x');
    return (int)strtol(axis == 1 && second ? second + 1 : text, NULL, 10);
}

static Cell **constants(const float *values, size_t size) {
    Cell **cells = POOL_NEW(&tape.pool, Cell *, size);
    for (size_t i = 0; i < size; i++)
        cells[i] = constant(values[i]);
    return cells;
}

static void define(Site *site) {
    const Definition *lists[] = {window_definitions, pointwise_definitions, loss_definitions};
    site->values = POOL_NEW(&tape.pool, Cell *, site->size);
    for (int i = 0; i < COUNT_OF(lists); i++)
        for (const Definition *definition = lists[i]; definition->op; definition++)
            if (strcmp(definition->op, site->layer->op->name) == 0) {
                definition->define(site);
                return;
            }
    ck_abort_msg("%s has no reference", site->layer->op->name);
}

static void record(Trial *trial, Outcome *outcome, const char *name, Cell **cells, size_t size,
                   bool gradients) {
    name = pool_format(&trial->pool, "%s%s", name, gradients ? ".gradient" : "");
    float *values = add_field(trial, outcome, name, size);
    for (size_t i = 0; i < size; i++) {
        values[i] = (float)(gradients ? cells[i]->gradient : cells[i]->value);
        outcome->fields[outcome->count - 1].term_squares += gradients ? cells[i]->term_squares : 0;
    }
}

static void go_forwards(Trial *trial, Site *sites, Site *site, Outcome followed, Outcome *outcome) {
    const Layer *layer = site->layer;
    site->inputs = POOL_NEW(&tape.pool, Site *, layer->input_count);
    for (int i = 0; i < layer->input_count; i++)
        site->inputs[i] = &sites[layer->inputs[i]->index];
    for (int i = 0; i < layer->tensor_count; i++)
        site->tensors[i] =
            constants(trial_tensor(trial, layer->tensors[i].name), layer->tensors[i].size);
    define(site);
    record(trial, outcome, layer == trial->last && layer->is_loss ? "loss" : layer->name,
           site->values, site->size, false);
    const float *values = layer->is_loss ? NULL : field_values(followed, layer->name);
    for (size_t i = 0; values && i < site->size; i++)
        site->values[i] = function_of(site->values[i], values[i], 1);
}

static void go_backwards(Trial *trial, const Site *site, Outcome *outcome) {
    for (const Cell *cell = site->newest; cell != site[-1].newest; cell = cell->older)
        for (int i = 0; i < 2 && cell->from[i]; i++)
            add_gradient(cell->from[i], cell->gradient * cell->slope[i]);
    if (site->backward)
        site->backward(site);
    for (int i = 0; i < site->layer->tensor_count; i++) {
        const Tensor *tensor = &site->layer->tensors[i];
        record(trial, outcome, tensor->name, site->tensors[i], tensor->size, !tensor->statistic);
    }
}

Outcome trial_reference(Trial *trial, Outcome followed, Operands operands) {
    const Graph *graph = trial->graph;
    Outcome outcome = {0};
    Site *sites = POOL_NEW(&tape.pool, Site, graph->layer_count);
    for (int i = 0; i < graph->layer_count; i++) {
        const Layer *layer = graph->layers[i];
        sites[i] = (Site){.trial = trial,
                          .layer = layer,
                          .batch = trial->spec.batch,
                          .operands = operands,
                          .size = layer->is_loss ? 1 : trial_size(trial, layer)};
        if (layer->op)
            go_forwards(trial, sites, &sites[i], followed, &outcome);
        else
            sites[i].values =
                constants(i == INPUT_LAYER ? trial->inputs : trial->labels, sites[i].size);
        sites[i].newest = tape.newest;
    }
    const Site *last = &sites[graph->layer_count - 1];
    for (size_t i = 0; i < last->size; i++)
        last->values[i]->gradient = trial->gradient ? trial->gradient[i] : 1;
    for (const Site *site = last; site->layer->op; site--)
        go_backwards(trial, site, &outcome);
    record(trial, &outcome, "input", sites[INPUT_LAYER].values, sites[INPUT_LAYER].size, true);
    pool_release(&tape.pool);
    memset(&tape, 0, sizeof tape);
    return outcome;
}

double relative_error(const Field *got, const Field *exact, size_t first, size_t stride) {
    ck_assert_uint_eq(got->size, exact->size);
    double error = 0;
    double norm = 0;
    for (size_t i = first; i < got->size; i += stride) {
        error += pow((double)got->values[i] - exact->values[i], 2);
        norm += pow(exact->values[i], 2);
    }
    return error == 0 ? 0 : sqrt(error / fmax(norm, stride == 1 ? exact->term_squares : 0));
}

void assert_near_reference(Trial *trial, Outcome got, double tolerance) {
    ck_assert_msg(!got.fault, "%s is not finite in %s", got.fault, trial->title);
    Outcome exact = trial_reference(trial, got, OPERANDS_EXACT);
    for (const Field *field = got.fields; field < got.fields + got.count; field++) {
        double error = relative_error(field, find_field(exact, field->name), 0, 1);
        ck_assert_msg(error <= tolerance, "%s is off by %.2g in %s", field->name, error,
                      trial->title);
    }
}
