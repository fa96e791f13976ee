#include "tools/dettrain/run/folder.h"

#include "graph/checkpoint.h"
#include "runtime/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const own_files[] = {
    "model.cfg",      "metrics.csv",   "steps.csv",
    "samples.txt",    "run.json",      "report.html",
    FINAL_CHECKPOINT, BEST_CHECKPOINT, "step-[0-9]*.safetensors"};

// What is not a folder is taken for an empty one.
static const char **list_names(Pool *pool, const char *folder, int *count, Error *error) {
    const char **names = NULL;
    *count = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry = NULL; listing && (errno = 0, entry = readdir(listing));)
        *POOL_PUSH(pool, names, *count) = pool_format(pool, "%s", entry->d_name);
    if (errno && errno != ENOENT && errno != ENOTDIR)
        fail(error, "cannot list %s: %s", folder, strerror(errno));
    if (listing)
        closedir(listing);
    return names;
}

static bool is_own_file(Pool *pool, const char *name, const char *suffix) {
    for (int i = 0; i < COUNT_OF(own_files); i++)
        if (fnmatch(pool_format(pool, "%s%s", own_files[i], suffix), name, 0) == 0)
            return true;
    return false;
}

// The N of a name that is `prefix`, digits and `suffix`; or else -1.
static int64_t number_in(const char *name, const char *prefix, const char *suffix) {
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0)
        return -1;
    size_t digits = strspn(name + length, "0123456789");
    return digits > 0 && digits <= 10 && strcmp(name + length + digits, suffix) == 0
               ? strtoll(name + length, NULL, 10)
               : -1;
}

// mkdir is atomic, so jobs that start together get different folders.
static bool choose_folder(RunFolder *folder, const char *model_path, bool resume, Error *error) {
    Pool *pool = &folder->pool;
    const char *slash = strrchr(model_path, '/');
    char *name = pool_format(pool, "%s", slash ? slash + 1 : model_path);
    folder->path = parent_folder(pool, model_path);
    if (resume && strcmp(name, "model.cfg") == 0 && exists_in(folder->path, "trace.txt"))
        return true;
    char *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    if (!make_folders("runs", error))
        return false;
    int count = 0;
    int64_t last = 0;
    const char **names = resume ? list_names(pool, "runs", &count, error) : NULL;
    if (error->kind)
        return false;
    for (int i = 0; i < count; i++) {
        int64_t number = number_in(names[i], pool_format(pool, "%s-", name), "");
        last = number > last ? number : last;
    }
    for (int64_t number = last ? last : 1;; number++) {
        folder->path = pool_format(pool, "runs/%s-%" PRId64, name, number);
        if (last || mkdir(folder->path, 0777) == 0)
            return true;
        if (errno != EEXIST)
            return fail(error, "cannot create %s: %s", folder->path, strerror(errno));
    }
}

static bool fail_used(const RunFolder *folder, Error *error) {
    return fail_input(error, "%s already holds a run; choose another --out, or add --resume",
                      folder->path);
}

static bool lock_trace(RunFolder *folder, Error *error) {
    const char *path = path_in(&folder->pool, folder->path, "trace.txt");
    int flags = O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW | (folder->used ? 0 : O_CREAT | O_EXCL);
    int descriptor = open(path, flags, 0666);
    if (descriptor < 0)
        return errno == EEXIST ? fail_used(folder, error)
                               : fail(error, "cannot write %s: %s", path, strerror(errno));
    folder->trace = allocated(fdopen(descriptor, "a+"));
    if (!is_regular_file(path))
        return fail_input(error, "%s: not a regular file", path);
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return fail_input(error, "%s is being written by another dettrain", folder->path);
    // Where there are no locks, creating the file was exclusive, but taking it over would not be.
    return !folder->used || fail(error, "cannot lock %s: %s", path, strerror(errno));
}

bool run_folder_open(RunFolder *folder, const char *out, const char *model_path, bool resume,
                     Error *error) {
    Pool *pool = &folder->pool;
    *folder = (RunFolder){.path = out};
    if (out ? !make_folders(out, error) : !choose_folder(folder, model_path, resume, error))
        return false;
    int count = 0;
    const char **names = list_names(pool, folder->path, &count, error);
    if (error->kind)
        return false;
    folder->used = find_word("trace.txt", names, count) >= 0;
    if (folder->used && !resume)
        return fail_used(folder, error);
    for (int i = 0; i < count && !folder->used; i++)
        if (is_own_file(pool, names[i], ""))
            return fail_input(error, "%s already holds %s, but no trace.txt; choose another --out",
                              folder->path, names[i]);
    if (!lock_trace(folder, error))
        return false;
    for (int i = 0; i < count && folder->used; i++)
        if (is_own_file(pool, names[i], ".partial"))
            unlink(path_in(pool, folder->path, names[i]));
    return true;
}

void run_folder_close(RunFolder *folder) {
    if (folder->trace)
        fclose(folder->trace);
    pool_release(&folder->pool);
}

const char *step_checkpoint_name(Pool *pool, int64_t step) {
    return pool_format(pool, "step-%06" PRId64 ".safetensors", step);
}

static int64_t stored_step(const char *path, Error *error) {
    Checkpoint checkpoint;
    Error problem = {0};
    bool opened = checkpoint_open_unchecked(&checkpoint, path, &problem);
    if (problem.kind == ERROR_FAILED)
        fail(error, "%s", problem.message);
    checkpoint_close(&checkpoint);
    return opened ? checkpoint.step : INT64_MAX;
}

static int by_step(const void *left, const void *right) {
    const SavedStep *a = left;
    const SavedStep *b = right;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return a->numbered != b->numbered ? b->numbered - a->numbered : strcmp(a->path, b->path);
}

SavedStep *list_checkpoints(Pool *pool, const char *folder, int *count, Error *error) {
    int name_count = 0;
    const char **names = list_names(pool, folder, &name_count, error);
    SavedStep *saved = POOL_NEW(pool, SavedStep, name_count);
    *count = 0;
    for (int i = 0; i < name_count; i++) {
        const char *path = path_in(pool, folder, names[i]);
        int64_t step = number_in(names[i], "step-", ".safetensors");
        if (step >= 0)
            saved[(*count)++] = (SavedStep){path, step, true};
        else if (strcmp(names[i], FINAL_CHECKPOINT) == 0 || strcmp(names[i], BEST_CHECKPOINT) == 0)
            saved[(*count)++] = (SavedStep){path, stored_step(path, error), false};
    }
    qsort(saved, *count, sizeof *saved, by_step);
    return saved;
}

const char *checkpoint_of(Pool *pool, const char *path, Error *error) {
    if (!is_folder(path))
        return path;
    int count = 0;
    const SavedStep *saved = list_checkpoints(pool, path, &count, error);
    if (count == 0)
        fail_input(error, "%s holds no checkpoint", path);
    return count && !error->kind ? saved[count - 1].path : NULL;
}

void prune_checkpoints(const char *folder, int64_t step, int keep) {
    Pool pool = {0};
    int count = 0;
    const SavedStep *saved = list_checkpoints(&pool, folder, &count, &(Error){0});
    for (int i = count - 1, newer = 0; i >= 0 && keep; i--)
        if (saved[i].numbered && saved[i].step <= step && newer++ >= keep)
            unlink(saved[i].path);
    pool_release(&pool);
}
