#include "graph/update.h"

#include "graph/remake.h"
#include "ops/product/shared_gradient.h"

typedef struct {
    Builder *builder;
    const Graph *graph;
    const State *state;
    const Optimizer *optimizer;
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

static void update_large_tensors(const Update *update, const Node *node) {
    Builder *builder = update->builder;
    for (int i = 0; i < node->layer->tensor_count; i++) {
        const Tensor *tensor = &node->layer->tensors[i];
        Ref gradient = node->tensor_gradients[i];
        if (state_keeps_gradient(update->state, tensor))
            continue;
        // No gradient reaches this layer, so nothing has written the tensor's.
        if (gradient.buffer && !node->output_gradient)
            builder->buffers[gradient.buffer].region = REGION_CLEARED;
        builder->stream = STREAM_SIDE;
        update_stretch(update, (UpdateBuffers){.gradients = gradient, .rule = row_rule_of(tensor)},
                       tensor->offset, tensor->size);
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

// One launch for each stretch between the large tensors.
static void update_the_rest(const Update *update) {
    const Graph *graph = update->graph;
    const State *state = update->state;
    size_t start = 0;
    size_t kept = 0;
    for (int i = 0; i <= graph->tensor_count; i++) {
        const Tensor *large = i < graph->tensor_count ? graph->tensors[i] : NULL;
        if (large && state_keeps_gradient(state, large))
            continue;
        size_t floats = (large ? large->offset : state->floats) - start;
        if (floats) {
            UpdateBuffers buffers = {0};
            buffers.gradients =
                state_buffer(update->builder, state, SECTION_GRADIENTS, kept, floats);
            buffers.row_rules = state_buffer(update->builder, state, SECTION_ROW_RULES,
                                             row_rule_floats(kept), row_rule_floats(floats));
            update_stretch(update, buffers, start, floats);
        }
        kept += floats;
        start += floats + (large ? large->size : 0);
    }
}

void lower_backward_and_update(Builder *builder, const Graph *graph, Node *nodes,
                               const State *state, const Optimizer *optimizer) {
    Update update = {builder, graph, state, optimizer};
    Remade remade = choose_remade(builder, graph, nodes);
    for (int index = graph->layer_count - 1, next = index; index >= FIRST_OP_LAYER; index--) {
        remake_inputs(builder, graph, nodes, index, &remade);
        lower_layer_backward(builder, graph, nodes, index);
        if (index == FIRST_OP_LAYER)
            await_gradients(builder);
        for (; next >= index && has_its_gradients(builder, &nodes[next]); next--)
            update_large_tensors(&update, &nodes[next]);
    }
    update_the_rest(&update);
}
