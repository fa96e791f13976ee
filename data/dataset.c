// Opening a dataset: read, map the classes, split, fit on the training part alone, and digest.
#include "data/features.h"
#include "data/readers/sources.h"
#include "data/resize.h"
#include "data/state.h"

#include <math.h>
#include <stdlib.h>

enum { USUAL_MEMORY = 256 << 20 };

static Dataset *begin(Settings *settings, DatasetOptions options, bool labelled, Error *error) {
    Dataset *dataset = allocate(1, sizeof *dataset);
    Loader *loader = &dataset->loader;
    *loader =
        (Loader){.store = store_open(options.memory ? options.memory : USUAL_MEMORY),
                 .book = {.pool = &loader->pool, .indices = allocated(json_object())},
                 .settings = settings,
                 .options = options,
                 .error = error,
                 .fitted = options.fitted ? json_loads(options.fitted, 0, NULL) : json_object(),
                 .fitting = !options.fitted,
                 .labelled = labelled};
    return dataset;
}

static bool configure(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    if (!config_read(loader->settings, &loader->book, &loader->config, loader->error))
        return false;
    loader->channels = loader->config.channels;
    return loader->fitting || (settle_channels(dataset) && features_restore(loader));
}

static bool check_sources(Loader *loader) {
    const DataConfig *config = &loader->config;
    if (config->generator && config->paths[SPLIT_TRAIN])
        return reject_key(loader, "generate", "'train' is set as well; leave one of them empty");
    if (!config->generator && !config->paths[SPLIT_TRAIN])
        return reject_key(loader, "train", "needs 'train', a path, or 'generate', such as cells");
    if (config->val_split > 0 && config->paths[SPLIT_VAL])
        return reject_key(loader, "val_split", "'val' is set as well; leave one of them empty");
    if (loader->options.real_labels && !isnan(config->ignore))
        return reject_key(loader, "ignore", "the loss takes real numbers, which cannot be ignored");
    if (loader->options.real_labels && config->classes && !config->generator)
        return reject_key(loader, "classes", "the loss takes real numbers, and not classes");
    return true;
}

static bool cuts_validation(const DataConfig *config) {
    return config->val_split > 0 && config->paths[SPLIT_TRAIN] && !config->paths[SPLIT_VAL];
}

static bool read_splits(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    const DataConfig *config = &loader->config;
    bool any = false;
    for (Split split = 0; split < SPLIT_COUNT; split++) {
        Samples *samples = &dataset->splits[split];
        if (split == SPLIT_TRAIN && !loader->fitting && !cuts_validation(config))
            continue;
        Source source = {config->paths[split], config->label_paths[split], split};
        if (source.path ? !read_source(loader, source, samples)
                        : config->generator && !generate_samples(loader, split, samples))
            return false;
        samples->count = samples->inputs.count;
        any = any || samples->count;
        if (split == SPLIT_TRAIN && loader->fitting && !settle_channels(dataset))
            return false;
    }
    return any || fail_input(loader->error, "there is no data to evaluate; give data.val=PATH or "
                                            "data.test=PATH");
}

// A key that nothing heeds is more likely a mistake than not.
static bool check_unused(Loader *loader) {
    static const char *const table_keys[] = {"columns", "categorical", "missing"};
    for (int i = 0; !loader->features.count && i < COUNT_OF(table_keys); i++)
        if (settings_find(loader->settings, table_keys[i]))
            return reject_key(loader, table_keys[i], "that applies only to tables");
    return true;
}

static bool map_classes(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    if (!check_labels(dataset) ||
        !classes_fit(loader, &dataset->splits[SPLIT_TRAIN].labels, &dataset->classes))
        return false;
    for (Split split = 0; split < SPLIT_COUNT; split++)
        if (!classes_check(loader, &dataset->splits[split].labels, &dataset->classes))
            return false;
    const CodeSet *set = &dataset->classes.set;
    if (loader->fitting && set->count && !loader->config.generator)
        note(loader, "Classes 0 to %d: %s", set->count - 1, code_set_text(&loader->pool, set));
    return true;
}

// Encodes tables and resizes. Validation samples cut from the training data share its columns.
static bool transform(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    Samples *train = &dataset->splits[SPLIT_TRAIN];
    if (loader->fitting && !features_fit(loader, train))
        return false;
    for (Samples *samples = train; samples < train + SPLIT_COUNT; samples++)
        if (samples != train && samples->chosen) {
            samples->inputs = train->inputs;
            samples->labels = train->labels;
        } else if (!features_encode(loader, &samples->inputs) ||
                   !resize_column(loader, &samples->inputs, true) ||
                   !resize_column(loader, &samples->labels, loader->options.real_labels))
            return false;
    return !loader->fitting || settle_channels(dataset);
}

static void describe(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    DatasetInfo *info = &dataset->info;
    for (Split split = !loader->fitting; split < SPLIT_COUNT; split++) {
        info->counts[split] = dataset->splits[split].count;
        if (info->counts[split])
            info->digests[split] = split_digest(dataset, split);
    }
    const CodeSet *set = &dataset->classes.set;
    info->classes = set->count;
    info->class_names = set->names;
    char *text = allocated(
        json_dumps(loader->fitted, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(9)));
    info->fitted = pool_format(&loader->pool, "%s", text);
    free(text);
}

static Dataset *finish(Dataset *dataset, bool read) {
    if (read && transform(dataset) && check_shapes(dataset) && normalization_fit(dataset)) {
        describe(dataset);
        return dataset;
    }
    dataset_close(dataset);
    return NULL;
}

Dataset *dataset_open(Settings *settings, DatasetOptions options, Error *error) {
    Dataset *dataset = begin(settings, options, true, error);
    Loader *loader = &dataset->loader;
    return finish(dataset, configure(dataset) && (!loader->fitting || check_sources(loader)) &&
                               read_splits(dataset) && (!loader->fitting || check_unused(loader)) &&
                               map_classes(dataset) &&
                               (!cuts_validation(&loader->config) || split_samples(dataset)));
}

Dataset *dataset_open_inputs(Settings *settings, DatasetOptions options, const char *const *paths,
                             int count, Error *error) {
    Dataset *dataset = begin(settings, options, false, error);
    Loader *loader = &dataset->loader;
    Samples *samples = &dataset->splits[SPLIT_TEST];
    bool read = (options.fitted || reject_fitted(loader)) && configure(dataset) &&
                (count > 0 || fail_input(error, "there are no inputs"));
    loader->options.real_labels = !json_object_get(loader->fitted, "classes");
    for (int i = 0; read && i < count; i++)
        read = read_source(loader, (Source){paths[i], NULL, SPLIT_TEST}, samples);
    samples->count = samples->inputs.count;
    return finish(dataset, read && map_classes(dataset));
}

void dataset_close(Dataset *dataset) {
    if (!dataset)
        return;
    for (Workspace *space = dataset->workspaces; space < dataset->workspaces + MOST_THREADS;
         space++) {
        scratch_release(&space->stored);
        scratch_release(&space->window);
        scratch_release(&space->offsets);
    }
    json_decref(dataset->loader.fitted);
    json_decref(dataset->loader.book.indices);
    store_close(dataset->loader.store);
    pool_release(&dataset->loader.pool);
    free(dataset);
}

const DatasetInfo *dataset_info(const Dataset *dataset) { return &dataset->info; }
