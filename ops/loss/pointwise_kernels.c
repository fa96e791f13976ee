#include "ops/loss/pointwise_kernels.h"

#include "ops/columns.h"
#include "runtime/maths.h"

typedef struct {
    size_t index;
    int lanes;
    Vec output, target;
    Mask ignored;
} Dealt;

// Whether a CPU's tile counts every value, so that its loop need test none.
INLINE bool counts_all(const PointwiseLossArguments *args, Tile tile) {
    return SPECIALIZES_LOOPS && !args->indexed &&
           tile.row + tile.rows <= args->size / DEALT_COLUMNS;
}

INLINE Dealt load_dealt(const PointwiseLossArguments *args, Tile tile, int row, bool all) {
    int place = (tile.row + row) * DEALT_COLUMNS + tile.channel;
    Dealt dealt;
    dealt.index = (size_t)tile.sample * args->size + place;
    dealt.lanes = all ? LANES : clamp_int(args->size - place, 0, tile.lanes);
    dealt.output = vec_load(args->outputs + dealt.index, dealt.lanes);
    dealt.target = vec_load(args->targets + dealt.index, dealt.lanes);
    Mask present = vec_greater(vec((float)dealt.lanes), ints_to_vec(ints_lane_index()));
    dealt.ignored =
        vec_greater(vec(0), vec_select(present, args->indexed ? dealt.target : vec(0), vec(-1)));
    return dealt;
}

INLINE Vec sigmoid_xent(Vec logit, Vec target) {
    return vec_fma(-logit, target, vec_max(logit, vec(0))) +
           vec_log(vec(1) + vec_exp(-vec_abs(logit)));
}

INLINE Vec loss_of(const PointwiseLossArguments *args, Dealt dealt) {
    Vec error = dealt.output - dealt.target;
    return args->squared ? error * error : sigmoid_xent(dealt.output, dealt.target);
}

TILE_KERNEL(pointwise_loss_forward, PointwiseLossArguments) {
    Vec losses[TILE_ROWS];
    Vec count = vec((float)tile.rows);
    if (counts_all(args, tile)) {
        EACH_ROW (tile, i) {
            losses[i] = loss_of(args, load_dealt(args, tile, i, true));
        }
    } else {
        Vec counts[TILE_ROWS];
        EACH_ROW (tile, i) {
            Dealt dealt = load_dealt(args, tile, i, false);
            losses[i] = vec_select(dealt.ignored, vec(0), loss_of(args, dealt));
            counts[i] = vec_select(dealt.ignored, vec(0), vec(1));
        }
        count = tile_sum(tile, counts);
    }
    Vec sum = tile_sum(tile, losses);
    if (!tile.leader)
        return;
    float *sums = args->sums + ((size_t)tile.slot * DEALT_COLUMNS + tile.channel) * LOSS_TERMS;
    vec_store_strided(sums + LOSS_SUM, LOSS_TERMS, sum, tile.lanes);
    vec_store_strided(sums + LOSS_COUNT, LOSS_TERMS, count, tile.lanes);
    check_guard(args->fault, vec_guard(vec(0), sum), tile.lanes);
}

INLINE void write_gradients(const PointwiseLossArguments *args, Tile tile, bool all) {
    Vec scale = loss_scale(args->weight, args->totals);
    Vec guard = vec(0);
    for (int i = 0; i < tile.rows; i++) {
        Dealt dealt = load_dealt(args, tile, i, all);
        Vec slope = args->squared ? (dealt.output - dealt.target) * vec(2)
                                  : vec_sigmoid(dealt.output) - dealt.target;
        Vec gradient = all ? slope * scale : vec_select(dealt.ignored, vec(0), slope * scale);
        guard = vec_guard(guard, gradient);
        vec_store(args->gradient + dealt.index, gradient, dealt.lanes);
    }
    check_guard(args->fault, guard, tile.lanes);
}

TILE_KERNEL(pointwise_loss_backward, PointwiseLossArguments) {
    if (counts_all(args, tile))
        write_gradients(args, tile, true);
    else
        write_gradients(args, tile, false);
}

TILE_KERNEL(expand_labels, ExpandLabelsArguments) {
    if (!tile.rows)
        return;
    Columns targets;
    open_columns(&targets, args->targets, args->channels, args->channels, tile);
    Vec label = vec_load(args->labels + tile.channel, tile.lanes);
    Vec otherwise = vec_select(vec_greater(vec(0), label), vec(-1), vec(0));
    for (int i = 0; i < args->channels; i++)
        write_column(&targets, i, vec_select(vec_equal(label, vec((float)i)), vec(1), otherwise));
}
