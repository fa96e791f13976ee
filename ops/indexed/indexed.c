// embedding copies the rows that indices name, and segment_sum adds up the rows that share an
// index. Each is the other's gradient.
#include "ops/exchanges.h"
#include "ops/indexed/indexed_kernels.h"
#include "ops/op.h"

enum {
    // Floats hold every whole number up to here.
    MOST_INDICES = 1 << 24,
    // One thread links a run, so a GPU wants many; but each costs a list for every index.
    MOST_GPU_RUNS = 64,
    FEWEST_RUN_ROWS = 64,
};

static void read_count(Layer *layer, const OpContext *context, const char *key) {
    Indices *indices = layer->parameters;
    settings_require(&layer->options, key);
    indices->count = max_int(1, (int)settings_integer(&layer->options, key, 0, 1, MOST_INDICES));
    const char *source = layer->inputs[layer->input_count - 1]->name;
    layer->other_fault =
        pool_format(context->pool, "an index in '%s' is not a whole number from 0 to %d (%s=%d)",
                    source, indices->count - 1, key, indices->count);
}

static Value *last_input(const Node *node) { return node->inputs[node->layer->input_count - 1]; }

// The indices are the values if there is one for each of `pixels`, else the last channel.
static Indices indices_of(Builder *builder, const Node *node, const Value *value, int pixels) {
    Indices indices = *(const Indices *)node->layer->parameters;
    int stride = (int)(shape_size(value->shape) / pixels);
    View view = {skip_floats(value->pieces->values.base.ref, stride - 1), stride};
    indices.values = rows_of(builder, view);
    return indices;
}

static Value *gather(Builder *builder, const Node *node, const Value *from, Shape shape) {
    Value *result = new_value(builder, shape);
    EMIT(builder, gather_rows, grid_over(builder, shape), GatherArguments,
         .indices = indices_of(builder, node, last_input(node), shape_pixels(shape)),
         .source = source_of(builder, from), .sink = sink_of(builder, result));
    return result;
}

static void sum_by_index(Builder *builder, const Node *node, Value *from, const Value *into) {
    const Indices *indices = node->layer->parameters;
    Value *keys = last_input(node);
    int samples = builder->batch;
    // A table's sums run through the whole batch in order, so every process takes them whole.
    if (!indices->per_sample) {
        keys = gather_value(builder, keys);
        from = gather_value(builder, from);
        samples = whole_batch(builder);
    }
    int pixels = shape_pixels(from->shape);
    ListArguments lists = {.rows = samples * pixels, .run_rows = pixels};
    if (!indices->per_sample) {
        int runs =
            builder->device->target == ON_CUDA ? min_int(MOST_GPU_RUNS, into->shape.channels) : 1;
        lists.run_rows = max_int(FEWEST_RUN_ROWS, divide_up(lists.rows, runs));
    }
    lists.runs = divide_up(lists.rows, lists.run_rows);
    Ref heads =
        new_buffer(builder, REGION_CLEARED, (size_t)lists.runs * indices->count * sizeof(int));
    Ref next = new_buffer(builder, REGION_ARENA, lists.rows * sizeof(int));
    lists.indices = indices_of(builder, node, keys, pixels);
    lists.heads = writes(builder, heads);
    lists.next = writes(builder, next);
    lists.sink.fault = fault_here(builder);
    emit(builder, &link_rows, grid_of(lists.runs, 1, 1), &lists, sizeof lists);

    reads(builder, heads);
    reads(builder, next);
    lists.source = source_of(builder, from);
    lists.sink = sink_of(builder, into);
    emit(builder, &sum_lists,
         grid_of(indices->per_sample ? builder->batch : 1, indices->count, into->shape.channels),
         &lists, sizeof lists);
}

static bool configure_embedding(Layer *layer, const OpContext *context) {
    read_count(layer, context, "count");
    settings_require(&layer->options, "units");
    int units = max_int(1, (int)settings_integer(&layer->options, "units", 0, 1, MOST_CHANNELS));
    Shape input = layer->inputs[0]->shape;
    layer->shape = input.axes ? input : (Shape){1, 1, input.channels, 1};
    layer->shape.channels = units;
    int extents[] = {((const Indices *)layer->parameters)->count, units};
    add_tensor(layer, context, "weight", 2, extents)->bound = sqrtf(3); // a variance of 1
    if (input.axes > 0 && input.channels > 1)
        return fail_layer(layer, context,
                          "embedding needs features, or one channel of indices, but %s",
                          describe_layer(layer->inputs[0], context));
    return true;
}

static Value *table_at(Builder *builder, const Node *node, Ref ref) {
    const Tensor *table = &node->layer->tensors[0];
    return stored_value(builder, (Shape){1, 1, table->extents[0], table->extents[1]}, ref);
}

static void embedding_forward(Builder *builder, Node *node) {
    value_store(builder, node->inputs[0]);
    node->output =
        gather(builder, node, table_at(builder, node, node->tensors[0]), node->layer->shape);
}

static void embedding_backward(Builder *builder, Node *node) {
    if (node->tensor_gradients[0].buffer)
        sum_by_index(builder, node, node->output_gradient,
                     table_at(builder, node, node->tensor_gradients[0]));
}

const Op embedding_op = {.name = "embedding",
                         .fewest_inputs = 1,
                         .most_inputs = 1,
                         .parameters_size = sizeof(Indices),
                         .configure = configure_embedding,
                         .forward = embedding_forward,
                         .backward = embedding_backward};

static bool configure_segments(Layer *layer, const OpContext *context) {
    Indices *indices = layer->parameters;
    read_count(layer, context, "segments");
    Shape values = layer->inputs[0]->shape;
    const Layer *source = layer->inputs[1];
    indices->per_sample = true;
    indices->may_be_ignored = !source->op && source->index > 0 && context->classes > 0;
    layer->shape = (Shape){1, 1, indices->count, values.channels};
    if (!require_pixels(layer, context))
        return false;
    if (source->shape.axes ? !shape_same_pixels(values, source->shape)
                           : source->shape.channels != shape_pixels(values))
        return fail_layer(
            layer, context, "segment_sum needs one index for each position, but %s and %s",
            describe_layer(layer->inputs[0], context), describe_layer(source, context));
    return true;
}

static void segments_forward(Builder *builder, Node *node) {
    value_store(builder, node->inputs[1]);
    node->output = new_value(builder, node->layer->shape);
    sum_by_index(builder, node, node->inputs[0], node->output);
}

static void segments_backward(Builder *builder, Node *node) {
    if (node->layer->inputs[0]->needs_gradient)
        node->input_gradients[0] =
            gather(builder, node, node->output_gradient, node->inputs[0]->shape);
}

const Op segment_sum_op = {.name = "segment_sum",
                           .fewest_inputs = 2,
                           .most_inputs = 2,
                           .parameters_size = sizeof(Indices),
                           .configure = configure_segments,
                           .forward = segments_forward,
                           .backward = segments_backward};
