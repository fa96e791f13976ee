// Shapes, tensors and losses of an expanded graph.
#include "graph/graph.h"

#include "ops/optimizer/optimizer_kernels.h"
#include "runtime/text.h"

#include <string.h>

enum { COARSEST_STRIDE = 256 };

static bool mark_losses(Layer *layer, Error *error) {
    layer->is_loss =
        layer->op->loss_terms > 0 || (layer->op->adds_losses && layer->inputs[0]->is_loss);
    bool takes_losses = layer->is_loss && layer->op->adds_losses;
    for (int i = 0; i < layer->input_count; i++)
        if (layer->inputs[i]->is_loss != takes_losses)
            return fail_at(error, layer->place,
                           "%s cannot take '%s': a loss can only be added to other losses",
                           layer->op->name, layer->inputs[i]->name);
    return true;
}

bool graph_check_losses(Graph *graph, Error *error) {
    Pool pool = {0};
    int *uses = POOL_NEW(&pool, int, graph->layer_count);
    for (int i = FIRST_OP_LAYER; i < graph->layer_count && mark_losses(graph->layers[i], error);
         i++) {
        const Layer *layer = graph->layers[i];
        for (int j = 0; j < layer->input_count; j++)
            uses[layer->inputs[j]->index]++;
        if (layer->is_loss && !graph->output)
            graph->output = layer->inputs[0];
    }
    const Layer *last = graph->layers[graph->layer_count - 1];
    if (!last->is_loss)
        fail_at(error, last->place,
                "the model's last line must be its loss, such as 'softmax_xent %s label'",
                last->name);
    for (int i = FIRST_OP_LAYER; i < last->index; i++) {
        const Layer *layer = graph->layers[i];
        if (uses[i] == 0)
            fail_at(error, layer->place, "nothing uses the result of '%s'", layer->name);
        if (uses[i] > 1 && layer->is_loss)
            fail_at(error, layer->place, "the loss '%s' is added twice; give it a weight instead",
                    layer->name);
    }
    pool_release(&pool);
    return error->kind == ERROR_NONE;
}

// Kernels count rows and channels in 32 bits.
static bool check_sizes(const Layer *layer, const OpContext *context) {
    Shape shape = layer->shape;
    if ((double)context->batch * shape.height * shape.width * shape.channels >= INT32_MAX)
        return fail_layer(layer, context,
                          "%s, so a batch of %d passes the limit of 2^31 values in one tensor",
                          describe_layer(layer, context), context->batch);
    if (shape.channels > MOST_CHANNELS)
        return fail_layer(layer, context, "%s, past the limit of %d channels",
                          describe_layer(layer, context), MOST_CHANNELS);
    return true;
}

static bool place_tensors(Graph *graph, Layer *layer, const OpContext *context) {
    for (Tensor *tensor = layer->tensors; tensor < layer->tensors + layer->tensor_count; tensor++) {
        if (tensor->size > UINT32_MAX - STATE_WIDTH - graph->state_floats)
            return fail_layer(layer, context, "'%s' takes the model past 2^32 weights",
                              tensor->name);
        tensor->trained = !tensor->statistic;
        tensor->rate_scale = 1;
        tensor->offset = graph->state_floats;
        graph->state_floats += round_up_size(tensor->size, STATE_WIDTH);
        *POOL_PUSH(context->pool, graph->tensors, graph->tensor_count) = tensor;
    }
    return true;
}

static bool configure_layer(Graph *graph, Layer *layer, const OpContext *context) {
    // A misspelt or bad option is reported first, since it may be why the shapes do not fit.
    Error misfit = {0};
    OpContext own = *context;
    own.error = &misfit;
    own.independent = graph->independent;
    layer->parameters = pool_allocate(context->pool, 1, layer->op->parameters_size);
    bool fits = layer->op->configure(layer, &own);
    if (!settings_finish(&layer->options, context->error))
        return false;
    if (!fits)
        return fail_input(context->error, "%s", misfit.message);
    return check_sizes(layer, context) && place_tensors(graph, layer, context);
}

bool graph_configure(Graph *graph, Shape input, Shape label, const OpContext *context) {
    graph->layers[INPUT_LAYER]->shape = input;
    graph->layers[LABEL_LAYER]->shape = label;
    for (int i = 0; i < graph->layer_count; i++) {
        Layer *layer = graph->layers[i];
        if (layer->op ? configure_layer(graph, layer, context) : check_sizes(layer, context))
            continue;
        // The line alone does not say which use of a block went wrong.
        if (strchr(layer->name, '.'))
            error_append(context->error, " (in layer '%s')", layer->name);
        return false;
    }
    graph_find_gradients(graph);
    return true;
}

void graph_find_gradients(Graph *graph) {
    for (int i = FIRST_OP_LAYER; i < graph->layer_count; i++) {
        Layer *layer = graph->layers[i];
        layer->needs_gradient = false;
        for (int j = 0; j < layer->tensor_count; j++)
            layer->needs_gradient |= layer->tensors[j].trained;
        for (int j = 0; j < layer->input_count; j++)
            layer->needs_gradient |= layer->inputs[j]->needs_gradient;
    }
}

static Graph *build_exactly(const ModelFile *file, Shape input, Shape label,
                            const OpContext *context) {
    Graph *graph = graph_expand(context->pool, file, context->error);
    return graph && graph_check_losses(graph, context->error) &&
                   graph_configure(graph, input, label, context)
               ? graph
               : NULL;
}

static Shape to_multiple(Shape shape, int multiple, bool up) {
    int extra = up ? multiple - 1 : 0;
    shape.width = (shape.width + extra) / multiple * multiple;
    if (shape.axes == 2)
        shape.height = (shape.height + extra) / multiple * multiple;
    return shape;
}

bool graph_fits(const ModelFile *file, Shape input, Shape label, OpContext context) {
    Pool pool = {0};
    Error error = {0};
    context.pool = &pool;
    context.error = &error;
    if (label.axes > 0)
        label = (Shape){input.axes, input.height, input.width, label.channels};
    bool fits = input.height > 0 && input.width > 0 && build_exactly(file, input, label, &context);
    pool_release(&pool);
    return fits;
}

static void suggest_sizes(const ModelFile *file, Shape input, Shape label,
                          const OpContext *context) {
    const char *sizes[2];
    int count = 0;
    for (int up = 0; up < 2; up++)
        for (int multiple = 2; multiple <= COARSEST_STRIDE; multiple *= 2) {
            Shape nearby = to_multiple(input, multiple, up);
            if (!shape_equal(nearby, input) && graph_fits(file, nearby, label, *context)) {
                char *text = pool_format(context->pool, "%s", shape_text(nearby).text);
                *strrchr(text, 'x') = '\0';
                sizes[count++] = text;
                break;
            }
        }
    if (count)
        error_append(context->error, "; the input is %s, and a size of %s would fit",
                     shape_text(input).text, join_words(context->pool, sizes, count, " or "));
}

Graph *graph_build(const ModelFile *file, Shape input, Shape label, const OpContext *context) {
    Graph *graph = build_exactly(file, input, label, context);
    if (!graph && input.axes > 0)
        suggest_sizes(file, input, label, context);
    return graph;
}

char *graph_canonical_text(Pool *pool, const Graph *graph) {
    const char **parts = NULL;
    int count = 0;
    *POOL_PUSH(pool, parts, count) = "[model]\n";
    for (int i = FIRST_OP_LAYER; i < graph->layer_count; i++) {
        const Layer *layer = graph->layers[i];
        *POOL_PUSH(pool, parts, count) = pool_format(pool, "%s = %s", layer->name, layer->op->name);
        for (int j = 0; j < layer->input_count; j++)
            *POOL_PUSH(pool, parts, count) = pool_format(pool, " %s", layer->inputs[j]->name);
        for (int j = 0; j < layer->options.canonical_count; j++) {
            const Setting *option = &layer->options.canonical[j];
            *POOL_PUSH(pool, parts, count) =
                pool_format(pool, " %s=%s", option->key, option->value);
        }
        *POOL_PUSH(pool, parts, count) = "\n";
    }
    return join_words(pool, parts, count, "");
}
