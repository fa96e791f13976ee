#include "tools/dettrain/progress.h"

#include "runtime/files.h"

#include <inttypes.h>
#include <unistd.h>

static const double terminal_interval = 0.2;
static const double shortest_log_interval = 2;
static const double longest_log_interval = 60;

Progress progress_start(int64_t first_step, int64_t last_step, int batch, bool hidden) {
    return (Progress){.hidden = hidden,
                      .terminal = isatty(STDERR_FILENO),
                      .batch = batch,
                      .first_step = first_step,
                      .last_step = last_step,
                      .start = seconds_now()};
}

// A long run's log thins out to a line a minute.
static bool is_due(const Progress *progress, double elapsed) {
    double since = elapsed - progress->shown_at;
    if (progress->terminal)
        return since >= terminal_interval;
    return since >= longest_log_interval ||
           (since >= shortest_log_interval && since >= elapsed / 10);
}

void progress_step(Progress *progress, int64_t step, double loss) {
    double elapsed = seconds_now() - progress->start;
    int64_t done = step - progress->first_step;
    progress->loss_total += loss;
    progress->loss_count++;
    if (progress->hidden ||
        !(done == 1 || step == progress->last_step || is_due(progress, elapsed)))
        return;
    long left = (long)(elapsed / (double)done * (double)(progress->last_step - step) + 0.5);
    fprintf(stderr,
            "%sstep %" PRId64 "/%" PRId64 "  loss %.4f  %.0f samples/s  %ld:%02ld:%02ld left%s",
            progress->terminal ? "\r" : "", step, progress->last_step,
            progress->loss_total / progress->loss_count, (double)done * progress->batch / elapsed,
            left / 3600, left / 60 % 60, left % 60, progress->terminal ? "\033[K" : "\n");
    progress->drawn = progress->terminal;
    progress->shown_at = elapsed;
    progress->loss_total = 0;
    progress->loss_count = 0;
}

void progress_pause(Progress *progress) {
    if (progress->drawn)
        fputc('\n', stderr);
    progress->drawn = false;
}
