#include "data/classes.h"

#include <math.h>
#include <string.h>

// More values than this in a mask are far more often smoothed edges, or an image, than classes.
enum { MOST_MASK_VALUES = 64 };

// A block of labels being looked through. A visit that fails ends the search.
typedef struct {
    Loader *loader;
    Classes *classes;
    const Column *labels;
    const Stack *stack;
    Raster values; // of the whole stack
} Search;

typedef bool Visit(Search *search, size_t index);

static const char *label_place(const Search *search, size_t index) {
    Pool *pool = &search->loader->pool;
    Shape shape = search->stack->format.shape;
    size_t size = shape_size(shape);
    const char *sample =
        column_place(pool, search->labels, search->stack->first + (int)(index / size));
    size_t pixel = index % size / shape.channels;
    shape.channels = 1;
    return shape.axes ? pool_format(pool, "%s, %s", sample, value_place(pool, shape, pixel))
                      : sample;
}

// Visits the first place of each value, at least; or else the start of each row of probabilities.
static bool search_stack(Search *search, Visit *visit) {
    Format format = search->stack->format;
    size_t count = search->stack->count * shape_size(format.shape);
    if (format.type == VALUES_U8 && format.shape.channels == 1) {
        const uint8_t *bytes = search->values.values;
        bool seen[256] = {0};
        for (size_t i = 0; i < count; i++) {
            if (!seen[bytes[i]] && !visit(search, i))
                return false;
            seen[bytes[i]] = true;
        }
        return true;
    }
    float previous = NAN;
    for (size_t i = 0; i < count; i += format.shape.channels) {
        float value = raster_value(search->values, i);
        if ((value != previous || format.shape.channels > 1) && !visit(search, i))
            return false;
        previous = value;
    }
    return true;
}

static bool search_labels(Loader *loader, const Column *labels, Classes *classes, Visit *visit) {
    Scratch scratch = {0};
    bool passed = true;
    for (int i = 0; passed && i < labels->stack_count; i++) {
        const Stack *stack = &labels->stacks[i];
        const void *values = store_get(loader->store, stack->offset,
                                       stack->count * format_bytes(stack->format), &scratch);
        passed =
            search_stack(&(Search){loader, classes, labels, stack, {stack->format, values}}, visit);
    }
    scratch_release(&scratch);
    return passed;
}

static bool collect(Search *search, size_t index) {
    Loader *loader = search->loader;
    CodeSet *set = &search->classes->set;
    float code = raster_value(search->values, index);
    if (code == search->classes->ignore)
        return true;
    if (code != floorf(code))
        return fail_input(loader->error,
                          "%s: the label %s is not a whole number, so it is no class; for "
                          "regression, use the mse loss",
                          label_place(search, index), code_text(&loader->book, code));
    code_set_add(&loader->pool, set, code);
    if (search->stack->format.shape.axes && set->count > MOST_MASK_VALUES)
        return fail_input(loader->error,
                          "%s: the masks have more than %d values; if these are class indices, "
                          "set classes=N, and if the edges are smoothed, set mask_threshold=128",
                          label_place(search, index), MOST_MASK_VALUES);
    return set->count <= MOST_CLASSES || fail_input(loader->error, "%s: more than %d classes",
                                                    label_place(search, index), MOST_CLASSES);
}

static bool check_known(Search *search, size_t index) {
    Loader *loader = search->loader;
    const CodeSet *set = &search->classes->set;
    float code = raster_value(search->values, index);
    if (code == search->classes->ignore || code_set_find(set, code) >= 0)
        return true;
    const char *text = code_text(&loader->book, code);
    fail_input(loader->error, "%s: the label %s ", label_place(search, index), text);
    if (loader->config.classes)
        error_append(loader->error, "is outside 0 to %d, the range of classes=%d", set->count - 1,
                     set->count);
    else
        error_append(loader->error, "is not among the training data's classes (%s)",
                     code_set_text(&loader->pool, set));
    error_append(loader->error, "; if it marks what is unlabelled, set ignore=%s", text);
    if (loader->config.classes && !loader->config.generator)
        error_append(loader->error, ", and if it is a class, leave out 'classes'");
    return false;
}

static bool check_probabilities(Search *search, size_t index) {
    int channels = search->stack->format.shape.channels;
    float sum = 0;
    bool in_range = true;
    for (int i = 0; i < channels; i++) {
        float value = raster_value(search->values, index + i);
        in_range = in_range && value >= 0 && value <= 1;
        sum += value;
    }
    if (in_range && (search->loader->options.independent_labels || fabsf(sum - 1) <= 0.01F))
        return true;
    return fail_input(search->loader->error,
                      "%s: these %d labels are no class probabilities, since %s; if they are the "
                      "rows of masks, give the inputs' shape=HxWxC",
                      label_place(search, index), channels,
                      in_range ? "their sum is not 1" : "one is outside 0 to 1");
}

static bool make_set(Loader *loader, const Column *labels, Classes *classes) {
    int count = loader->config.classes;
    int channels = labels->stacks[0].format.shape.channels;
    if (channels > MOST_CLASSES)
        return fail_input(loader->error, "%s: more than %d classes", labels->stacks[0].file,
                          MOST_CLASSES);
    if (channels > 1 && !count)
        count = channels;
    for (int i = 0; i < count; i++)
        code_set_add(&loader->pool, &classes->set, (float)i);
    if (!count && !search_labels(loader, labels, classes, collect))
        return false;
    code_set_finish(&loader->book, &classes->set);
    if (!check_spellings(loader, &classes->set, labels->stacks[0].file))
        return false;
    json_object_set_new(loader->fitted, "classes", code_set_to_json(&classes->set));
    return classes->set.count >= 2 ||
           fail_input(loader->error,
                      "%s: the training labels hold fewer than two classes (%s); if that is meant, "
                      "set classes=N",
                      labels->stacks[0].file, code_set_text(&loader->pool, &classes->set));
}

bool classes_fit(Loader *loader, const Column *labels, Classes *classes) {
    classes->ignore = loader->config.ignore;
    if (loader->options.real_labels)
        return true;
    if (loader->fitting && !make_set(loader, labels, classes))
        return false;
    const json_t *names = json_object_get(loader->fitted, "classes");
    if (!loader->fitting && !code_set_from_json(&loader->book, names, &classes->set))
        return reject_fitted(loader);
    for (int i = 0; i < COUNT_OF(classes->of_byte); i++)
        classes->of_byte[i] = class_of(classes, (float)i);
    return true;
}

bool classes_check(Loader *loader, const Column *labels, Classes *classes) {
    if (loader->options.real_labels || !labels->count)
        return true;
    int channels = labels->stacks[0].format.shape.channels;
    classes->indexed = channels == 1;
    if (classes->indexed)
        return search_labels(loader, labels, classes, check_known);
    if (!isnan(classes->ignore))
        return reject_key(loader, "ignore",
                          "the labels are probabilities, which cannot be ignored");
    if (channels != classes->set.count)
        return fail_input(loader->error, "%s: %d probabilities for each label, but %d classes",
                          labels->stacks[0].file, channels, classes->set.count);
    return search_labels(loader, labels, classes, check_probabilities);
}

float class_of(const Classes *classes, float code) {
    int place = code == classes->ignore ? -1 : code_set_find(&classes->set, code);
    return place < 0 ? -1 : (float)classes->set.indices[place];
}
