// dettrain summary
#include "graph/checkpoint.h"
#include "runtime/text.h"
#include "tools/dettrain/commands.h"
#include "tools/dettrain/run/folder.h"
#include "tools/dettrain/run/history.h"
#include "tools/dettrain/run/identity.h"

#include <inttypes.h>

typedef struct {
    const char *folder;
    int64_t seed, steps;
    json_t *metadata;
    Table rows;
} Run;

static bool read_run(Pool *pool, Run *run, Error *error) {
    if (!exists_in(run->folder, FINAL_CHECKPOINT))
        return fail_input(error, "%s is not the folder of a finished run: it has no %s",
                          run->folder, FINAL_CHECKPOINT);
    Checkpoint checkpoint;
    bool read = checkpoint_open(&checkpoint, path_in(pool, run->folder, FINAL_CHECKPOINT), error);
    run->metadata = json_incref(tensor_file_all_metadata(&checkpoint.file));
    run->steps = read ? checkpoint.step : 0;
    checkpoint_close(&checkpoint);
    json_t *facts = identity_of(run->metadata);
    const char *seed = json_string_value(json_object_get(facts, "train.seed"));
    if (!seed || !parse_integer(seed, &run->seed))
        read = fail_input(error, "%s: the checkpoint has no settings", run->folder);
    json_decref(facts);
    Table *rows = &run->rows;
    return read && table_read(pool, run->folder, "metrics.csv", rows, error) &&
           ((rows->rows && table_step(rows, rows->rows - 1) == run->steps) ||
            fail_input(error, "%s: metrics.csv has no row for the last step", run->folder));
}

static bool check_alike(Pool *pool, const Run *runs, int index, Error *error) {
    const Run *run = &runs[index];
    Differences changes =
        compare_identities(pool, runs->metadata, pool_format(pool, "in %s", runs->folder),
                           run->metadata, pool_format(pool, "in %s", run->folder), "train.seed");
    if (changes.count)
        return fail_input(error, "the runs differ in more than the seed:%s",
                          differences_text(pool, changes));
    for (int i = 0; i < index; i++)
        if (runs[i].seed == run->seed)
            return fail_input(error, "%s and %s both have seed %" PRId64 ", so they are one run",
                              runs[i].folder, run->folder, run->seed);
    return true;
}

static double last_value(const Run *run, const char *column) {
    return table_value(&run->rows, run->rows.rows - 1, column);
}

// Over the runs where the value is defined. The deviation is the sample's, with n - 1.
static json_t *statistics(const Run *runs, int count, const char *column) {
    json_t *values = json_array();
    int defined = 0;
    double total = 0;
    double least = NAN;
    double most = NAN;
    for (int i = 0; i < count; i++) {
        double value = last_value(&runs[i], column);
        json_array_append_new(values, json_finite(value));
        defined += !isnan(value);
        total += isnan(value) ? 0 : value;
        least = fmin(least, value);
        most = fmax(most, value);
    }
    double mean = defined ? total / defined : NAN;
    double squares = 0;
    for (int i = 0; i < count; i++) {
        double gap = last_value(&runs[i], column) - mean;
        squares += isnan(gap) ? 0 : gap * gap;
    }
    return json_pack("{s:i, s:o, s:o, s:o, s:o, s:o}", "n", defined, "mean", json_finite(mean),
                     "std", json_finite(defined > 1 ? sqrt(squares / (defined - 1)) : NAN), "min",
                     json_finite(least), "max", json_finite(most), "values", values);
}

static void print_table(const Run *runs, int count, json_t *metrics) {
    static const char *const columns[] = {"mean", "std", "min", "max"};
    printf("%d run%s of %" PRId64 " steps, with seed%s", count, count == 1 ? "" : "s", runs->steps,
           count == 1 ? "" : "s");
    for (int i = 0; i < count; i++)
        printf(" %" PRId64, runs[i].seed);
    printf("\n\n%-15s %3s", "metric", "n");
    for (int i = 0; i < COUNT_OF(columns); i++)
        printf(" %9s", columns[i]);
    const char *name = NULL;
    json_t *metric = NULL;
    json_object_foreach(metrics, name, metric) {
        printf("\n%-15s %3d", name, (int)json_integer_value(json_object_get(metric, "n")));
        for (int i = 0; i < COUNT_OF(columns); i++) {
            const json_t *value = json_object_get(metric, columns[i]);
            if (json_is_null(value))
                printf(" %9s", "-");
            else
                printf(" %9s", score_text(json_real_value(value)).text);
        }
    }
    putchar('\n');
}

static void summarize(const Run *runs, int count, bool as_json) {
    json_t *metrics = json_object();
    json_t *listed = json_array();
    for (int i = 1; i < runs->rows.columns; i++)
        json_object_set_new(metrics, runs->rows.names[i],
                            statistics(runs, count, runs->rows.names[i]));
    for (int i = 0; i < count; i++)
        json_array_append_new(listed, json_pack("{s:o, s:I}", "folder", json_text(runs[i].folder),
                                                "seed", (json_int_t)runs[i].seed));
    json_t *all = json_pack("{s:i, s:I, s:o, s:o}", "n", count, "steps", (json_int_t)runs->steps,
                            "runs", listed, "metrics", metrics);
    if (as_json)
        json_print(json_incref(all));
    else
        print_table(runs, count, metrics);
    json_decref(all);
}

bool command_summary(const Arguments *arguments, Error *error) {
    Pool pool = {0};
    int count = arguments->file_count;
    Run *runs = POOL_NEW(&pool, Run, count);
    bool read = true;
    for (int i = 0; i < count && read; i++) {
        runs[i].folder = arguments->files[i];
        read = read_run(&pool, &runs[i], error) && check_alike(&pool, runs, i, error);
    }
    if (read)
        summarize(runs, count, has_option(arguments, OPTION_JSON));
    for (int i = 0; i < count; i++)
        json_decref(runs[i].metadata);
    pool_release(&pool);
    return read;
}
