#include "ops/loss/softmax_xent_kernels.h"

#include "runtime/maths.h"

typedef struct {
    Vec largest, total; // total = sum of exp(logit - largest), in class order
} Softmax;

INLINE Vec load_logit(const XentArguments *args, Tile tile, int index) {
    size_t stride = args->logits.stride;
    return vec_load_strided(args->logits.data + tile.channel * stride + index, stride, tile.lanes);
}

INLINE Softmax softmax_of(const XentArguments *args, Tile tile) {
    Softmax softmax = {load_logit(args, tile, 0), vec(0)};
    for (int i = 1; i < args->classes; i++)
        softmax.largest = vec_max(load_logit(args, tile, i), softmax.largest);
    for (int i = 0; i < args->classes; i++)
        softmax.total = softmax.total + vec_exp(load_logit(args, tile, i) - softmax.largest);
    return softmax;
}

TILE_KERNEL(softmax_xent_forward, XentArguments) {
    if (!tile.rows)
        return;
    Softmax softmax = softmax_of(args, tile);
    Vec label = vec_load(args->labels + tile.channel, tile.lanes);
    Vec chosen = softmax.largest;
    for (int i = 0; i < args->classes; i++)
        chosen = vec_select(vec_equal(label, vec((float)i)), load_logit(args, tile, i), chosen);
    Mask ignored = vec_greater(vec(0), label);
    Vec loss = vec_select(ignored, vec(0), vec_log(softmax.total) + (softmax.largest - chosen));
    float *terms = args->terms + (size_t)tile.channel * XENT_TERMS;
    vec_store_strided(terms + XENT_LOSS, XENT_TERMS, loss, tile.lanes);
    vec_store_strided(terms + XENT_COUNT, XENT_TERMS, vec_select(ignored, vec(0), vec(1)),
                      tile.lanes);
    check_guard(args->fault, vec_guard(vec(0), loss), tile.lanes);
}

TILE_KERNEL(softmax_xent_backward, XentArguments) {
    if (!tile.rows)
        return;
    Softmax softmax = softmax_of(args, tile);
    Vec label = vec_load(args->labels + tile.channel, tile.lanes);
    Mask ignored = vec_greater(vec(0), label);
    Vec scale = vec(args->weight) / vec(args->totals[XENT_COUNT]);
    for (int i = 0; i < args->classes; i++) {
        Vec probability = vec_exp(load_logit(args, tile, i) - softmax.largest) / softmax.total;
        Vec target = vec_select(vec_equal(label, vec((float)i)), vec(1), vec(0));
        vec_store_strided(args->gradient + (size_t)tile.channel * args->classes + i, args->classes,
                          vec_select(ignored, vec(0), (probability - target) * scale), tile.lanes);
    }
}
