#include "ops/optimizer/optimizer_kernels.h"

#include "ops/digest.h"

#include <math.h>

INLINE RowRule rule_of_row(const Gradients *gradients, int row) {
    if (gradients->row_rules)
        return gradients->row_rules[row];
    return gradients->rule;
}

INLINE Vec with_penalty(const Gradients *gradients, RowRule rule, Vec gradient, Vec weight) {
    bool penalized = gradients->penalty > 0 && rule.penalized;
    return penalized ? vec_fma(vec(gradients->penalty), weight, gradient) : gradient;
}

TILE_KERNEL(square_gradients, SquareArguments) {
    const Gradients *gradients = &args->gradients;
    Vec terms[TILE_ROWS];
    EACH_ROW (tile, i) {
        RowRule rule = rule_of_row(gradients, tile.row + i);
        size_t index = (size_t)(tile.row + i) * STATE_WIDTH + tile.channel;
        Vec gradient = vec(0);
        if (rule.rate >= 0)
            gradient =
                with_penalty(gradients, rule, vec_load(gradients->values + index, tile.lanes),
                             vec_load(args->weights + index, tile.lanes));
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

enum {
    // A CPU's first vector takes whole rows, so that it goes through memory once and in order.
    STRIDE = SPECIALIZES_LOOPS ? (int)LANES : (int)STATE_WIDTH,
    LONGEST_RUN = 64,
};

// Rows with one rule, from the tile's first channel.
typedef struct {
    size_t first;
    int floats, lanes;
    RowRule rule;
    const float *gradients;
} Run;

typedef struct {
    Corrections corrections;
    Vec clip, guard;
    Digest digest;
} Updater;

INLINE Run run_from(const Gradients *gradients, Tile tile, int row) {
    RowRule rule = rule_of_row(gradients, row);
    int most = min_int(LONGEST_RUN, tile.row + tile.rows - row);
    int rows = gradients->row_rules ? 1 : most;
    while (rows < most && gradients->row_rules[row + rows].rate == rule.rate &&
           gradients->row_rules[row + rows].penalized == rule.penalized)
        rows++;
    size_t first = (size_t)row * STATE_WIDTH + tile.channel;
    Run run = {first, rows * STATE_WIDTH, SPECIALIZES_LOOPS ? LANES : tile.lanes, rule, NULL};
    return run;
}

INLINE void update_run(const UpdateArguments *args, Updater *updater, Run run, bool trained,
                       OptimizerKind kind) {
    float rate = args->step->learning_rate * run.rule.rate;
    float decay = args->rule.weight_decay;
    VecInt key = digest_key((uint32_t)args->first_row * STATE_WIDTH + (uint32_t)run.first);
    for (int at = 0; at < run.floats; at += STRIDE) {
        size_t index = run.first + at;
        Vec weight = vec_load(args->weights + index, run.lanes);
        if (trained) {
            Vec gradient = vec_load(run.gradients + at, run.lanes);
            gradient = with_penalty(&args->gradients, run.rule, gradient, weight) * updater->clip;
            if (kind == OPTIMIZER_ADAMW)
                weight = vec_fma(vec(-(rate * decay)), weight, weight);
            else
                gradient = vec_fma(vec(decay), weight, gradient);
            weight = kind == OPTIMIZER_SGD
                         ? sgd_update(args, index, run.lanes, weight, gradient, rate)
                         : adam_update(args, index, run.lanes, weight, gradient, rate,
                                       updater->corrections);
            vec_store(args->weights + index, weight, run.lanes);
        }
        updater->guard = vec_guard(updater->guard, weight);
        digest_words(&updater->digest, vec_bits(weight), key);
        key = key + ints(DIGEST_KEY_STEP * STRIDE);
    }
}

// Reports the first of a tile's rows that is not finite.
INLINE void report_fault(const UpdateArguments *args, Tile tile) {
    const float *weights = args->weights + (size_t)tile.row * STATE_WIDTH + tile.channel;
    for (int at = 0; at < tile.rows * STATE_WIDTH; at += STRIDE) {
        Fault fault = {args->fault.word, args->fault.position + tile.row + at / STATE_WIDTH};
        check_guard(fault, vec_zero_if_finite(vec_load(weights + at, tile.lanes)), tile.lanes);
    }
}

TILE_KERNEL(update_weights, UpdateArguments) {
    if (SPECIALIZES_LOOPS && tile.channel > 0)
        return;
    Updater updater = {corrections_of(args), clip_factor(args), vec(0), {{ints(0), ints(0)}}};
    float multiplied[SPECIALIZES_LOOPS ? LONGEST_RUN * STATE_WIDTH : 1];
    for (int row = tile.row; row < tile.row + tile.rows;) {
        Run run = run_from(&args->gradients, tile, row);
        row += run.floats / STATE_WIDTH;
        OptimizerKind kind = args->rule.kind;
        if (run.rule.rate < 0) {
            update_run(args, &updater, run, false, kind);
            continue;
        }
        bool factored = SPECIALIZES_LOOPS && args->gradients.factors.input;
        if (factored)
            multiply_factors(&args->gradients.factors, (int)run.first, run.floats, multiplied);
        run.gradients = factored ? multiplied : args->gradients.values + run.first;
        if (SPECIALIZES_LOOPS && kind == OPTIMIZER_ADAM)
            update_run(args, &updater, run, true, OPTIMIZER_ADAM);
        else
            update_run(args, &updater, run, true, kind);
    }
    if (mask_any(vec_differ(updater.guard, updater.guard), tile.lanes))
        report_fault(args, tile);
    add_digest(tile, args->digest, updater.digest);
}
