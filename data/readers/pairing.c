// Pairing images with their masks or labels by name.
#include "data/readers/entries.h"
#include "data/readers/image.h"

#include <ctype.h>
#include <string.h>

// Longer ones come first. Each is set off from the rest of a name by a digit or one of SEPARATORS.
// The last is too weak a sign to tell masks from images within one folder.
static const char *const MASK_WORDS[] = {"gtfine_labelids",
                                         "segmentation",
                                         "annotation",
                                         "groundtruth",
                                         "labelids",
                                         "manual1",
                                         "labels",
                                         "target",
                                         "masks",
                                         "label",
                                         "annot",
                                         "mask",
                                         "anno",
                                         "seg",
                                         "lbl",
                                         "gt",
                                         "l"};
static const char *const IMAGE_WORDS[] = {"leftimg8bit", "training", "images", "image",
                                          "input",       "img",      "raw",    "sat"};
static const char SEPARATORS[] = "_-. ";

// In lower case and without an extension.
static char *stem(Pool *pool, const char *name) {
    char *key = pool_format(pool, "%s", name + (strncmp(name, "./", 2) == 0 ? 2 : 0));
    for (char *c = key; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    while (has_image_extension(key))
        *strrchr(key, '.') = '\0';
    return key;
}

static bool is_boundary(char c) {
    return c && (strchr(SEPARATORS, c) || isdigit((unsigned char)c));
}

// Removes one of the words from the end or the start of the file's name, if it is there.
static bool remove_word(char *key, const char *const *words, int count) {
    char *name = basename(key);
    size_t length = strlen(name);
    for (int i = 0; i < count; i++) {
        size_t size = strlen(words[i]);
        if (length == size && name != key && strcmp(name, words[i]) == 0) {
            *name = '\0';
            return true;
        }
        if (length > size && is_boundary(name[length - size - 1]) &&
            strcmp(name + length - size, words[i]) == 0) {
            name[length - size - !isdigit((unsigned char)name[length - size - 1])] = '\0';
            return true;
        }
        if (length > size && size > 1 && is_boundary(name[size]) &&
            strncmp(name, words[i], size) == 0) {
            size += !isdigit((unsigned char)name[size]);
            memmove(name, name + size, length - size + 1);
            return true;
        }
    }
    return false;
}

Entries extract_masks(Loader *loader, Entries *images) {
    Entries masks = {0};
    int kept = 0;
    for (int i = 0; i < images->count; i++)
        if (remove_word(stem(&loader->pool, images->items[i].name), MASK_WORDS,
                        COUNT_OF(MASK_WORDS) - 1))
            *POOL_PUSH(&loader->pool, masks.items, masks.count) = images->items[i];
        else
            images->items[kept++] = images->items[i];
    images->count = kept;
    return masks;
}

// Each key's value is a list of the labels that have it.
static void add_key(json_t *index, const char *key, int label) {
    if (!json_object_get(index, key))
        json_object_set_new_nocheck(index, key, json_array());
    json_array_append_new(json_object_get(index, key), json_integer(label));
}

static const char *label_name(Loader *loader, Entry label, const char *labels_path) {
    return label.line ? pool_format(&loader->pool, "line %d of %s", label.line, labels_path)
                      : label.path;
}

typedef struct {
    Loader *loader;
    Entries labels;
    const char *path;
    json_t *exact, *stripped;
    const char **owners; // the image that took each label
} Pairing;

static const json_t *find_labels(const Pairing *pairing, const char *name) {
    char *key = stem(&pairing->loader->pool, name);
    const json_t *found = json_object_get(pairing->exact, key);
    found = found ? found : json_object_get(pairing->stripped, key);
    if (found || !remove_word(key, IMAGE_WORDS, COUNT_OF(IMAGE_WORDS)))
        return found;
    found = json_object_get(pairing->stripped, key);
    return found ? found : json_object_get(pairing->exact, key);
}

static bool pair_image(Pairing *pairing, Entry *image) {
    Loader *loader = pairing->loader;
    const Entry *labels = pairing->labels.items;
    const json_t *found = find_labels(pairing, image->name);
    found = found ? found : find_labels(pairing, basename(image->name));
    if (!found)
        return fail_input(
            loader->error,
            "%s has no %s in %s; it needs the same name, with or without an ending such as _mask",
            image->path, pairing->labels.label_count ? "label" : "mask", pairing->path);
    json_int_t first = json_integer_value(json_array_get(found, 0));
    const char *name = label_name(loader, labels[first], pairing->path);
    if (json_array_size(found) > 1)
        return fail_input(loader->error, "%s could pair with both %s and %s", image->path, name,
                          label_name(loader, labels[json_integer_value(json_array_get(found, 1))],
                                     pairing->path));
    if (pairing->owners[first])
        return fail_input(loader->error, "%s and %s both pair with %s", pairing->owners[first],
                          image->path, name);
    pairing->owners[first] = image->path;
    image->labels = labels[first].labels;
    image->mask = labels[first].line ? labels[first].mask : labels[first].path;
    return true;
}

bool pair_by_name(Loader *loader, Entries *images, Entries labels, const char *labels_path) {
    Pairing pairing = {loader,        labels,
                       labels_path,   json_object(),
                       json_object(), POOL_NEW(&loader->pool, const char *, labels.count)};
    for (int i = 0; i < labels.count; i++) {
        char *key = stem(&loader->pool, labels.items[i].name);
        add_key(pairing.exact, key, i);
        if (!labels.items[i].line && remove_word(key, MASK_WORDS, COUNT_OF(MASK_WORDS)))
            add_key(pairing.stripped, key, i);
        else if (labels.items[i].line && strchr(key, '/')) // a list may name the images' folder too
            add_key(pairing.stripped, basename(key), i);
    }
    bool paired = images->count ||
                  fail_input(loader->error, "%s: there are masks but no images", labels_path);
    for (int i = 0; paired && i < images->count; i++)
        paired = pair_image(&pairing, &images->items[i]);
    json_decref(pairing.exact);
    json_decref(pairing.stripped);
    int unused = 0;
    for (int i = 0; paired && i < labels.count; i++)
        if (!pairing.owners[i])
            pairing.owners[unused++] = label_name(loader, labels.items[i], labels_path);
    note_files(loader, "Skipped, having no image", pairing.owners, unused);
    images->label_count = labels.label_count;
    return paired;
}
