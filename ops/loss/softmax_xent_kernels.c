#include "ops/loss/softmax_xent_kernels.h"

#include "ops/activation/activation_kernels.h"

typedef struct {
    Softmax softmax;
    Columns probabilities;
    Vec label;
    Mask ignored;
} XentRows;

INLINE void open_rows(XentRows *rows, const XentArguments *args, Tile tile) {
    int label_channels = args->indexed ? 1 : args->classes;
    open_softmax(&rows->softmax, args->logits, args->classes, args->classes, tile);
    open_columns(&rows->probabilities, args->labels, label_channels, label_channels, tile);
    rows->label = args->indexed ? vec_load(args->labels + tile.channel, tile.lanes) : vec(0);
    rows->ignored = vec_greater(vec(0), rows->label);
}

INLINE Vec target_of(XentRows *rows, const XentArguments *args, int index) {
    return args->indexed ? vec_select(vec_equal(rows->label, vec((float)index)), vec(1), vec(0))
                         : read_column(&rows->probabilities, index);
}

INLINE Vec class_weight(const XentArguments *args, int index) {
    return vec(args->class_weights ? args->class_weights[index] : 1);
}

// A class's share of a row's loss.
INLINE Vec share_of(const XentArguments *args, int index, Vec target) {
    return vec_fma(target, vec(args->kept), vec(args->spread)) * class_weight(args, index);
}

TILE_KERNEL(softmax_xent_forward, XentArguments) {
    if (!tile.rows)
        return;
    XentRows rows;
    open_rows(&rows, args, tile);
    Vec largest = rows.softmax.largest;
    Vec total = vec(0);
    Vec shares = vec(0);
    Vec shortfall = vec(0);
    Vec count = vec(0);
    for (int i = 0; i < args->classes; i++) {
        Vec logit = softmax_logit(&rows.softmax, i);
        Vec target = target_of(&rows, args, i);
        Vec share = share_of(args, i, target);
        total = total + vec_exp(logit - largest);
        shares = shares + share;
        shortfall = vec_fma(share, largest - logit, shortfall);
        count = vec_fma(target, class_weight(args, i), count);
    }
    Vec loss = vec_select(rows.ignored, vec(0), vec_fma(shares, vec_log(total), shortfall));
    Columns terms;
    open_columns(&terms, args->terms, LOSS_TERMS, LOSS_TERMS, tile);
    write_column(&terms, LOSS_SUM, loss);
    write_column(&terms, LOSS_COUNT, args->indexed ? count : vec(1));
    check_guard(args->fault, vec_guard(vec(0), loss), tile.lanes);
}

TILE_KERNEL(softmax_xent_backward, XentArguments) {
    if (!tile.rows)
        return;
    XentRows rows;
    Columns gradient;
    open_rows(&rows, args, tile);
    open_columns(&gradient, args->gradient, args->classes, args->classes, tile);
    Vec total = softmax_total(&rows.softmax);
    Vec shares = vec(0);
    for (int i = 0; i < args->classes; i++)
        shares = shares + share_of(args, i, target_of(&rows, args, i));
    Vec scale = loss_scale(args->weight, args->totals);
    for (int i = 0; i < args->classes; i++) {
        Vec probability = softmax_exponential(&rows.softmax, i) / total;
        Vec excess = probability * shares - share_of(args, i, target_of(&rows, args, i));
        write_column(&gradient, i, vec_select(rows.ignored, vec(0), excess * scale));
    }
}

TILE_KERNEL(store_constants, ConstantArguments) {
    for (int i = tile.channel; tile.rows && i < tile.channel + tile.lanes; i++)
        args->to[i] = args->values[i];
}
