#include "graph/remake.h"

enum {
    SMALLEST_REMADE = 8 << 20, // bytes
    OPERATIONS_PER_BYTE = 16,  // that take a CPU as long
    // A layer may take 1/50 of the forward pass, and half of its share of the tensors.
    FORWARD_SHARES = 50,
    LEAST_GAIN = 2,
};

static double output_bytes(const Builder *builder, const Layer *layer) {
    return layer->op && layer->op->remakeable
               ? (double)builder->batch * (double)shape_size(layer->shape) * sizeof(float)
               : 0;
}

static int buffer_of(const Piece *piece) { return piece->values.base.ref.buffer; }

Remade choose_remade(Builder *builder, const Graph *graph, const Node *nodes) {
    double *costs = POOL_NEW(builder->pool, double, graph->layer_count);
    double all_costs = 0;
    double all_bytes = 0;
    const Launch *launch = builder->launches;
    for (int i = 0; i < graph->layer_count; i++) {
        for (; launch < builder->launches + builder->launch_count &&
               launch->layer == nodes[i].layer->name;
             launch++)
            costs[i] += launch->operations + OPERATIONS_PER_BYTE * (double)launch->bytes;
        all_costs += costs[i];
        all_bytes += output_bytes(builder, nodes[i].layer);
    }
    Remade remade = {0};
    for (int i = 0; i < graph->layer_count; i++) {
        double bytes = output_bytes(builder, nodes[i].layer);
        // Its own input is at hand only if it is trained.
        if (builder->fusion && bytes >= SMALLEST_REMADE && nodes[i].tensor_gradients[0].buffer &&
            costs[i] * FORWARD_SHARES <= all_costs &&
            costs[i] * LEAST_GAIN * all_bytes <= all_costs * bytes)
            *POOL_PUSH(builder->pool, remade.layers, remade.count) = i;
    }
    return remade;
}

// Every value that reads the layer's output then reads the new one.
static void remake(Builder *builder, const Graph *graph, Node *nodes, int index) {
    Node again = {.layer = nodes[index].layer, .inputs = nodes[index].inputs};
    memcpy(again.tensors, nodes[index].tensors, sizeof again.tensors);
    builder->layer = again.layer->name;
    builder->position = index;
    int first_launch = builder->launch_count;
    builder->training = false;
    again.layer->op->forward(builder, &again);
    builder->training = true;
    // They are no part of the model's work.
    for (int i = first_launch; i < builder->launch_count; i++)
        builder->launches[i].operations = 0;
    int old = buffer_of(nodes[index].output->pieces);
    for (Node *node = nodes + index; node < nodes + graph->layer_count; node++)
        for (int i = 0; node->output && i < node->output->piece_count; i++)
            if (buffer_of(&node->output->pieces[i]) == old)
                node->output->pieces[i].values.base.ref.buffer = buffer_of(again.output->pieces);
}

static bool takes_output_of(const Node *reader, const Node *node) {
    for (int input = 0; input < reader->layer->input_count; input++)
        for (int i = 0; i < reader->inputs[input]->piece_count; i++)
            if (buffer_of(&reader->inputs[input]->pieces[i]) == buffer_of(node->output->pieces))
                return true;
    return false;
}

void remake_inputs(Builder *builder, const Graph *graph, Node *nodes, int index, Remade *remade) {
    const Node *reader = &nodes[index];
    if (!reader->output_gradient)
        return;
    for (int i = remade->count - 1; i >= 0; i--)
        if (takes_output_of(reader, &nodes[remade->layers[i]])) {
            remake(builder, graph, nodes, remade->layers[i]);
            remade->layers[i] = remade->layers[--remade->count];
        }
}
