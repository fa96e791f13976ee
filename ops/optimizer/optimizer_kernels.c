#include "ops/optimizer/optimizer_kernels.h"

#include "ops/digest.h"

#include <math.h>

INLINE RowRule rule_of_row(const Gradients *gradients, int row) {
    if (gradients->row_rules)
        return gradients->row_rules[row];
    return gradients->rule;
}

INLINE Vec load_gradient(const Gradients *gradients, int row, Tile tile, Vec weight) {
    Vec gradient =
        vec_load(gradients->values + (size_t)row * STATE_WIDTH + tile.channel, tile.lanes);
    bool penalized = gradients->penalty > 0 && rule_of_row(gradients, row).penalized;
    return penalized ? vec_fma(vec(gradients->penalty), weight, gradient) : gradient;
}

TILE_KERNEL(square_gradients, SquareArguments) {
    Vec terms[TILE_ROWS];
    EACH_ROW (tile, i) {
        int row = tile.row + i;
        Vec weight = vec_load(args->weights + (size_t)row * STATE_WIDTH + tile.channel, tile.lanes);
        Vec gradient = rule_of_row(&args->gradients, row).rate >= 0
                           ? load_gradient(&args->gradients, row, tile, weight)
                           : vec(0);
        terms[i] = gradient * gradient;
    }
    Vec sum = tile_sum(tile, terms);
    if (tile.leader)
        vec_store(args->sums + (size_t)tile.slot * STATE_WIDTH + tile.channel, sum, tile.lanes);
}

// As PyTorch's clip_grad_norm_, but a norm that overflows is a fault and not a factor of zero.
INLINE Vec clip_factor(const UpdateArguments *args) {
    if (!args->squared_norm)
        return vec(1);
    Vec norm = vec_sqrt(vec(*args->squared_norm));
    return vec_guard(vec_min(vec(args->rule.clip) / (norm + vec(1e-6F)), vec(1)), norm);
}

INLINE Vec sgd_update(const UpdateArguments *args, size_t index, int lanes, Vec weight,
                      Vec gradient, float rate) {
    if (args->moments[0]) {
        gradient =
            vec_fma(vec(args->rule.momentum), vec_load(args->moments[0] + index, lanes), gradient);
        vec_store(args->moments[0] + index, gradient, lanes);
    }
    return vec_fma(vec(-rate), gradient, weight);
}

// A weight with no gradient ends up with subnormal moments, on which a CPU's division and square
// root are several times slower. They are left out wherever they cannot change a bit of the result.
#define TINY_MOMENT 0x1p-100F

typedef struct {
    float first, second; // 1 / (1 - beta1^t) and 1 / sqrt(1 - beta2^t)
    float least_second;  // a smaller second moment gives the same denominator, eps
    float tiny_step;     // times the rate, 2^28 times the most that a tiny first moment can move
} Corrections;

INLINE Corrections corrections_of(const UpdateArguments *args) {
    float epsilon = args->rule.epsilon;
    Corrections corrections = {1 / args->step->first_correction,
                               1 / sqrtf(args->step->second_correction), 0,
                               TINY_MOMENT * 0x1p28F / epsilon};
    if (0x1p-63F * corrections.second < 0x1p-26F * epsilon)
        corrections.least_second = 0x1p-126F;
    return corrections;
}

// An overflow of the second moment would silently freeze the weight, so it poisons it instead.
INLINE Vec adam_update(const UpdateArguments *args, size_t index, int lanes, Vec weight,
                       Vec gradient, float rate, Corrections corrections) {
    const UpdateRule *rule = &args->rule;
    Vec first = vec_load(args->moments[0] + index, lanes);
    Vec second = vec_load(args->moments[1] + index, lanes);
    first = vec_fma(vec(rule->first_rate), gradient - first, first);
    second = vec_fma(vec(rule->second_rate), vec_fma(gradient, gradient, -second), second);
    vec_store(args->moments[0] + index, first, lanes);
    vec_store(args->moments[1] + index, second, lanes);
    Vec root = vec_sqrt(vec_max(second, vec(corrections.least_second)));
    Vec denominator = vec_fma(root, vec(corrections.second), vec(rule->epsilon));
    rate *= corrections.first;
    Vec unfelt = vec_select(vec_greater(vec_abs(weight), vec(rate * corrections.tiny_step)),
                            vec(TINY_MOMENT), vec(0));
    first = vec_select(vec_greater(unfelt, vec_abs(first)), vec(0), first);
    return vec_fma(vec(-rate), first / vec_guard(denominator, second), weight);
}

// Reports the first of a tile's rows that is not finite.
INLINE void report_fault(const UpdateArguments *args, Tile tile) {
    for (int row = tile.row; row < tile.row + tile.rows; row++) {
        Vec weight = vec_load(args->weights + (size_t)row * STATE_WIDTH + tile.channel, tile.lanes);
        Fault fault = {args->fault.word, args->fault.position + row};
        check_guard(fault, vec_zero_if_finite(weight), tile.lanes);
    }
}

TILE_KERNEL(update_weights, UpdateArguments) {
    const UpdateRule *rule = &args->rule;
    float learning_rate = args->step->learning_rate;
    Corrections corrections = corrections_of(args);
    Vec clip = clip_factor(args);
    Vec guard = vec(0);
    Digest digest = {{ints(0), ints(0)}};
    VecInt key = digest_key((uint32_t)(args->first_row + tile.row) * STATE_WIDTH + tile.channel);
    for (int row = tile.row; row < tile.row + tile.rows; row++) {
        size_t index = (size_t)row * STATE_WIDTH + tile.channel;
        Vec weight = vec_load(args->weights + index, tile.lanes);
        float row_rate = rule_of_row(&args->gradients, row).rate;
        if (row_rate >= 0) {
            float rate = learning_rate * row_rate;
            Vec gradient = load_gradient(&args->gradients, row, tile, weight) * clip;
            if (rule->kind == OPTIMIZER_ADAMW)
                weight = vec_fma(vec(-(rate * rule->weight_decay)), weight, weight);
            else
                gradient = vec_fma(vec(rule->weight_decay), weight, gradient);
            weight =
                rule->kind == OPTIMIZER_SGD
                    ? sgd_update(args, index, tile.lanes, weight, gradient, rate)
                    : adam_update(args, index, tile.lanes, weight, gradient, rate, corrections);
            vec_store(args->weights + index, weight, tile.lanes);
        }
        guard = vec_guard(guard, weight);
        digest_words(&digest, vec_bits(weight), key);
        key = key + ints(DIGEST_KEY_STEP * STATE_WIDTH);
    }
    if (mask_any(vec_differ(guard, guard), tile.lanes))
        report_fault(args, tile);
    add_digest(tile, args->digest, digest);
}
