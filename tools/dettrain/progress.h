// Training progress on standard error: a bar that is redrawn on a terminal, and a line every few
// seconds in a log.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool hidden, terminal, coloured, drawn;
    int batch;
    int64_t first_step, last_step;
    double start, shown_at;
    double loss_total; // since it was last shown
    int loss_count;
} Progress;

Progress progress_start(int64_t first_step, int64_t last_step, int batch, bool hidden);

// `step` counts the finished steps.
void progress_step(Progress *progress, int64_t step, double loss);

// A line that stays, above the bar.
void progress_values(Progress *progress, int64_t step, const char *const *names,
                     const double *values, int count);

// Ends the redrawn line, before anything else is printed.
void progress_pause(Progress *progress);
