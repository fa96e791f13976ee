#include "tools/dettrain/progress.h"

#include "runtime/clock.h"
#include "runtime/integers.h"
#include "runtime/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80, SHORTEST_BAR = 8, LONGEST_BAR = 30, TEXT_COLUMNS = 56 };

static const double terminal_interval = 0.2;
static const double shortest_log_interval = 2;
static const double longest_log_interval = 60;

Progress progress_start(int64_t first_step, int64_t last_step, int batch, bool hidden) {
    const char *kind = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    return (Progress){.hidden = hidden,
                      .terminal = isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0),
                      .coloured = !no_colour || !*no_colour,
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

// A line that wrapped could not be redrawn, so a narrow terminal loses the bar and then the end.
static void redraw(const Progress *progress, int64_t step, const char *text) {
    static const char full[LONGEST_BAR + 1] = "==============================";
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    int columns = (size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1;
    int length = min_int(LONGEST_BAR, columns - 3 - max_int(TEXT_COLUMNS, (int)strlen(text)));
    int filled = (int)(length * step / progress->last_step);
    if (length < SHORTEST_BAR)
        dprintf(STDERR_FILENO, "\r%.*s\033[K", columns, text);
    else
        dprintf(STDERR_FILENO, "\r[%s%-*.*s%s] %s\033[K", progress->coloured ? "\033[32m" : "",
                length, filled, full, progress->coloured ? "\033[0m" : "", text);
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
    char text[160];
    snprintf(text, sizeof text,
             "step %" PRId64 "/%" PRId64 "  loss %s  %.0f samples/s  %ld:%02ld:%02ld left", step,
             progress->last_step, score_text(progress->loss_total / progress->loss_count).text,
             (double)done * progress->batch / elapsed, left / 3600, left / 60 % 60, left % 60);
    if (progress->terminal)
        redraw(progress, step, text);
    else
        fprintf(stderr, "%s\n", text);
    progress->drawn = progress->terminal;
    progress->shown_at = elapsed;
    progress->loss_total = 0;
    progress->loss_count = 0;
}

void progress_values(Progress *progress, int64_t step, const char *const *names,
                     const double *values, int count) {
    if (progress->hidden)
        return;
    dprintf(STDERR_FILENO, "%sstep %" PRId64, progress->drawn ? "\r\033[K" : "", step);
    for (int i = 0; i < count; i++)
        if (!isnan(values[i]))
            fprintf(stderr, "  %s %s", names[i], score_text(values[i]).text);
    fputc('\n', stderr);
    progress->drawn = false;
}

void progress_pause(Progress *progress) {
    if (progress->drawn)
        fputc('\n', stderr);
    progress->drawn = false;
}
