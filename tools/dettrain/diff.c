// dettrain diff
#include "tools/dettrain/commands.h"
#include "tools/dettrain/compare.h"
#include "tools/dettrain/run/folder.h"
#include "tools/dettrain/run/history.h"
#include "tools/dettrain/run/identity.h"

typedef struct {
    Pool pool;
    const char *const *paths;
    bool differs; // and the heading has been printed
    Error *error;
} Comparison;

static void begin_difference(Comparison *comparison) {
    if (!comparison->differs)
        printf("different: A is %s, and B is %s\n", comparison->paths[0], comparison->paths[1]);
    comparison->differs = true;
}

// Only if both folders have the file.
static void compare_log(Comparison *comparison, const char *name, const char *unit) {
    size_t counts[2];
    char **lines[2];
    for (int i = 0; i < 2; i++)
        if (!exists_in(comparison->paths[i], name) ||
            !(lines[i] = read_lines(&comparison->pool, comparison->paths[i], name, &counts[i],
                                    comparison->error)))
            return;
    size_t shared = min_size(counts[0], counts[1]);
    size_t same = 0;
    while (same < shared && strcmp(lines[0][same], lines[1][same]) == 0)
        same++;
    if (same == max_size(counts[0], counts[1]))
        return;
    begin_difference(comparison);
    if (same < shared)
        printf("  %s first differs at %s %zu\n    A: %s\n    B: %s\n", name, unit, same + 1,
               lines[0][same], lines[1][same]);
    else
        printf("  %s agrees up to %s %zu, where %s ends\n", name, unit, same,
               counts[0] == same ? "A" : "B");
}

static void explain_identities(Comparison *comparison, const TensorFile files[2]) {
    Differences causes =
        compare_identities(&comparison->pool, tensor_file_all_metadata(&files[0]), "in A",
                           tensor_file_all_metadata(&files[1]), "in B", NULL);
    if (causes.count)
        puts(differences_text(&comparison->pool, causes) + 1);
    else if (tensor_file_metadata(&files[0], "settings"))
        puts("  the settings, the seed and the data are the same");
}

static void compare_logs(Comparison *comparison) {
    compare_log(comparison, "samples.txt", "line");
    compare_log(comparison, "trace.txt", "step");
    compare_log(comparison, "metrics.csv", "line");
}

// Causes come first, and then their effects.
static void compare_checkpoints(Comparison *comparison, const char *a, const char *b) {
    TensorFile files[2] = {0};
    if (tensor_file_open(&files[0], a, comparison->error) &&
        tensor_file_open(&files[1], b, comparison->error) && !same_contents(&files[0], &files[1])) {
        begin_difference(comparison);
        explain_identities(comparison, files);
        compare_logs(comparison);
        if (a != comparison->paths[0] || b != comparison->paths[1])
            printf("  between %s and %s:\n", a, b);
        explain_contents(&files[0], "in A", &files[1], "in B");
    }
    tensor_file_close(&files[0]);
    tensor_file_close(&files[1]);
}

// The earliest checkpoints of one name that differ, or else the latest of each side.
static void compare(Comparison *comparison) {
    Pool *pool = &comparison->pool;
    const char *const *paths = comparison->paths;
    const char *a = checkpoint_of(pool, paths[0], comparison->error);
    const char *b = checkpoint_of(pool, paths[1], comparison->error);
    int count = 0;
    const SavedStep *saved = list_checkpoints(pool, paths[0], &count, comparison->error);
    for (int i = 0; i < count - 1 && !comparison->differs && !comparison->error->kind; i++) {
        const char *name = strrchr(saved[i].path, '/') + 1;
        if (exists_in(paths[1], name))
            compare_checkpoints(comparison, saved[i].path, path_in(pool, paths[1], name));
    }
    if (!comparison->differs && a && b && !comparison->error->kind)
        compare_checkpoints(comparison, a, b);
    if (comparison->differs || comparison->error->kind)
        return;
    compare_logs(comparison);
    if (comparison->differs)
        printf("  only the logs differ: %s and %s are identical\n", a, b);
}

bool command_diff(const Arguments *arguments, Error *error) {
    Comparison comparison = {.paths = arguments->files, .error = error};
    compare(&comparison);
    pool_release(&comparison.pool);
    if (comparison.differs)
        return fail_silently(error);
    if (!error->kind)
        puts("identical");
    return !error->kind;
}
