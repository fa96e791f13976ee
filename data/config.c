#include "data/config.h"

#include "runtime/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Shape with_extents(Shape shape, Extents extents) {
    if (extents.count && shape.axes == 2)
        shape.height = extents.values[0];
    if (extents.count && shape.axes >= 1)
        shape.width = extents.values[extents.count - 1];
    return shape;
}

static Extents read_extents(Settings *settings, const char *key, int capacity) {
    Extents extents = {0};
    extents.count = settings_extents(settings, key, 1, MOST_SIDE, extents.values, capacity);
    return extents;
}

static void record_extents(Settings *settings, const char *key, Extents extents) {
    const char *words[3];
    for (int i = 0; i < extents.count; i++)
        words[i] = pool_format(settings->pool, "%d", extents.values[i]);
    if (extents.count)
        settings_record(settings, key, join_words(settings->pool, words, extents.count, "x"));
}

// A square has one spelling, whichever way it was typed.
static void record_size(Settings *settings, const char *key, Extents size) {
    size.count -= size.count == 2 && size.values[0] == size.values[1];
    record_extents(settings, key, size);
}

static void read_generated(Settings *settings, DataConfig *config) {
    const Generator *generator = config->generator;
    config->size = read_extents(settings, "size", generator->shape.axes);
    Shape shape = with_extents(generator->shape, config->size);
    if (!shape_same_pixels(shape, generator->shape))
        record_size(settings, "size", config->size);
    shape.channels = config->channels = (int)settings_integer(settings, "channels", 1, 1, 1024);
    if (shape_size(shape) > MOST_VALUES) {
        settings_reject(settings, "size", "a sample may have at most %d values", MOST_VALUES);
        return;
    }
    config->generated_shape = shape;
    // Files that stand in for generated data are resized to it, unless they are to be segmented.
    config->size = generator->per_pixel ? (Extents){0}
                   : shape.axes == 2    ? (Extents){{shape.height, shape.width}, 2}
                                        : (Extents){{shape.width}, 1};
    config->classes =
        (int)settings_integer(settings, "classes", generator->classes, 2, generator->most_classes);
    int usual = clamp_int(generator->pixels / shape_pixels(shape), 16, 8192);
    int count = (int)settings_integer(settings, "samples", usual, 1, 1 << 24);
    config->generated_counts[SPLIT_TRAIN] = count;
    config->generated_counts[SPLIT_VAL] =
        (int)settings_integer(settings, "val_samples", divide_up(count, 8), 0, 1 << 24);
    config->generated_counts[SPLIT_TEST] =
        (int)settings_integer(settings, "test_samples", 0, 0, 1 << 24);
}

// `data.train=PATH` on the command line replaces a model file's generator, with its sample counts
// and the size of its images unless a classifier needs that.
static void replace_generator(Settings *settings) {
    static const char *const keys[] = {"generate", "samples", "val_samples", "test_samples",
                                       "size"};
    const Setting *train = settings_find(settings, "train");
    const Setting *generate = settings_find(settings, "generate");
    if (!train || !generate || train->place.line || !generate->place.line)
        return;
    int count = COUNT_OF(keys) - (strcasecmp(generate->value, "cells") != 0);
    for (int i = 0; i < count; i++)
        if (settings_place(settings, keys[i]).line)
            settings_override(settings, (Setting){.key = keys[i], .value = ""});
}

static void read_sources(Settings *settings, DataConfig *config) {
    static const char *const label_keys[] = {"train_labels", "val_labels", "test_labels"};
    static const char *const names[] = {"cells", "shapes", "signals"};
    static const Generator *const generators[] = {&cells_generator, &shapes_generator,
                                                  &signals_generator};
    for (Split split = 0; split < SPLIT_COUNT; split++) {
        config->paths[split] = settings_path(settings, split_name(split));
        config->label_paths[split] = settings_path(settings, label_keys[split]);
        if (config->label_paths[split] && !config->paths[split])
            settings_reject(settings, label_keys[split], "needs '%s' as well", split_name(split));
    }
    replace_generator(settings);
    int choice = settings_choice(settings, "generate", -1, names, COUNT_OF(names));
    if (choice >= 0) {
        config->generator = generators[choice];
        read_generated(settings, config);
        return;
    }
    static const char *const count_keys[] = {"samples", "val_samples", "test_samples"};
    for (int i = 0; i < COUNT_OF(count_keys); i++)
        if (settings_find(settings, count_keys[i]))
            settings_reject(settings, count_keys[i], "applies only with 'generate'");
    config->size = read_extents(settings, "size", 2);
    record_size(settings, "size", config->size);
    config->channels = (int)settings_integer(settings, "channels", 0, 1, 1024);
    config->classes = (int)settings_integer(settings, "classes", 0, 2, MOST_CLASSES);
}

static void read_split(Settings *settings, DataConfig *config) {
    static const char *const kinds[] = {"random", "tail"};
    config->val_split = settings_float(settings, "val_split", 0, 0, 1);
    config->split_tail = settings_choice(settings, "split", 0, kinds, COUNT_OF(kinds));
    config->split_seed = settings_integer(settings, "split_seed", 0, 0, INT64_MAX);
    if (config->val_split == 0)
        settings_forget(settings, "split");
    if (config->val_split == 0 || config->split_tail)
        settings_forget(settings, "split_seed");
    if (config->val_split > 0 && config->generator)
        settings_reject(settings, "val_split", "generated data has val_samples instead");
}

static void read_labels(Settings *settings, Codebook *book, DataConfig *config) {
    const Setting *ignore = settings_find(settings, "ignore");
    config->ignore = ignore ? text_code(book, ignore->value) : NAN;
    if (ignore && isnan(config->ignore))
        settings_reject(settings, "ignore", "not UTF-8 text");
    else if (ignore)
        settings_record(settings, "ignore", code_text(book, config->ignore));
    config->keep_lookalikes = settings_flag(settings, "lookalikes", false);
    config->mask_threshold = (int)settings_integer(settings, "mask_threshold", 0, 1, 65535);
}

static int compare_words(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static ColumnWords read_column_words(Settings *settings, const char *key, bool ordered) {
    ColumnWords list = {.key = key};
    const Setting *setting = settings_find(settings, key);
    for (const char *next = setting ? setting->value : ""; *(next += strspn(next, " \t,"));) {
        bool quoted = *next == '"';
        int length = quoted + (int)strcspn(next + quoted, quoted ? "\"" : " \t,");
        *POOL_PUSH(settings->pool, list.words, list.count) =
            pool_format(settings->pool, "%.*s", length, next);
        next += length + (quoted && next[length]);
    }
    const char **spelled = POOL_NEW(settings->pool, const char *, list.count);
    for (int i = 0; i < list.count; i++)
        spelled[i] =
            pool_format(settings->pool, "%s%s", list.words[i], list.words[i][0] == '"' ? "\"" : "");
    if (list.count && !ordered)
        qsort((void *)spelled, list.count, sizeof *spelled, compare_words);
    if (list.count)
        settings_record(settings, key, join_words(settings->pool, spelled, list.count, " "));
    return list;
}

static void read_table(Settings *settings, TableConfig *table) {
    static const char *const remedies[] = {"error", "drop", "mean", "median", "zero"};
    static const char *const marks[] = {"auto", "point", "comma"};
    table->label = read_column_words(settings, "label", true);
    table->columns = read_column_words(settings, "columns", true);
    table->categorical = read_column_words(settings, "categorical", false);
    const Setting *missing = settings_find(settings, "missing");
    if (missing && parse_float(missing->value, &table->missing_value))
        table->missing = MISSING_VALUE;
    else
        table->missing = settings_choice(settings, "missing", 0, remedies, COUNT_OF(remedies));
    if (table->missing == MISSING_VALUE)
        settings_record(settings, "missing", float_text(table->missing_value).text);
    if (settings_find(settings, "header")) {
        table->header = settings_flag(settings, "header", false) ? HEADER_YES : HEADER_NO;
        settings_record(settings, "header", table->header == HEADER_YES ? "yes" : "no");
    }
    table->decimal_mark = "\0.,"[settings_choice(settings, "decimal", 0, marks, COUNT_OF(marks))];
}

// Null unless the value is a list of numbers.
static const float *read_numbers(Settings *settings, const Setting *setting, int *count) {
    const char **words = split_words(settings->pool, setting->value, " \t,/()[]", count);
    float *numbers = POOL_NEW(settings->pool, float, *count);
    for (int i = 0; i < *count; i++)
        if (!parse_float(words[i], &numbers[i]))
            return NULL;
    return *count ? numbers : NULL;
}

static void record_numbers(Settings *settings, const char *key, const float *numbers, int count) {
    const char **words = POOL_NEW(settings->pool, const char *, count);
    for (int i = 0; i < count; i++)
        words[i] = pool_format(settings->pool, "%s", float_text(numbers[i]).text);
    settings_record(settings, key, join_words(settings->pool, words, count, " "));
}

// Equal channels share one mean and deviation, except that three of each stay three, because that
// also reads grey images as colour.
void config_record_normalize(Settings *settings, const DataConfig *config, int channels) {
    bool alike = true;
    for (int i = 1; i < config->mean_count; i++)
        alike &=
            config->means[i] == config->means[0] && config->deviations[i] == config->deviations[0];
    int count = alike && channels != 3 ? 1 : channels;
    float *numbers = POOL_NEW(settings->pool, float, 2 * count);
    for (int i = 0; i < count; i++) {
        numbers[i] = config->means[i % config->mean_count];
        numbers[count + i] = config->deviations[i % config->mean_count];
    }
    if (alike && config->mean_count != 3 && numbers[0] == 0 && numbers[count] == 1)
        settings_forget(settings, "normalize");
    else
        record_numbers(settings, "normalize", numbers, 2 * count);
}

static void read_normalize(Settings *settings, DataConfig *config) {
    static const char *const kinds[] = {"none", "standard", "imagenet"};
    static const float imagenet[] = {0.485F, 0.456F, 0.406F, 0.229F, 0.224F, 0.225F};
    const Setting *setting = settings_find(settings, "normalize");
    int count = 0;
    const float *numbers = setting ? read_numbers(settings, setting, &count) : NULL;
    if (!numbers) {
        int kind = settings_choice(settings, "normalize", 0, kinds, COUNT_OF(kinds));
        config->standardize = kind == 1;
        if (kind != 2)
            return;
        numbers = imagenet;
        count = COUNT_OF(imagenet);
    }
    config->mean_count = count / 2;
    config->means = numbers;
    config->deviations = numbers + count / 2;
    for (int i = count / 2; i < count; i++)
        if (count % 2 || numbers[i] <= 0)
            settings_reject(settings, "normalize",
                            "expected a mean and a deviation above 0, or each channel's mean and "
                            "then each channel's deviation");
}

static void read_zoom(Settings *settings, Augmentation *augmentation) {
    augmentation->least_zoom = augmentation->most_zoom = 1;
    const Setting *setting = settings_find(settings, "zoom");
    if (!setting)
        return;
    int count = 0;
    const float *numbers = read_numbers(settings, setting, &count);
    if (numbers) {
        augmentation->least_zoom = count == 1 ? 1 - numbers[0] : numbers[0];
        augmentation->most_zoom = count == 1 ? 1 + numbers[0] : numbers[1];
    }
    if (augmentation->least_zoom != 1 || augmentation->most_zoom != 1)
        record_numbers(settings, "zoom",
                       (float[]){augmentation->least_zoom, augmentation->most_zoom}, 2);
    if (!numbers || count > 2 || augmentation->least_zoom < 0.25F || augmentation->most_zoom > 4 ||
        augmentation->least_zoom > augmentation->most_zoom)
        settings_reject(settings, "zoom",
                        "expected a fraction such as 0.2, or a least and a greatest factor such as "
                        "0.8 1.2, from 0.25 to 4");
}

static void read_augmentation(Settings *settings, DataConfig *config) {
    static const char *const flips[] = {"no", "h", "v", "hv"};
    Augmentation *augmentation = &config->augmentation;
    config->crop = read_extents(settings, "crop", 2);
    record_size(settings, "crop", config->crop);
    int flip = settings_choice(settings, "flip", 0, flips, COUNT_OF(flips));
    augmentation->flip_h = flip & 1;
    augmentation->flip_v = flip & 2;
    augmentation->rot90 = settings_flag(settings, "rot90", false);
    augmentation->shift = (int)settings_integer(settings, "shift", 0, 0, 1 << 16);
    augmentation->rotate = settings_float(settings, "rotate", 0, 0, 180);
    read_zoom(settings, augmentation);
    config->shuffle = settings_flag(settings, "shuffle", true);
}

bool config_read(Settings *settings, Codebook *book, DataConfig *config, Error *error) {
    read_sources(settings, config);
    read_split(settings, config);
    read_labels(settings, book, config);
    read_table(settings, &config->table);
    config->shape = read_extents(settings, "shape", 3);
    record_extents(settings, "shape", config->shape);
    config->channels_first = settings_flag(settings, "channels_first", false);
    read_normalize(settings, config);
    read_augmentation(settings, config);
    return settings_finish(settings, error);
}
