#include "tests/ops/harness/trial.h"

#include <math.h>
#include <stdlib.h>

static float *draw_values(Trial *trial, TestRandom *random, size_t count, double low, double high) {
    float *values = POOL_NEW(&trial->pool, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)draw_uniform(random, low, high);
    return values;
}

// Channels differ in scale and samples in offset, so that a range used in the wrong place shows.
static float *draw_tensor(Trial *trial, TestRandom *random, const Layer *layer) {
    size_t size = trial_size(trial, layer);
    int channels = layer->shape.channels;
    const float *scales = draw_values(trial, random, channels, 0.5, 2);
    const float *offsets = draw_values(trial, random, trial->spec.batch, -0.5, 0.5);
    float *values = POOL_NEW(&trial->pool, float, size);
    for (size_t i = 0; i < size; i++)
        values[i] = (float)draw_normal(random) * scales[i % channels] +
                    offsets[i / shape_size(layer->shape)];
    return values;
}

static void draw_labels(Trial *trial, TestRandom *random) {
    const Layer *layer = trial->graph->layers[LABEL_LAYER];
    size_t size = trial_size(trial, layer);
    int classes = max_int(2, trial->spec.input.channels);
    int channels = layer->shape.channels;
    trial->labels = draw_values(trial, random, size, 0.01, 1);
    for (float *row = trial->labels; row < trial->labels + size; row += channels) {
        float total = channels == 1;
        for (int i = 0; i < channels; i++)
            total += row[i];
        for (int i = 0; i < channels; i++)
            row[i] /= total;
        if (trial->spec.labels != LABELS_PROBABILITIES)
            *row = row > trial->labels && draw_int(random, 0, 7) == 0
                       ? -1
                       : (float)draw_int(random, 0, classes - 1);
    }
}

static void draw_data(Trial *trial) {
    TestRandom random = {trial->spec.seed};
    const Graph *graph = trial->graph;
    const Layer *input = graph->layers[INPUT_LAYER];
    trial->inputs = draw_tensor(trial, &random, input);
    for (size_t i = 0; trial->spec.indices && i < trial_size(trial, input); i++)
        trial->inputs[i] = (float)draw_int(&random, 0, trial->spec.indices - 1);
    draw_labels(trial, &random);
    if (!trial->last->is_loss)
        trial->gradient = draw_tensor(trial, &random, trial->last);
    trial->tensors = POOL_NEW(&trial->pool, float *, graph->tensor_count);
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        double spread = tensor->bound > 0 ? tensor->bound : 0.5;
        trial->tensors[i] =
            draw_values(trial, &random, tensor->size, tensor->fill - spread, tensor->fill + spread);
    }
}

static bool build_graph(Trial *trial, Error *error) {
    TrialSpec spec = trial->spec;
    Pool *pool = &trial->pool;
    ModelFile *file = POOL_NEW(pool, ModelFile, 1);
    const char *text = pool_format(pool, "[model]\n%s\n", spec.model);
    if (model_file_parse(pool, "trial.cfg", text, file, error))
        trial->graph = graph_expand(pool, file, error);
    if (!trial->graph || (spec.labels != LABELS_NONE && !graph_check_losses(trial->graph, error)))
        return false;
    Shape label = spec.input;
    OpContext context = {.pool = pool,
                         .batch = spec.batch,
                         .bits = spec.bits,
                         .training = !spec.evaluation,
                         .error = error};
    label.channels = spec.labels == LABELS_PROBABILITIES ? label.channels : 1;
    context.classes = label.channels == 1 && spec.labels == LABELS_PROBABILITIES
                          ? 0
                          : max_int(2, spec.input.channels);
    return graph_configure(trial->graph, spec.input, label, &context);
}

static void choose_gradients(Trial *trial) {
    Graph *graph = trial->graph;
    for (int i = FIRST_OP_LAYER; trial->spec.frozen && i < graph->layer_count; i++) {
        Layer *layer = graph->layers[i];
        for (int j = 0; j < layer->tensor_count; j++)
            layer->tensors[j].trained &= strcmp(layer->name, trial->spec.frozen) != 0;
    }
    graph->layers[INPUT_LAYER]->needs_gradient =
        !trial->spec.without_input_gradient && !trial->spec.indices;
    graph_find_gradients(graph);
}

Trial *trial_try(TrialSpec spec, Error *error) {
    Trial *trial = allocate(1, sizeof *trial);
    trial->spec = spec;
    if (!build_graph(trial, error)) {
        trial_close(trial);
        return NULL;
    }
    trial->last = trial->graph->layers[trial->graph->layer_count - 1];
    trial->title = pool_format(&trial->pool, "%s, batch %d of %s, %d bits, seed %d:\n%s",
                               spec.evaluation ? "evaluation" : "training", spec.batch,
                               shape_text(spec.input).text, spec.bits, (int)spec.seed, spec.model);
    choose_gradients(trial);
    draw_data(trial);
    return trial;
}

Trial *trial_open(TrialSpec spec) {
    Error error = {0};
    Trial *trial = trial_try(spec, &error);
    if (!trial)
        ck_abort_msg("%s", error.message);
    return trial;
}

void trial_close(Trial *trial) {
    pool_release(&trial->pool);
    free(trial);
}

float *trial_tensor(const Trial *trial, const char *name) {
    int index = 0;
    while (index < trial->graph->tensor_count &&
           strcmp(trial->graph->tensors[index]->name, name) != 0)
        index++;
    ck_assert_msg(index < trial->graph->tensor_count, "no tensor is named %s", name);
    return trial->tensors[index];
}

float *add_field(Trial *trial, Outcome *outcome, const char *name, size_t size) {
    float *values = POOL_NEW(&trial->pool, float, size);
    *POOL_PUSH(&trial->pool, outcome->fields, outcome->count) = (Field){name, size, values, 0};
    return values;
}

const Field *find_field(Outcome outcome, const char *name) {
    for (int i = 0; i < outcome.count; i++)
        if (strcmp(outcome.fields[i].name, name) == 0)
            return &outcome.fields[i];
    return NULL;
}

const float *field_values(Outcome outcome, const char *name) {
    const Field *field = find_field(outcome, name);
    if (!field)
        ck_abort_msg("no field is named %s", name);
    return field->values;
}
