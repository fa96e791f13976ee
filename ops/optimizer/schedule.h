// The learning rate's course over a run: a linear warm-up, then a schedule over the other steps.
#pragma once

#include "runtime/settings.h"

typedef enum { SCHEDULE_CONSTANT, SCHEDULE_COSINE, SCHEDULE_POLY, SCHEDULE_STEP } ScheduleKind;

enum { MOST_MILESTONES = 64 };

typedef struct {
    ScheduleKind kind;
    int64_t warmup;
    float power, gamma;
    int64_t milestones[MOST_MILESTONES]; // ascending; none stands for the default two
    int milestone_count;
} Schedule;

// Reads the schedule's keys of [train].
Schedule read_schedule(Settings *train);

// Completes its canonical form, which depends on the length of the run.
void record_schedule(Settings *train, const Schedule *schedule, int64_t steps);

// The multiple of `lr` at `step`, which counts from 0 up to `steps`.
float schedule_factor(const Schedule *schedule, int64_t step, int64_t steps);
