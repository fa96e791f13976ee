#include "data/numbers.h"
#include "data/readers/entries.h"
#include "data/readers/image.h"
#include "runtime/files.h"
#include "runtime/text.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { MOST_NAMED = 10 };

typedef struct {
    Loader *loader;
    size_t root_length;
    Entries *entries;
    const char **skipped;
    int skipped_count;
} Walk;

// The folders that lead to the one being read, by which a link back to one of them is noticed.
typedef struct Ancestor {
    const struct Ancestor *parent;
    struct stat status;
} Ancestor;

static bool is_system_file(const char *name) {
    static const char *const names[] = {
        "Thumbs.db",   "ehthumbs.db", "desktop.ini",  "__MACOSX",
        "__pycache__", "@eaDir",      "$RECYCLE.BIN", "System Volume Information",
        "lost+found",  "Icon\r"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return name[0] == '.' || strncmp(name, "~$", 2) == 0 || strstr(name, ":Zone.Identifier");
}

// Passing over these would lose samples.
static bool is_other_image(const char *name) {
    static const char *const extensions[] = {".bmp", ".gif", ".webp", ".heic", ".avif",
                                             ".jp2", ".jxl", ".pgm",  ".ppm",  ".dcm"};
    for (int i = 0; i < COUNT_OF(extensions); i++)
        if (has_extension(name, extensions[i]))
            return true;
    return false;
}

static bool walk_folder(Walk *walk, const char *path, const Ancestor *parent);

static bool visit(Walk *walk, const char *folder, const struct dirent *item, const Ancestor *here) {
    Loader *loader = walk->loader;
    const char *path = pool_format(&loader->pool, "%s/%s", folder, item->d_name);
    bool image = has_image_extension(path);
    struct stat status = {.st_mode = item->d_type == DT_REG ? S_IFREG : 0};
    if (item->d_type != DT_REG && stat(path, &status) != 0 && image)
        return fail_input(loader->error, "%s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return walk_folder(walk, path, here);
    if (is_other_image(path))
        return fail_input(loader->error,
                          "%s: only PNG, JPEG and TIFF images can be read; convert or remove it",
                          path);
    if (image && S_ISREG(status.st_mode))
        *POOL_PUSH(&loader->pool, walk->entries->items, walk->entries->count) =
            (Entry){.path = path, .name = path + walk->root_length + 1};
    else
        *POOL_PUSH(&loader->pool, walk->skipped, walk->skipped_count) = path;
    return true;
}

static bool walk_folder(Walk *walk, const char *path, const Ancestor *parent) {
    Error *error = walk->loader->error;
    Ancestor here = {.parent = parent};
    if (stat(path, &here.status) != 0)
        return fail_input(error, "%s: %s", path, strerror(errno));
    for (; parent; parent = parent->parent)
        if (parent->status.st_ino == here.status.st_ino &&
            parent->status.st_dev == here.status.st_dev)
            return fail_input(error, "%s: a link to a folder that contains it", path);
    DIR *folder = opendir(path);
    if (!folder)
        return fail_input(error, "%s: %s", path, strerror(errno));
    int before = walk->entries->count;
    bool walked = true;
    for (const struct dirent *item = NULL; walked && (errno = 0, item = readdir(folder));)
        walked = is_system_file(item->d_name) || visit(walk, path, item, &here);
    if (walked && errno)
        walked = fail_input(error, "%s: %s", path, strerror(errno));
    closedir(folder);
    if (here.parent && walk->entries->count == before)
        *POOL_PUSH(&walk->loader->pool, walk->skipped, walk->skipped_count) = path;
    return walked;
}

static int compare_entries(const void *a, const void *b) {
    return compare_naturally(((const Entry *)a)->name, ((const Entry *)b)->name);
}

static int compare_paths(const void *a, const void *b) {
    return compare_naturally(*(const char *const *)a, *(const char *const *)b);
}

void note_files(Loader *loader, const char *what, const char *const *paths, int count) {
    if (count)
        note(loader, "%s: %s%s", what,
             join_words(&loader->pool, paths, min_int(count, MOST_NAMED), ", "),
             count > MOST_NAMED ? pool_format(&loader->pool, " and %d more", count - MOST_NAMED)
                                : "");
}

bool list_images(Loader *loader, const char *path, Entries *entries) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)) {
        *POOL_PUSH(&loader->pool, entries->items, entries->count) =
            (Entry){.path = path, .name = basename(path)};
        return true;
    }
    Walk walk = {loader, strlen(path), entries, NULL, 0};
    while (walk.root_length > 1 && path[walk.root_length - 1] == '/')
        walk.root_length--;
    if (!walk_folder(&walk, pool_format(&loader->pool, "%.*s", (int)walk.root_length, path), NULL))
        return false;
    if (walk.skipped_count)
        qsort(walk.skipped, walk.skipped_count, sizeof *walk.skipped, compare_paths);
    note_files(loader, "Skipped, not being images", walk.skipped, walk.skipped_count);
    if (!entries->count)
        return fail_input(loader->error, "%s: there are no PNG, JPEG or TIFF files in this folder",
                          path);
    qsort(entries->items, entries->count, sizeof *entries->items, compare_entries);
    return true;
}

static bool has_folder(const Entries *entries, const char *name) {
    for (int i = 0; i < entries->count; i++)
        if (strncasecmp(entries->items[i].name, name, strlen(name)) == 0)
            return true;
    return false;
}

// The top folder of a download has folders too, and they would pass for classes.
static bool check_not_top(Loader *loader, const char *path, const Entries *entries) {
    static const char *const pairs[][2] = {{"train/", "test/"},   {"train/", "val/"},
                                           {"train/", "valid/"},  {"train/", "validation/"},
                                           {"images/", "masks/"}, {"images/", "labels/"},
                                           {"image/", "mask/"},   {"image/", "label/"}};
    for (int i = 0; i < COUNT_OF(pairs); i++)
        if (has_folder(entries, pairs[i][0]) && has_folder(entries, pairs[i][1]))
            return fail_input(
                loader->error,
                "%s: its folders %s and %s are hardly classes; give each of them its own key", path,
                pairs[i][0], pairs[i][1]);
    return true;
}

bool label_by_folders(Loader *loader, const char *path, Entries *entries) {
    if (!check_not_top(loader, path, entries))
        return false;
    float *codes = POOL_NEW(&loader->pool, float, entries->count);
    entries->label_count = 1;
    for (int i = 0; i < entries->count; i++) {
        Entry *entry = &entries->items[i];
        int length = (int)strcspn(entry->name, "/");
        if (!entry->name[length])
            return fail_input(
                loader->error,
                "%s has no label: put the images of %s in a folder for each class, or give "
                "their masks or a list of labels with the key that ends in _labels",
                entry->path, path);
        bool same = i > 0 && strncmp(entry->name, entry[-1].name, length + 1) == 0;
        codes[i] = same ? codes[i - 1]
                        : text_code(&loader->book,
                                    pool_format(&loader->pool, "%.*s", length, entry->name));
        entry->labels = &codes[i];
        if (isnan(codes[i]) || (loader->options.real_labels && !code_is_number(codes[i])))
            return fail_input(loader->error, "%s: the folder's name is not %s", entry->path,
                              isnan(codes[i]) ? "UTF-8" : "a number, as the loss needs");
    }
    return true;
}
