#include "ops/optimizer/optimizer.h"

#include "ops/sums.h"
#include "runtime/random.h"

#include <math.h>

enum { UPDATE_SLOT_ROWS = 512 };

Optimizer read_optimizer(Settings *train) {
    static const char *const kinds[] = {"sgd", "adam", "adamw"};
    Optimizer optimizer = {0};
    UpdateRule *rule = &optimizer.rule;
    rule->kind = settings_choice(train, "optimizer", OPTIMIZER_ADAM, kinds, COUNT_OF(kinds));
    optimizer.learning_rate = settings_float(train, "lr", 1e-3F, 0, 1e30F);
    optimizer.schedule = read_schedule(train);
    rule->l2 = settings_float(train, "l2", 0, 0, 1e6F);
    rule->clip = settings_float(train, "clip", 0, 0, 1e18F);
    rule->weight_decay = settings_float(train, "weight_decay", 0, 0, 1e6F);
    rule->momentum = settings_float(train, "momentum", 0, 0, 1);
    rule->first_rate = 1 - settings_float(train, "beta1", 0.9F, 0, 0.999999F);
    rule->second_rate = 1 - settings_float(train, "beta2", 0.999F, 0, 0.999999F);
    rule->epsilon = settings_float(train, "eps", 1e-8F, 1e-30F, 1e6F);
    if (rule->kind != OPTIMIZER_SGD && rule->momentum > 0)
        settings_reject(train, "momentum", "only sgd has momentum; Adam has beta1");
    static const char *const adam_keys[] = {"beta1", "beta2", "eps"};
    for (int i = 0; i < COUNT_OF(adam_keys); i++)
        if (rule->kind == OPTIMIZER_SGD && settings_find(train, adam_keys[i]))
            settings_reject(train, adam_keys[i], "only adam and adamw have this");
    return optimizer;
}

int optimizer_moments(const Optimizer *optimizer) {
    return optimizer->rule.kind == OPTIMIZER_SGD ? optimizer->rule.momentum > 0 : 2;
}

const char *optimizer_moment_name(const Optimizer *optimizer, int moment) {
    if (optimizer->rule.kind == OPTIMIZER_SGD)
        return "momentum_buffer";
    return moment == 0 ? "exp_avg" : "exp_avg_sq";
}

// 1 - (1 - rate)^power by squaring, on the complements so that nothing cancels.
static float complement_of_power(float rate, int64_t power) {
    float result = 0;
    for (; power; power /= 2) {
        if (power % 2)
            result = fmaf(1 - result, rate, result);
        rate = fmaf(1 - rate, rate, rate);
    }
    return result;
}

StepInputs step_inputs_for(const Optimizer *optimizer, uint64_t seed, int64_t step, int64_t steps) {
    return (StepInputs){
        .step = step,
        .dither_key = random_bits(random_key(seed, "dither"), step, 0).word[0],
        .learning_rate =
            optimizer->learning_rate * schedule_factor(&optimizer->schedule, step, steps),
        .first_correction = complement_of_power(optimizer->rule.first_rate, step + 1),
        .second_correction = complement_of_power(optimizer->rule.second_rate, step + 1),
    };
}

static Gradients gradients_of(Builder *builder, const UpdateRule *rule,
                              const UpdateBuffers *buffers) {
    return (Gradients){reads(builder, buffers->gradients), factors_of(builder, buffers->factored),
                       reads(builder, buffers->row_rules), buffers->rule, 2 * rule->l2};
}

// The order is fixed by the state's shape: pairwise down each column, then over the columns.
static Ref squared_gradient_norm(Builder *builder, const UpdateRule *rule,
                                 const UpdateBuffers *buffers) {
    Grid grid = grid_of(1, buffers->rows, STATE_WIDTH);
    int slots = grid_slots_per_sample(grid);
    Ref by_slot = new_floats(builder, (size_t)slots * STATE_WIDTH);
    EMIT(builder, square_gradients, grid, SquareArguments,
         .gradients = gradients_of(builder, rule, buffers),
         .weights = reads(builder, buffers->weights), .sums = writes(builder, by_slot));
    Ref by_column = new_floats(builder, STATE_WIDTH);
    sum_rows(builder, stored_at(by_slot, STATE_WIDTH), 1, slots, STATE_WIDTH, by_column);
    Ref total = new_floats(builder, 1);
    sum_rows(builder, stored_at(by_column, 1), 1, STATE_WIDTH, 1, total);
    return total;
}

void emit_update(Builder *builder, const Optimizer *optimizer, const UpdateBuffers *buffers) {
    StepReport *report = address_of(builder, builder->step_report);
    Ref squared_norm = optimizer->rule.clip > 0
                           ? squared_gradient_norm(builder, &optimizer->rule, buffers)
                           : (Ref){0};
    Grid grid = {1, buffers->rows, STATE_WIDTH, UPDATE_SLOT_ROWS, STATE_WIDTH};
    EMIT(builder, update_weights, grid, UpdateArguments, .rule = optimizer->rule,
         .step = reads(builder, builder->step_inputs),
         .gradients = gradients_of(builder, &optimizer->rule, buffers),
         .squared_norm = reads(builder, squared_norm), .weights = writes(builder, buffers->weights),
         .moments = {writes(builder, buffers->moments[0]), writes(builder, buffers->moments[1])},
         .first_row = buffers->first_row, .digest = report ? report->digest : NULL,
         .fault = fault_here(builder));
}
