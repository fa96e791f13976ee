#include "ops/op.h"

#include "runtime/text.h"

#include <assert.h>

// The table of ops. Each row names a `const Op NAME_op` in one of the folders beside this file.
#define EACH_OP(ROW)                                                                               \
    ROW(add)                                                                                       \
    ROW(avgpool)                                                                                   \
    ROW(batchnorm)                                                                                 \
    ROW(concat)                                                                                    \
    ROW(conv)                                                                                      \
    ROW(deconv)                                                                                    \
    ROW(dense)                                                                                     \
    ROW(dice_loss)                                                                                 \
    ROW(dropout)                                                                                   \
    ROW(embedding)                                                                                 \
    ROW(flatten)                                                                                   \
    ROW(gelu)                                                                                      \
    ROW(globalpool)                                                                                \
    ROW(groupnorm)                                                                                 \
    ROW(leaky_relu)                                                                                \
    ROW(maxpool)                                                                                   \
    ROW(mse)                                                                                       \
    ROW(mul)                                                                                       \
    ROW(relu)                                                                                      \
    ROW(scale)                                                                                     \
    ROW(segment_sum)                                                                               \
    ROW(sigmoid)                                                                                   \
    ROW(sigmoid_xent)                                                                              \
    ROW(silu)                                                                                      \
    ROW(softmax)                                                                                   \
    ROW(softmax_xent)                                                                              \
    ROW(tanh)                                                                                      \
    ROW(upsample)

#define DECLARATION(name) extern const Op name##_op;
#define ADDRESS(name) &name##_op,
#define NAME(name) #name,

EACH_OP(DECLARATION)
static const Op *const ops[] = {EACH_OP(ADDRESS)};
static const char *const names[] = {EACH_OP(NAME)};

const Op *find_op(const char *name) {
    int index = find_word(name, names, COUNT_OF(names));
    return index < 0 ? NULL : ops[index];
}

const char *const *op_names(int *count) {
    *count = COUNT_OF(names);
    return names;
}

Tensor *add_tensor(Layer *layer, const OpContext *context, const char *suffix, int rank,
                   const int *extents) {
    assert(layer->tensor_count < MOST_LAYER_TENSORS);
    Tensor *tensor = &layer->tensors[layer->tensor_count++];
    *tensor = (Tensor){
        .name = pool_format(context->pool, "%s.%s", layer->name, suffix), .rank = rank, .size = 1};
    for (int axis = rank - 1; axis >= 0; axis--) {
        tensor->extents[axis] = extents[axis];
        tensor->strides[axis] = tensor->size;
        if (__builtin_mul_overflow(tensor->size, (size_t)extents[axis], &tensor->size))
            tensor->size = SIZE_MAX;
    }
    return tensor;
}

View take_earlier_gradient(Builder *builder, Node *node, int input) {
    Value *earlier = node->earlier_gradients[input];
    if (!earlier || !builder->fusion)
        return (View){0};
    node->earlier_gradients[input] = NULL;
    return value_store(builder, earlier);
}

bool configure_pointwise(Layer *layer, const OpContext *context) {
    (void)context;
    layer->shape = layer->inputs[0]->shape;
    return true;
}

bool require_pixels(const Layer *layer, const OpContext *context) {
    return layer->inputs[0]->shape.axes > 0 ||
           fail_layer(layer, context, "%s needs an image or a signal, but %s features",
                      layer->op->name, describe_layer(layer->inputs[0], context));
}

const char *describe_layer(const Layer *layer, const OpContext *context) {
    return pool_format(context->pool, "'%s' is %s", layer->name, shape_text(layer->shape).text);
}
