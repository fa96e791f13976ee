#include "data/dataset.h"

#include "data/generators/generator.h"
#include "runtime/threads.h"

#include <stdlib.h>
#include <string.h>

struct Dataset {
    Pool pool;
    DatasetInfo info;
    const Generator *generator;
    Format input, label;
    unsigned char *inputs[SPLIT_COUNT], *labels[SPLIT_COUNT];
    Split drawing;
    RandomKey key;
    int *order;
    uint64_t order_seed;
    int64_t order_epoch;
    float bytes[256];
};

static void draw_sample(void *context, int index, int thread) {
    (void)thread;
    Dataset *dataset = context;
    Draws draws = {.key = dataset->key, .sample = index};
    Canvas canvas = {dataset->input.shape, dataset->info.classes,
                     dataset->inputs[dataset->drawing] + index * format_bytes(dataset->input),
                     dataset->labels[dataset->drawing] + index * format_bytes(dataset->label),
                     allocate(shape_pixels(dataset->input.shape), sizeof(float))};
    dataset->generator->draw(&draws, canvas);
    free(canvas.plane);
}

static void draw_split(Dataset *dataset, Split split) {
    Pool *pool = &dataset->pool;
    int count = dataset->info.counts[split];
    dataset->inputs[split] = pool_allocate(pool, count, format_bytes(dataset->input));
    dataset->labels[split] = pool_allocate(pool, count, format_bytes(dataset->label));
    dataset->drawing = split;
    dataset->key =
        random_key(0, pool_format(pool, "%s/%s", dataset->generator->name, split_name(split)));
    run_tasks(count, draw_sample, dataset);
    dataset->info.digests[split] =
        sha256_of(dataset->inputs[split], count * format_bytes(dataset->input));
}

Dataset *dataset_open(Settings *settings, DatasetOptions options, Error *error) {
    static const char *const names[] = {"cells", "shapes", "signals"};
    const Generator *generators[] = {&cells_generator, &shapes_generator, &signals_generator};
    settings_require(settings, "generate");
    const Generator *generator =
        generators[max_int(0, settings_choice(settings, "generate", -1, names, COUNT_OF(names)))];
    Shape shape = generator->shape;
    int size[2];
    int given = settings_extents(settings, "size", 1, 4096, size, shape.axes);
    if (given) {
        shape.height = shape.axes == 2 ? size[0] : 1;
        shape.width = size[given - 1];
        settings_record(settings, "size", settings_find(settings, "size")->value);
    }
    shape.channels = (int)settings_integer(settings, "channels", 1, 1, 64);
    int classes =
        (int)settings_integer(settings, "classes", generator->classes, 2, generator->most_classes);
    int count = (int)settings_integer(settings, "samples",
                                      clamp_int(generator->pixels / shape_pixels(shape), 16, 8192),
                                      1, 1 << 20);
    int val_count = (int)settings_integer(settings, "val_samples", divide_up(count, 8), 0, 1 << 20);
    if (!settings_finish(settings, error))
        return NULL;
    Dataset *dataset = allocate(1, sizeof *dataset);
    dataset->generator = generator;
    dataset->input = (Format){shape, generator->type, true};
    dataset->label = generator->per_pixel
                         ? (Format){{2, shape.height, shape.width, 1}, VALUES_U8, false}
                         : (Format){{0, 1, 1, 1}, VALUES_F32, false};
    const char **class_names = POOL_NEW(&dataset->pool, const char *, classes);
    for (int i = 0; i < classes; i++)
        class_names[i] = pool_format(&dataset->pool, "%d", i);
    dataset->info = (DatasetInfo){.counts = {options.fitted ? 0 : count, val_count},
                                  .training = {shape, dataset->label.shape},
                                  .classes = classes,
                                  .class_names = class_names,
                                  .fitted = "{}"};
    for (int i = 0; i < 256; i++)
        dataset->bytes[i] = (float)i / 255;
    dataset->order = POOL_NEW(&dataset->pool, int, count);
    dataset->order_epoch = -1;
    draw_split(dataset, SPLIT_TRAIN);
    draw_split(dataset, SPLIT_VAL);
    return dataset;
}

void dataset_close(Dataset *dataset) {
    if (dataset)
        pool_release(&dataset->pool);
    free(dataset);
}

const DatasetInfo *dataset_info(const Dataset *dataset) { return &dataset->info; }

static void copy_sample(Dataset *dataset, Split split, int index, Batch batch, int slot) {
    const unsigned char *input = dataset->inputs[split] + index * format_bytes(dataset->input);
    Raster label = {dataset->label, dataset->labels[split] + index * format_bytes(dataset->label)};
    size_t size = shape_size(dataset->input.shape);
    if (dataset->input.type == VALUES_F32)
        memcpy(batch.inputs + slot * size, input, size * sizeof(float));
    else
        for (size_t i = 0; i < size; i++)
            batch.inputs[slot * size + i] = dataset->bytes[input[i]];
    size = shape_size(label.format.shape);
    for (size_t i = 0; i < size; i++)
        batch.labels[slot * size + i] = raster_value(label, i);
}

static void shuffle(Dataset *dataset, uint64_t seed, int64_t epoch) {
    RandomKey key = random_key(seed, "shuffle");
    for (int i = 0; i < dataset->info.counts[SPLIT_TRAIN]; i++) {
        uint32_t other = random_below(random_bits(key, epoch, i).word[0], i + 1);
        dataset->order[i] = dataset->order[other];
        dataset->order[other] = i;
    }
    dataset->order_seed = seed;
    dataset->order_epoch = epoch;
}

void dataset_training_batch(Dataset *dataset, uint64_t seed, int64_t step, int size, Batch batch) {
    int count = dataset->info.counts[SPLIT_TRAIN];
    for (int slot = 0; slot < size; slot++) {
        int64_t position = step * size + slot;
        if (dataset->order_epoch != position / count || dataset->order_seed != seed)
            shuffle(dataset, seed, position / count);
        copy_sample(dataset, SPLIT_TRAIN, dataset->order[position % count], batch, slot);
    }
}

SampleShape dataset_sample_shape(const Dataset *dataset, Split split, int index) {
    (void)split, (void)index;
    return dataset->info.training;
}

void dataset_samples(Dataset *dataset, Split split, int first, int count, Batch batch) {
    for (int slot = 0; slot < count; slot++)
        copy_sample(dataset, split, first + slot, batch, slot);
}
