#include "graph/update.h"

#include "graph/remake.h"
#include "ops/product/shared_gradient.h"

#include <stdlib.h>

typedef struct {
    Builder *builder;
    const Graph *graph;
    const State *state;
    const Optimizer *optimizer;
    const Tensor **early;
    int early_count;
} Update;

// Completes `buffers`, which say where the gradients are, for `floats` of the state.
static void update_stretch(const Update *update, UpdateBuffers buffers, size_t offset,
                           size_t floats) {
    Builder *builder = update->builder;
    buffers.first_row = (int)(offset / STATE_WIDTH);
    buffers.rows = (int)(floats / STATE_WIDTH);
    buffers.weights = state_buffer(builder, update->state, SECTION_WEIGHTS, offset, floats);
    for (int i = 0; i < optimizer_moments(update->optimizer); i++)
        buffers.moments[i] =
            state_buffer(builder, update->state, SECTION_MOMENTS + i, offset, floats);
    builder->layer = "optimizer";
    builder->position = update_position(update->graph) + buffers.first_row;
    emit_update(builder, update->optimizer, &buffers);
}

static size_t padded_size(const Tensor *tensor) { return round_up_size(tensor->size, STATE_WIDTH); }

static void update_early(Update *update, const Node *node) {
    Builder *builder = update->builder;
    for (int i = 0; i < node->layer->tensor_count; i++) {
        const Tensor *tensor = &node->layer->tensors[i];
        Ref gradient = node->tensor_gradients[i];
        UpdateBuffers buffers = {.gradients = gradient, .rule = row_rule_of(tensor)};
        if (builder->factored && builder->factored->buffers.result.buffer == gradient.buffer)
            buffers = (UpdateBuffers){.factored = builder->factored, .rule = buffers.rule};
        else if (state_keeps_gradient(update->state, tensor))
            continue;
        // No gradient reaches this layer, so nothing has written the tensor's.
        if (gradient.buffer && !node->output_gradient)
            builder->buffers[gradient.buffer].region = REGION_CLEARED;
        builder->stream = STREAM_SIDE;
        update_stretch(update, buffers, tensor->offset, padded_size(tensor));
        update->early[update->early_count++] = tensor;
        builder->stream = STREAM_MAIN;
    }
}

// A weight gradient that processes share is complete only a few layers later.
static bool has_its_gradients(const Builder *builder, const Node *node) {
    for (int i = 0; i < node->layer->tensor_count; i++)
        if (!gradient_is_complete(builder, node->tensor_gradients[i]))
            return false;
    return true;
}

static int by_offset(const void *a, const void *b) {
    size_t first = (*(const Tensor *const *)a)->offset;
    size_t second = (*(const Tensor *const *)b)->offset;
    return (first > second) - (first < second);
}

// One launch for each stretch between the tensors that were updated early.
static void update_the_rest(Update *update) {
    const State *state = update->state;
    size_t start = 0;
    size_t kept = 0;
    qsort((void *)update->early, update->early_count, sizeof *update->early, by_offset);
    for (int i = 0; i <= update->early_count; i++) {
        const Tensor *early = i < update->early_count ? update->early[i] : NULL;
        size_t floats = (early ? early->offset : state->floats) - start;
        if (floats) {
            UpdateBuffers buffers = {0};
            buffers.gradients =
                state_buffer(update->builder, state, SECTION_GRADIENTS, kept, floats);
            buffers.row_rules = state_buffer(update->builder, state, SECTION_ROW_RULES,
                                             row_rule_floats(kept), row_rule_floats(floats));
            update_stretch(update, buffers, start, floats);
        }
        if (early) {
            kept += floats + (state_keeps_gradient(state, early) ? padded_size(early) : 0);
            start += floats + padded_size(early);
        }
    }
}

void lower_backward_and_update(Builder *builder, const Graph *graph, Node *nodes,
                               const State *state, const Optimizer *optimizer) {
    Update update = {builder,
                     graph,
                     state,
                     optimizer,
                     POOL_NEW(builder->pool, const Tensor *, graph->tensor_count),
                     0};
    builder->takes_factors =
        builder->fusion && state->kind != KEEP_ALL_GRADIENTS && builder->processes.count <= 1;
    Remade remade = choose_remade(builder, graph, nodes);
    for (int index = graph->layer_count - 1, next = index; index >= FIRST_OP_LAYER; index--) {
        remake_inputs(builder, graph, nodes, index, &remade);
        lower_layer_backward(builder, graph, nodes, index);
        if (index == FIRST_OP_LAYER)
            await_gradients(builder);
        for (; next >= index && has_its_gradients(builder, &nodes[next]); next--)
            update_early(&update, &nodes[next]);
    }
    update_the_rest(&update);
}
