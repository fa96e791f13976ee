#include "data/readers/sources.h"

#include "data/features.h"
#include "data/readers/array.h"
#include "data/readers/array_header.h"
#include "data/readers/entries.h"
#include "data/readers/image.h"
#include "data/readers/table.h"
#include "runtime/files.h"
#include "runtime/text.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

typedef enum { KIND_FOLDER, KIND_IMAGE, KIND_ARRAY, KIND_ARCHIVE, KIND_TEXT } Kind;

typedef struct {
    const char *key; // that gave it
    const char *path;
    const char *member; // of an archive, if the path names one
    Kind kind;
    struct stat status;
} Location;

static const char *similar_name(Pool *pool, const char *path) {
    enum { MOST_COMPARED = 2000 };
    const char **names = NULL;
    int count = 0;
    DIR *folder = opendir(parent_folder(pool, path));
    for (const struct dirent *item = NULL;
         folder && count < MOST_COMPARED && (item = readdir(folder));)
        *POOL_PUSH(pool, names, count) = pool_format(pool, "%s", item->d_name);
    if (folder)
        closedir(folder);
    const char *closest = closest_word(basename(path), names, count);
    return closest ? pool_format(pool, "; did you mean '%s'?", closest) : "";
}

static bool reject_path(Loader *loader, Location location, const char *cause) {
    Place place = loader->labelled ? settings_place(loader->settings, location.key) : (Place){0};
    return fail_at(loader->error, place, "%s: %s", location.path, cause);
}

static bool find_kind(Loader *loader, Location *location) {
    ByteStream stream;
    unsigned char first[4] = {0};
    size_t count = 0;
    bool read = stream_open(&stream, location->path, loader->error) &&
                stream_read(&stream, first, sizeof first, &count, loader->error);
    stream_close(&stream);
    if (has_image_extension(location->path))
        location->kind = KIND_IMAGE;
    else if (has_extension(location->path, ".npz"))
        location->kind = KIND_ARCHIVE;
    else
        location->kind = starts_as_array(first) || has_extension(location->path, ".npy")
                             ? KIND_ARRAY
                             : KIND_TEXT;
    return read;
}

static bool locate(Loader *loader, const char *key, const char *path, Location *location) {
    *location = (Location){.key = key, .path = path};
    const char *member = strcasestr(path, ".npz:");
    if (member) {
        location->path = pool_format(&loader->pool, "%.*s", (int)(member - path) + 4, path);
        location->member = member + 5;
    }
    if (stat(location->path, &location->status) != 0) {
        const char *cause = pool_format(&loader->pool, "%s", strerror(errno));
        return reject_path(
            loader, *location,
            pool_format(&loader->pool, "%s%s", cause, similar_name(&loader->pool, location->path)));
    }
    if (S_ISDIR(location->status.st_mode))
        return true;
    return S_ISREG(location->status.st_mode)
               ? find_kind(loader, location)
               : reject_path(loader, *location, "not a file or a folder");
}

// The array that has one of the usual names: x_train or train_images before x or images.
static const char *usual_member(Pool *pool, const char *const *names, int count, Split split,
                                bool labels) {
    static const char *const roles[][6] = {{"x", "images", "inputs", "data", "features", "arr_0"},
                                           {"y", "labels", "label", "masks", "targets", "arr_1"}};
    static const char *const splits[][4] = {
        {"train", "training", ""}, {"val", "valid", "validation", ""}, {"test", ""}};
    for (int i = 0; i < COUNT_OF(splits[0]) && splits[split][i]; i++)
        for (int j = 0; j < COUNT_OF(roles[0]); j++) {
            const char *joint = *splits[split][i] ? "_" : "";
            const char *before =
                pool_format(pool, "%s%s%s", splits[split][i], joint, roles[labels][j]);
            const char *after =
                pool_format(pool, "%s%s%s", roles[labels][j], joint, splits[split][i]);
            for (int k = 0; k < count; k++)
                if (strcasecmp(names[k], before) == 0 || strcasecmp(names[k], after) == 0)
                    return names[k];
        }
    return NULL;
}

static bool open_array(Loader *loader, Location location, Split split, bool labels,
                       ByteStream *stream) {
    Pool *pool = &loader->pool;
    *stream = (ByteStream){0};
    if (location.kind == KIND_ARRAY)
        return stream_open(stream, location.path, loader->error);
    int count = 0;
    const char **names = archive_arrays(pool, location.path, &count, loader->error);
    if (!names)
        return false;
    const char *member = location.member ? location.member
                         : count == 1    ? names[0]
                                         : usual_member(pool, names, count, split, labels);
    if (!member)
        return reject_path(
            loader, location,
            pool_format(pool, "say which array holds the %s, as in %s=%s:NAME; it has %s",
                        labels ? "labels" : "inputs", location.key, basename(location.path),
                        join_words(pool, names, count, ", ")));
    if (find_word(member, names, count) < 0)
        return reject_path(loader, location,
                           pool_format(pool, "has no array '%s'%s", member,
                                       suggestion(pool, member, names, count)));
    return stream_open_member(stream, pool, location.path, member, loader->error);
}

// Labels that go by their order: an array or a table.
static bool read_ordered_labels(Loader *loader, Location location, Split split, Samples *samples) {
    const Stack *first = &samples->inputs.stacks[0];
    Shape shape = first->original;
    if (first->raw && !loader->config.table.categorical.count &&
        !given_shape(loader, first->file, shape_size(shape), &shape))
        return false;
    bool read = false;
    if (location.kind == KIND_TEXT) {
        Sheet sheet;
        read =
            sheet_open(loader, location.path, &sheet) && read_label_table(&sheet, &samples->labels);
        sheet_close(&sheet);
    } else if (location.kind == KIND_ARRAY || location.kind == KIND_ARCHIVE) {
        ByteStream stream;
        read = open_array(loader, location, split, true, &stream) &&
               read_array_labels(loader, &stream, shape, &samples->labels);
        stream_close(&stream);
    } else {
        reject_path(loader, location,
                    "the labels of an array or a table must be an array or a table");
    }
    if (!read)
        return false;
    const Stack *label = &samples->labels.stacks[0];
    if (strcmp(label->file, first->file) == 0)
        return reject_path(
            loader, location,
            pool_format(&loader->pool, "holds the inputs; give the labels with %s", location.key));
    for (int i = 0; label->original.axes && i < samples->inputs.stack_count; i++)
        if (!first->raw && !shape_same_pixels(first[i].original, shape))
            return fail_input(loader->error, "%s: its size is not that of the masks in %s",
                              first[i].file, label->file);
    return samples->labels.count == samples->inputs.count ||
           fail_input(loader->error, "%s has %d labels, but there are %d samples in %s",
                      label->file, samples->labels.count, samples->inputs.count, first->file);
}

static bool same_file(Location a, Location b) {
    return a.status.st_dev == b.status.st_dev && a.status.st_ino == b.status.st_ino;
}

// Leaves the entries without labels if these go by order.
static bool attach_labels(Loader *loader, Location images, Location labels, Entries *entries) {
    Entries found = {0};
    if (labels.kind == KIND_IMAGE && images.kind == KIND_IMAGE) {
        entries->items[0].mask = labels.path;
        return true;
    }
    if (labels.kind == KIND_FOLDER && same_file(images, labels))
        return pair_by_name(loader, entries, extract_masks(loader, entries), labels.path);
    if (labels.kind == KIND_FOLDER || labels.kind == KIND_IMAGE)
        return list_images(loader, labels.path, &found) &&
               pair_by_name(loader, entries, found, labels.path);
    // Programs disagree on the order of a folder's files, so labels for them must go by name.
    if (labels.kind != KIND_TEXT)
        return images.kind != KIND_FOLDER ||
               reject_path(loader, labels,
                           "an array cannot label a folder; give a table of file names and labels");
    Sheet sheet;
    bool read = sheet_open(loader, labels.path, &sheet);
    if (read && (images.kind == KIND_FOLDER || sheet_lists_images(&sheet)))
        read =
            (sheet.stored > 1 ||
             reject_path(loader, labels, "each row needs an image's name and its label or mask")) &&
            read_list(&sheet, true, &found) && pair_by_name(loader, entries, found, labels.path);
    sheet_close(&sheet);
    return read;
}

static bool read_images(Loader *loader, Location images, Location labels, Entries entries,
                        Samples *samples) {
    if (labels.path && !attach_labels(loader, images, labels, &entries))
        return false;
    if (!labels.path && loader->labelled && images.kind != KIND_TEXT &&
        !label_by_folders(loader, images.path, &entries))
        return false;
    return decode_entries(loader, images.path, entries, samples);
}

static bool read_inputs(Loader *loader, Location inputs, Location labels, Split split,
                        Samples *samples) {
    Entries entries = {0};
    if (inputs.kind == KIND_FOLDER || inputs.kind == KIND_IMAGE)
        return list_images(loader, inputs.path, &entries) &&
               read_images(loader, inputs, labels, entries, samples);
    if (inputs.kind != KIND_TEXT) {
        ByteStream stream;
        bool read = open_array(loader, inputs, split, false, &stream) &&
                    read_array_inputs(loader, &stream, &samples->inputs);
        stream_close(&stream);
        return read;
    }
    Sheet sheet;
    bool own_labels = loader->labelled && !labels.path;
    bool read = sheet_open(loader, inputs.path, &sheet);
    // A table of features may have a column of file names, which `columns` then leaves out.
    if (read && sheet_lists_images(&sheet) && !loader->config.table.columns.count)
        read = read_list(&sheet, own_labels, &entries) &&
               read_images(loader, inputs, labels, entries, samples);
    else if (read)
        read = read_table(&sheet, !labels.path, &samples->inputs,
                          own_labels ? &samples->labels : NULL);
    sheet_close(&sheet);
    return read;
}

bool read_source(Loader *loader, Source source, Samples *samples) {
    Location inputs;
    Location labels = {.key = pool_format(&loader->pool, "%s_labels", split_name(source.split))};
    if (!locate(loader, split_name(source.split), pool_format(&loader->pool, "%s", source.path),
                &inputs) ||
        (source.labels_path &&
         !locate(loader, labels.key, pool_format(&loader->pool, "%s", source.labels_path),
                 &labels)))
        return false;
    if (loader->labelled && !labels.path && inputs.kind == KIND_ARCHIVE)
        labels = (Location){labels.key, inputs.path, NULL, KIND_ARCHIVE, inputs.status};

    if (!read_inputs(loader, inputs, labels, source.split, samples))
        return false;
    if (!loader->labelled || samples->labels.count)
        return true;
    if (!labels.path)
        return reject_key(loader, inputs.key, "an array needs its labels in '%s'", labels.key);
    return read_ordered_labels(loader, labels, source.split, samples);
}
