#include "graph/lower.h"

#include "ops/optimizer/optimizer_kernels.h"

Ref state_buffer(Builder *builder, const State *state, int section, size_t offset, size_t floats) {
    Ref ref = new_buffer(builder, REGION_STATE, floats * sizeof(float));
    builder->buffers[ref.buffer].offset =
        state_section_offset(state, section) + offset * sizeof(float);
    return ref;
}

static Ref new_floats_per_sample(Builder *builder, Region region, size_t count) {
    return new_buffer(builder, region, builder->batch * count * sizeof(float));
}

Node *lower_nodes(Builder *builder, const Graph *graph, const State *state) {
    Node *nodes = POOL_NEW(builder->pool, Node, graph->layer_count);
    size_t left_out = 0; // of the state's gradients, so far
    for (Node *node = nodes; node < nodes + graph->layer_count; node++) {
        const Layer *layer = node->layer = graph->layers[node - nodes];
        node->inputs = POOL_NEW(builder->pool, Value *, layer->input_count);
        node->earlier_gradients = POOL_NEW(builder->pool, Value *, layer->input_count);
        node->input_gradients = POOL_NEW(builder->pool, Value *, layer->input_count);
        if (!layer->op)
            node->output =
                stored_value(builder, layer->shape,
                             new_floats_per_sample(builder, REGION_FEED, shape_size(layer->shape)));
        else if (layer->op->loss_terms)
            node->loss_terms = new_floats_per_sample(builder, REGION_REPORT, layer->op->loss_terms);
        for (int i = 0; i < layer->tensor_count; i++) {
            const Tensor *tensor = &layer->tensors[i];
            node->tensors[i] =
                state_buffer(builder, state, SECTION_WEIGHTS, tensor->offset, tensor->size);
            bool in_state = state_keeps_gradient(state, tensor);
            if (builder->training && tensor->trained)
                node->tensor_gradients[i] =
                    in_state ? state_buffer(builder, state, SECTION_GRADIENTS,
                                            tensor->offset - left_out, tensor->size)
                             : new_floats(builder, tensor->size);
            left_out += in_state ? 0 : tensor->size;
        }
    }
    return nodes;
}

// A sum of losses has no launches: the host adds them, and each seeds its own gradient.
static bool has_launches(const Layer *layer) { return !layer->is_loss || layer->op->loss_terms; }

void lower_forward(Builder *builder, const Graph *graph, Node *nodes) {
    for (int index = FIRST_OP_LAYER; index < graph->layer_count; index++) {
        Node *node = &nodes[index];
        const Layer *layer = node->layer;
        if (!has_launches(layer))
            continue;
        builder->layer = layer->name;
        builder->position = index;
        for (int i = 0; i < layer->input_count; i++) {
            node->inputs[i] = nodes[layer->inputs[i]->index].output;
            if (!layer->op->takes_pieces)
                value_join(builder, node->inputs[i]);
        }
        layer->op->forward(builder, node);
    }
}

void lower_layer_backward(Builder *builder, const Graph *graph, Node *nodes, int index) {
    Node *node = &nodes[index];
    const Layer *layer = node->layer;
    if (!has_launches(layer) || !layer->needs_gradient ||
        (!layer->is_loss && !node->output_gradient))
        return;
    builder->layer = layer->name;
    builder->position = update_position(graph) - 1 - index;
    for (int i = 0; i < layer->input_count; i++)
        node->earlier_gradients[i] = nodes[layer->inputs[i]->index].output_gradient;
    layer->op->backward(builder, node);
    for (int i = 0; i < layer->input_count; i++)
        if (!node->earlier_gradients[i])
            nodes[layer->inputs[i]->index].output_gradient = NULL;
    for (int i = 0; i < layer->input_count; i++) {
        Value **total = &nodes[layer->inputs[i]->index].output_gradient;
        Value *part = node->input_gradients[i];
        if (part && layer->inputs[i]->needs_gradient)
            *total = *total ? value_add(builder, *total, part) : part;
    }
}

const char *describe_position(Pool *pool, const Graph *graph, uint32_t position) {
    uint32_t update = update_position(graph);
    if (position < (uint32_t)graph->layer_count) {
        const char *other = graph->layers[position]->other_fault;
        return pool_format(pool, "%s%sthe output of '%s'", other ? other : "", other ? ", or " : "",
                           graph->layers[position]->name);
    }
    if (position < update)
        return pool_format(pool, "the gradient through '%s'",
                           graph->layers[update - 1 - position]->name);
    int index = graph->tensor_count - 1;
    while (graph->tensors[index]->offset / STATE_WIDTH > position - update)
        index--;
    return pool_format(pool, "the update of '%s'", graph->tensors[index]->name);
}
