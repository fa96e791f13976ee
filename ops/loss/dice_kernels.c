#include "ops/loss/dice_kernels.h"

INLINE size_t index_of(const DiceArguments *args, Tile tile, int row) {
    return (tile.offset + row) * args->channels + tile.channel;
}

TILE_KERNEL(dice_sums, DiceArguments) {
    Vec overlaps[TILE_ROWS];
    Vec masses[TILE_ROWS];
    EACH_ROW (tile, i) {
        Vec probability = vec_load(args->probabilities + index_of(args, tile, i), tile.lanes);
        Vec target = vec_load(args->targets + index_of(args, tile, i), tile.lanes);
        Mask ignored = vec_greater(vec(0), target);
        overlaps[i] = vec_select(ignored, vec(0), probability * target);
        masses[i] = vec_select(ignored, vec(0), probability + target);
    }
    Vec overlap = tile_sum(tile, overlaps);
    store_slot_pair(args->result, args->channels, tile, overlap, tile_sum(tile, masses));
}

typedef struct {
    Vec score, denominator;
} Dice;

INLINE Dice dice_of(const DiceArguments *args, Tile tile) {
    const float *sums = args->sums + (size_t)tile.sample * 2 * args->channels + tile.channel;
    Dice dice;
    dice.denominator = vec_load(sums + args->channels, tile.lanes) + vec(args->smooth);
    dice.score = vec_fma(vec(2), vec_load(sums, tile.lanes), vec(args->smooth)) / dice.denominator;
    return dice;
}

TILE_KERNEL(dice_terms, DiceArguments) {
    int lanes = tile.rows ? tile.lanes : 0;
    float *terms = args->result + index_of(args, tile, 0) * LOSS_TERMS;
    vec_store_strided(terms + LOSS_SUM, LOSS_TERMS, vec(1) - dice_of(args, tile).score, lanes);
    vec_store_strided(terms + LOSS_COUNT, LOSS_TERMS, vec(1), lanes);
}

TILE_KERNEL(dice_backward, DiceArguments) {
    Dice dice = dice_of(args, tile);
    Vec scale = loss_scale(args->weight, args->totals) / dice.denominator;
    for (int i = 0; i < tile.rows; i++) {
        Vec target = vec_load(args->targets + index_of(args, tile, i), tile.lanes);
        Vec gradient = vec_fma(vec(-2), target, dice.score) * scale;
        vec_store(args->result + index_of(args, tile, i),
                  vec_select(vec_greater(vec(0), target), vec(0), gradient), tile.lanes);
    }
}
