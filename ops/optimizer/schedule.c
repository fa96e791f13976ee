#include "ops/optimizer/schedule.h"

#include "runtime/maths.h"
#include "runtime/text.h"

#include <inttypes.h>
#include <string.h>

static void read_milestones(Settings *train, Schedule *schedule) {
    const Setting *setting = settings_find(train, "milestones");
    int count = 0;
    const char **words = setting ? split_words(train->pool, setting->value, " \t,", &count) : NULL;
    if (count > MOST_MILESTONES) {
        settings_reject(train, "milestones", "there may be at most %d", MOST_MILESTONES);
        return;
    }
    for (int i = 0; i < count; i++) {
        int64_t *step = &schedule->milestones[i];
        if (!parse_integer(words[i], step) || *step <= (i ? step[-1] : 0))
            settings_reject(train, "milestones", "expected ascending steps, such as 600 900");
    }
    schedule->milestone_count = count;
}

Schedule read_schedule(Settings *train) {
    static const char *const kinds[] = {"constant", "cosine", "poly", "step"};
    Schedule schedule = {0};
    schedule.kind = settings_choice(train, "schedule", SCHEDULE_CONSTANT, kinds, COUNT_OF(kinds));
    schedule.warmup = settings_integer(train, "warmup", 0, 0, INT32_MAX);
    schedule.power = settings_float(train, "power", 0.9F, 0, 100);
    schedule.gamma = settings_float(train, "gamma", 0.1F, 0, 1);
    read_milestones(train, &schedule);
    static const struct {
        const char *key;
        ScheduleKind owner;
    } owned[] = {{"power", SCHEDULE_POLY}, {"gamma", SCHEDULE_STEP}, {"milestones", SCHEDULE_STEP}};
    for (int i = 0; i < COUNT_OF(owned); i++)
        if (schedule.kind != owned[i].owner && settings_find(train, owned[i].key))
            settings_reject(train, owned[i].key, "only schedule = %s has this",
                            kinds[owned[i].owner]);
    return schedule;
}

// The schedule with only the milestones that `step` has reached, the default ones included.
static Schedule reached_by(Schedule schedule, int64_t step, int64_t steps) {
    if (!schedule.milestone_count) {
        schedule.milestones[schedule.milestone_count++] = (steps + 1) / 2;
        schedule.milestones[schedule.milestone_count++] = steps - steps / 4;
    }
    while (schedule.milestone_count && schedule.milestones[schedule.milestone_count - 1] > step)
        schedule.milestone_count--;
    return schedule;
}

static const char *milestones_text(Pool *pool, Schedule schedule, int64_t steps) {
    Schedule reached = reached_by(schedule, steps - 1, steps);
    const char *words[MOST_MILESTONES];
    for (int i = 0; i < reached.milestone_count; i++)
        words[i] = pool_format(pool, "%" PRId64, reached.milestones[i]);
    return join_words(pool, words, reached.milestone_count, " ");
}

void record_schedule(Settings *train, const Schedule *schedule, int64_t steps) {
    const char *milestones = milestones_text(train->pool, *schedule, steps);
    bool stepped = schedule->kind == SCHEDULE_STEP;
    bool flat = schedule->kind == SCHEDULE_CONSTANT ||
                (schedule->kind == SCHEDULE_POLY && schedule->power == 0) ||
                (stepped && (schedule->gamma == 1 || !*milestones));
    if (flat) {
        settings_forget(train, "schedule");
        settings_forget(train, "power");
        settings_forget(train, "gamma");
    } else if (strcmp(milestones, milestones_text(train->pool, (Schedule){0}, steps)) != 0) {
        settings_record(train, "milestones", milestones);
    }
    if (schedule->warmup == 1 && (flat || stepped))
        settings_forget(train, "warmup");
}

static float stepped_factor(const Schedule *schedule, int64_t step, int64_t steps) {
    float factor = 1;
    for (int i = reached_by(*schedule, step, steps).milestone_count; i > 0; i--)
        factor *= schedule->gamma;
    return factor;
}

float schedule_factor(const Schedule *schedule, int64_t step, int64_t steps) {
    if (step < schedule->warmup)
        return (float)(step + 1) / (float)schedule->warmup;
    float length = (float)(steps - schedule->warmup);
    switch (schedule->kind) {
    case SCHEDULE_COSINE: {
        // (1 + cos x) / 2 = cos(x / 2)^2, which keeps its precision at the end of the run.
        float cosine = vec_cos_turns((float)(step - schedule->warmup) / length * 0.25F);
        return cosine * cosine;
    }
    case SCHEDULE_POLY:
        return step < steps ? vec_exp(schedule->power * vec_log((float)(steps - step) / length))
                            : 0;
    case SCHEDULE_STEP:
        return stepped_factor(schedule, step, steps);
    default:
        return 1;
    }
}
