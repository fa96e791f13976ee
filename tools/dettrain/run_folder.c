#include "tools/dettrain/run_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

const char *run_folder_file(RunFolder *folder, const char *name) {
    return pool_format(&folder->pool, "%s/%s", folder->path, name);
}

// mkdir is atomic, so jobs that start together get different folders.
static bool claim_next_free(RunFolder *folder, const char *model_path, Error *error) {
    const char *slash = strrchr(model_path, '/');
    char *name = pool_format(&folder->pool, "%s", slash ? slash + 1 : model_path);
    char *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    if (!make_folders("runs", error))
        return false;
    for (int number = 1;; number++) {
        folder->path = pool_format(&folder->pool, "runs/%s-%d", name, number);
        if (mkdir(folder->path, 0777) == 0)
            return true;
        if (errno != EEXIST)
            return fail(error, "cannot create %s: %s", folder->path, strerror(errno));
    }
}

static bool check_unused(RunFolder *folder, Error *error) {
    static const char *const own_files[] = {"model.cfg", "metrics.csv", "final.safetensors",
                                            "best.safetensors"};
    struct stat status;
    for (int i = 0; i < COUNT_OF(own_files); i++)
        if (lstat(run_folder_file(folder, own_files[i]), &status) == 0)
            return fail_input(error, "%s already holds %s; choose another --out", folder->path,
                              own_files[i]);
    return true;
}

// Creating a log exclusively is what claims a folder that the user named.
static FILE *create_log(RunFolder *folder, const char *name, Error *error) {
    FILE *log = fopen(run_folder_file(folder, name), "wxe");
    if (!log && errno == EEXIST)
        fail_input(error, "%s already holds a run; choose another --out", folder->path);
    else if (!log)
        fail(error, "cannot write %s: %s", run_folder_file(folder, name), strerror(errno));
    return log;
}

static void write_metrics_header(RunFolder *folder, const Experiment *experiment) {
    const MetricOptions *options = &experiment->train.metrics;
    fputs("step,train_loss", folder->metrics);
    for (int i = -1; i < options->count && experiment->info->counts[SPLIT_VAL]; i++)
        fprintf(folder->metrics, ",val_%s", i < 0 ? "loss" : metric_name(options->wanted[i]));
    fputc('\n', folder->metrics);
}

bool run_folder_create(RunFolder *folder, Experiment *experiment, const char *out, Error *error) {
    *folder = (RunFolder){.path = out};
    if (out ? !make_folders(out, error) || !check_unused(folder, error)
            : !claim_next_free(folder, experiment->file.path, error))
        return false;
    folder->trace = create_log(folder, "trace.txt", error);
    folder->metrics = folder->trace ? create_log(folder, "metrics.csv", error) : NULL;
    if (!folder->metrics)
        return false;
    write_metrics_header(folder, experiment);
    const char *text = model_file_rerun_text(&folder->pool, &experiment->file);
    return write_file(run_folder_file(folder, "model.cfg"), text, strlen(text), error);
}

void run_folder_trace(RunFolder *folder, int64_t step, uint64_t digest) {
    fprintf(folder->trace, "%" PRId64 " %016" PRIx64 "\n", step, digest);
}

// An undefined value is an empty cell.
static void write_cell(FILE *stream, double value) {
    fputc(',', stream);
    if (!isnan(value))
        fprintf(stream, "%.9g", value);
}

void run_folder_metrics(RunFolder *folder, int64_t step, double train_loss,
                        const Scores *validation) {
    fprintf(folder->metrics, "%" PRId64, step);
    write_cell(folder->metrics, train_loss);
    for (int i = 0; validation && i < validation->count; i++)
        write_cell(folder->metrics, validation->scores[i].overall);
    fputc('\n', folder->metrics);
}

bool run_folder_flush(RunFolder *folder, Error *error) {
    FILE *logs[] = {folder->trace, folder->metrics};
    for (int i = 0; i < COUNT_OF(logs); i++)
        if (logs[i] && (fflush(logs[i]) != 0 || ferror(logs[i])))
            return fail(error, "cannot write the logs in %s: %s", folder->path, strerror(errno));
    return true;
}

bool run_folder_close(RunFolder *folder, Error *error) {
    bool flushed = run_folder_flush(folder, error);
    if (folder->trace)
        fclose(folder->trace);
    if (folder->metrics)
        fclose(folder->metrics);
    pool_release(&folder->pool);
    return flushed;
}
