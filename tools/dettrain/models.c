// dettrain models
#include "tools/dettrain/models.h"

#include "runtime/files.h"
#include "runtime/text.h"
#include "tools/dettrain/commands.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LARGEST_MODEL = 1 << 20 };

typedef struct {
    const char *folder; // null if there is none
    const char **names;
    int count;
} Bundle;

static int is_model_file(const struct dirent *entry) {
    return fnmatch("*.cfg", entry->d_name, FNM_PERIOD) == 0;
}

static Bundle find_bundle(Pool *pool) {
    static const char *const places[] = {"models", "../share/dettrain/models"};
    Bundle bundle = {0};
    const char *program = real_path(pool, "/proc/self/exe");
    for (int i = 0; program && !bundle.count && i < COUNT_OF(places); i++) {
        const char *folder =
            real_path(pool, pool_format(pool, "%s/%s", parent_folder(pool, program), places[i]));
        struct dirent **entries = NULL;
        int count = folder ? scandir(folder, &entries, is_model_file, alphasort) : 0;
        for (int j = 0; j < count; j++) {
            const char *file = entries[j]->d_name;
            bundle.folder = folder;
            *POOL_PUSH(pool, bundle.names, bundle.count) =
                pool_format(pool, "%.*s", (int)(strrchr(file, '.') - file), file);
            free(entries[j]);
        }
        free((void *)entries);
    }
    return bundle;
}

static const char *bundled_path(Pool *pool, const Bundle *bundle, const char *name) {
    return pool_format(pool, "%s/%s.cfg", bundle->folder, name);
}

const char **bundled_model_names(Pool *pool, int *count) {
    Bundle bundle = find_bundle(pool);
    *count = bundle.count;
    return bundle.names;
}

static const char *name_meant(Pool *pool, const Bundle *bundle, const char *word) {
    for (int i = 0; i < bundle->count; i++)
        if (strcmp(word, pool_format(pool, "%s.cfg", bundle->names[i])) == 0 ||
            strcmp(word, pool_format(pool, "models/%s.cfg", bundle->names[i])) == 0)
            return bundle->names[i];
    return strpbrk(word, "./") ? NULL : closest_word(word, bundle->names, bundle->count);
}

// A path never falls back on a bundled model: from the wrong folder, that would train another one.
const char *model_path(Pool *pool, const char *word, Error *error) {
    struct stat status;
    bool exists = stat(word, &status) == 0;
    if (exists && !S_ISDIR(status.st_mode))
        return word;
    Bundle bundle = find_bundle(pool);
    if (find_word(word, bundle.names, bundle.count) >= 0)
        return bundled_path(pool, &bundle, word);
    const char *meant = exists ? NULL : name_meant(pool, &bundle, word);
    if (!meant)
        return word;
    fail_input(error,
               "there is no %s here; for the model that comes with dettrain, write just '%s'", word,
               meant);
    return NULL;
}

// The first sentence of the opening comment, as far as the first line holds it.
static void print_description(const char *name, const char *text) {
    const char *start = text + strspn(text, "# ");
    int length = *text == '#' ? (int)strcspn(start, "\r\n") : 0;
    const char *stop = memmem(start, length, ". ", 2);
    printf("%-20s %.*s\n", name, stop ? (int)(stop + 1 - start) : length, start);
}

bool command_models(const Arguments *arguments, Error *error) {
    Pool pool = {0};
    Bundle bundle = find_bundle(&pool);
    const char *wanted = arguments->file_count ? arguments->files[0] : NULL;
    if (!bundle.count)
        fail(error,
             "no models are in models/ or ../share/dettrain/models/ from this program's folder");
    else if (wanted && find_word(wanted, bundle.names, bundle.count) < 0)
        fail_input(error, "no model is named '%s'%s", wanted,
                   suggestion(&pool, wanted, bundle.names, bundle.count));
    for (int i = 0; i < bundle.count && !error->kind; i++) {
        const char *name = bundle.names[i];
        size_t size = 0;
        const char *text =
            read_file(&pool, bundled_path(&pool, &bundle, name), LARGEST_MODEL, &size, error);
        if (text && !wanted)
            print_description(name, text);
        else if (text && strcmp(name, wanted) == 0)
            fputs(text, stdout);
    }
    if (!wanted && !error->kind)
        printf("\nThey are in %s.\n", bundle.folder);
    pool_release(&pool);
    return !error->kind;
}
