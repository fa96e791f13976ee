#include "tools/dettrain/run/logs.h"

#include "runtime/clock.h"
#include "runtime/files.h"
#include "runtime/text.h"
#include "tools/dettrain/run/events.h"
#include "tools/dettrain/run/history.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const char *const step_columns[] = {"batch_loss", "lr"};
static const double flush_seconds = 1; // for whoever is watching

static bool fail_writing(const Logs *logs, Error *error) {
    return fail(error, "cannot write the logs in %s: %s", logs->folder, strerror(errno));
}

static bool flush(Logs *logs, Error *error) {
    logs->flushed_at = seconds_now();
    for (Log log = 0; log < LOG_COUNT; log++)
        if (logs->files[log] && (fflush(logs->files[log]) != 0 || ferror(logs->files[log])))
            return fail_writing(logs, error);
    return true;
}

bool logs_sync(Logs *logs, Error *error) {
    bool synced = flush(logs, error);
    for (Log log = 0; log < LOG_EVENTS && synced; log++)
        synced = fdatasync(fileno(logs->files[log])) == 0 || fail_writing(logs, error);
    return synced;
}

// Keeps the header and the whole lines up to `step`, and drops whatever a crash left after them.
// Returns the number of lines kept besides the header, or -1.
static int64_t cut_back(FILE *file, const char *header, int64_t step) {
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    int64_t count = 0;
    rewind(file);
    ssize_t length = 0;
    for (; (length = getline(&line, &capacity, file)) > 0; kept += length) {
        char *end = NULL;
        bool is_header = header && kept == 0;
        if (line[length - 1] != '\n' || strlen(line) != (size_t)length ||
            (!is_header && (strtoll(line, &end, 10) > step || end == line)))
            break;
        count += !is_header;
    }
    free(line);
    if (ferror(file) || (length < 0 && !feof(file)) || ftruncate(fileno(file), kept) != 0 ||
        fseek(file, 0, SEEK_END) != 0)
        return -1;
    if (header && kept == 0)
        fprintf(file, "step,%s\n", header);
    return count;
}

static bool open_text_logs(Logs *logs, RunFolder *folder, const Row *row, int64_t step,
                           Error *error) {
    Pool *pool = &folder->pool;
    const char *names[] = {"trace.txt", "steps.csv", "metrics.csv"};
    const char *headers[] = {NULL, join_words(pool, step_columns, COUNT_OF(step_columns), ","),
                             join_words(pool, row->names, row->count, ",")};
    for (Log log = 0; log < LOG_EVENTS; log++) {
        const char *path = path_in(pool, folder->path, names[log]);
        // The folder may be someone else's, with a link to a file of ours.
        FILE *file = logs->files[log] =
            log == LOG_TRACE
                ? folder->trace
                : open_regular_file(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW, error);
        if (!file)
            return false;
        int64_t lines = cut_back(file, headers[log], step);
        if (lines < 0)
            return fail_writing(logs, error);
        if (log != LOG_METRICS && lines != step)
            return fail_input(error,
                              "%s has %" PRId64 " steps, but the checkpoint is at step %" PRId64,
                              path, lines, step);
    }
    return flush(logs, error);
}

static void note_row(Logs *logs, int64_t step, const char *column, double value) {
    logs->row_step = step;
    logs->loss_total = 0;
    if (column && is_better(column, value, logs->best_value)) {
        logs->best_step = step;
        logs->best_value = value;
    }
}

static bool catch_up(Logs *logs, const Row *row, Error *error) {
    Pool pool = {0};
    Table rows;
    Table steps;
    const char *best = row->best < 0 ? NULL : row->names[row->best];
    bool read = table_read(&pool, logs->folder, "metrics.csv", &rows, error) &&
                table_read(&pool, logs->folder, "steps.csv", &steps, error);
    for (size_t i = 0; read && i < rows.rows; i++)
        note_row(logs, table_step(&rows, i), best, best ? table_value(&rows, i, best) : 0);
    for (size_t i = 0; read && i < steps.rows; i++)
        if (table_step(&steps, i) > logs->row_step)
            logs->loss_total += (float)table_value(&steps, i, step_columns[0]);
    pool_release(&pool);
    return read;
}

bool logs_open(Logs *logs, RunFolder *folder, const Row *row, int64_t step, Error *error) {
    *logs = (Logs){.folder = folder->path, .row_step = -1, .best_step = -1, .best_value = NAN};
    if (!open_text_logs(logs, folder, row, step, error) || !catch_up(logs, row, error))
        return false;
    // TensorBoard reads a folder's files in the order of their names.
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const char *name = pool_format(&folder->pool, "events.out.tfevents.%lld.%09ld.dettrain",
                                   (long long)now.tv_sec, now.tv_nsec);
    logs->files[LOG_EVENTS] = fopen(path_in(&folder->pool, folder->path, name), "wxe");
    if (!logs->files[LOG_EVENTS])
        return fail_writing(logs, error);
    events_begin(logs->files[LOG_EVENTS], step + 1);
    return true;
}

void logs_close(Logs *logs) {
    for (Log log = LOG_STEPS; log < LOG_COUNT; log++)
        if (logs->files[log])
            fclose(logs->files[log]);
}

static void add_values(Logs *logs, Log log, int64_t step, const char *const *names,
                       const double *values, int count) {
    FILE *file = logs->files[log];
    fprintf(file, "%" PRId64, step);
    for (int i = 0; i < count; i++) {
        fputc(',', file);
        if (!isnan(values[i]))
            fprintf(file, "%.9g", values[i]);
    }
    fputc('\n', file);
    events_add(logs->files[LOG_EVENTS], step, names, values, count);
}

bool logs_add_step(Logs *logs, int64_t step, uint64_t digest, float loss, float rate,
                   Error *error) {
    fprintf(logs->files[LOG_TRACE], "%" PRId64 " %016" PRIx64 "\n", step, digest);
    add_values(logs, LOG_STEPS, step, step_columns, (double[]){loss, rate}, COUNT_OF(step_columns));
    logs->loss_total += loss;
    return seconds_now() - logs->flushed_at < flush_seconds || flush(logs, error);
}

bool logs_add_row(Logs *logs, int64_t step, const Row *row, Error *error) {
    add_values(logs, LOG_METRICS, step, row->names, row->values, row->count);
    note_row(logs, step, row->best < 0 ? NULL : row->names[row->best],
             row->values[max_int(0, row->best)]);
    return flush(logs, error);
}

double logs_train_loss(const Logs *logs, int64_t step) {
    int64_t count = step - (logs->row_step < 0 ? 0 : logs->row_step);
    return count ? logs->loss_total / (double)count : NAN;
}
