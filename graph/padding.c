#include "graph/padding.h"

#include "ops/value_kernels.h"
#include "runtime/positions.h"

#include <string.h>

enum { MOST_PADDING = 512 };

static bool configure_crop(Layer *layer, const OpContext *context) {
    (void)context;
    layer->shape = layer->inputs[1]->shape;
    layer->shape.channels = layer->inputs[0]->shape.channels;
    return true;
}

// The first `kept` floats of each of `rows` rows.
static Ref keep_starts(Builder *builder, Ref from, int rows, int length, int kept) {
    if (kept == length)
        return from;
    Ref to = new_floats(builder, (size_t)rows * kept);
    EMIT(builder, store_value, grid_of(1, rows, kept), StoreArguments,
         .first = source_from(builder, stored_at(from, length)),
         .sink = sink_of(builder, stored_value(builder, (Shape){1, 1, rows, kept}, to)));
    return to;
}

static void crop_forward(Builder *builder, Node *node) {
    Shape from = node->inputs[0]->shape;
    Shape to = node->layer->shape;
    int line = to.width * to.channels;
    Ref ref = value_store(builder, node->inputs[0]).ref;
    ref = keep_starts(builder, ref, builder->batch * from.height, from.width * to.channels, line);
    ref = keep_starts(builder, ref, builder->batch, from.height * line, to.height * line);
    node->output = stored_value(builder, to, ref);
}

// Its inputs are a layer and the label. No model file can name it, and it is never trained through.
static const Op crop_op = {.name = "crop", .configure = configure_crop, .forward = crop_forward};

static void crop_before_losses(Pool *pool, Graph *graph) {
    Layer **written = graph->layers;
    int count = graph->layer_count;
    graph->layers = NULL;
    graph->layer_count = 0;
    for (int i = 0; i < count; i++) {
        Layer *layer = written[i];
        for (int j = 0; layer->op && layer->op->loss_terms && j < layer->input_count; j++) {
            Layer *inputs[] = {layer->inputs[j], written[LABEL_LAYER]};
            if (inputs[0] == inputs[1])
                continue;
            Layer crop = {.op = &crop_op,
                          .name = inputs[0]->name,
                          .place = layer->place,
                          .index = graph->layer_count,
                          .inputs = pool_copy(pool, inputs, sizeof inputs),
                          .input_count = COUNT_OF(inputs)};
            layer->inputs[j] = pool_copy(pool, &crop, sizeof crop);
            *POOL_PUSH(pool, graph->layers, graph->layer_count) = layer->inputs[j];
        }
        layer->index = graph->layer_count;
        *POOL_PUSH(pool, graph->layers, graph->layer_count) = layer;
    }
}

// Each axis is searched with the other at a length that is known to fit.
static bool find_padded(const ModelFile *file, Shape fitting, Shape input, Shape label,
                        const OpContext *context, Shape *padded) {
    *padded = input;
    for (int axis = 0; axis < input.axes; axis++) {
        Shape trial = {input.axes, fitting.height, fitting.width, input.channels};
        int *tried = axis ? &trial.height : &trial.width;
        int *length = axis ? &padded->height : &padded->width;
        for (*tried = *length; !graph_fits(file, trial, label, *context); ++*tried)
            if (*tried == *length + MOST_PADDING)
                return false;
        *length = *tried;
    }
    return true;
}

Graph *graph_build_padded(const ModelFile *file, Shape fitting, Shape input, Shape label,
                          const OpContext *context) {
    Shape padded;
    if (label.axes == 0 || graph_fits(file, input, label, *context) ||
        !find_padded(file, fitting, input, label, context, &padded))
        return graph_build(file, input, label, context);
    Graph *graph = graph_expand(context->pool, file, context->error);
    if (!graph)
        return NULL;
    crop_before_losses(context->pool, graph);
    return graph_check_losses(graph, context->error) &&
                   graph_configure(graph, padded, label, context)
               ? graph
               : NULL;
}

void pad_sample(const float *from, Shape shape, float *to, Shape padded) {
    size_t pixel = shape.channels;
    for (int y = 0; y < padded.height; y++, to += padded.width * pixel) {
        const float *row = from + (size_t)reflected(y, shape.height) * shape.width * pixel;
        memcpy(to, row, shape.width * pixel * sizeof(float));
        for (int x = shape.width; x < padded.width; x++)
            memcpy(to + x * pixel, row + reflected(x, shape.width) * pixel, pixel * sizeof(float));
    }
}
