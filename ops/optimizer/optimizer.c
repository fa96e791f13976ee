#include "ops/optimizer/optimizer.h"

#include "runtime/maths.h"
#include "runtime/random.h"

enum { UPDATE_SLOT_ROWS = 512 };

Optimizer read_optimizer(Settings *train) {
    static const char *const kinds[] = {"sgd", "adam", "adamw"};
    static const char *const schedules[] = {"constant", "cosine"};
    Optimizer optimizer = {0};
    UpdateRule *rule = &optimizer.rule;
    rule->kind = settings_choice(train, "optimizer", OPTIMIZER_ADAM, kinds, COUNT_OF(kinds));
    optimizer.learning_rate = settings_float(train, "lr", 1e-3F, 0, 1e30F);
    optimizer.schedule =
        settings_choice(train, "schedule", SCHEDULE_CONSTANT, schedules, COUNT_OF(schedules));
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
    float factor = 1;
    if (optimizer->schedule == SCHEDULE_COSINE) {
        // (1 + cos x) / 2 = cos(x / 2)^2, which keeps its precision at the end of the run.
        float cosine = vec_cos_turns((float)step / (float)steps * 0.25F);
        factor = cosine * cosine;
    }
    return (StepInputs){
        .step = step,
        .dither_key = random_bits(random_key(seed, "dither"), step, 0).word[0],
        .learning_rate = optimizer->learning_rate * factor,
        .first_correction = complement_of_power(optimizer->rule.first_rate, step + 1),
        .second_correction = complement_of_power(optimizer->rule.second_rate, step + 1),
    };
}

void emit_update(Builder *builder, const Optimizer *optimizer, const UpdateBuffers *buffers) {
    StepReport *report = address_of(builder, builder->step_report);
    Grid grid = {1, buffers->rows, STATE_WIDTH, UPDATE_SLOT_ROWS, STATE_WIDTH};
    EMIT(builder, update_weights, grid, UpdateArguments, .rule = optimizer->rule,
         .step = reads(builder, builder->step_inputs),
         .row_rates = reads(builder, buffers->row_rates),
         .gradients = reads(builder, buffers->gradients),
         .weights = writes(builder, buffers->weights),
         .moments = {writes(builder, buffers->moments[0]), writes(builder, buffers->moments[1])},
         .digest = report ? report->digest : NULL, .fault = fault_here(builder));
}
