// Which samples make up a batch.
#include "data/state.h"

// A task takes enough samples to be worth handing to another thread.
enum { VALUES_PER_TASK = 8192 };

typedef struct {
    Dataset *dataset;
    const Samples *samples;
    Batch batch;
    SampleShape shape;
    int64_t step;
    int held_from; // the slot that `batch` starts with
    int first_slot, first_position, count, per_task;
} Filling;

static void fill(Filling *filling, Task *task) {
    filling->per_task = (int)max_size(1, VALUES_PER_TASK / shape_size(filling->shape.input));
    run_tasks(divide_up(filling->count, filling->per_task), task, filling);
}

static void set_order(Dataset *dataset, uint64_t seed, int64_t epoch) {
    Order *order = &dataset->order;
    int count = dataset->splits[SPLIT_TRAIN].count;
    bool new_seed = !order->positions || order->seed != seed;
    if (!new_seed && order->epoch == epoch)
        return;
    if (!order->positions)
        order->positions = POOL_NEW(&dataset->loader.pool, int, count);
    if (new_seed) {
        order->shuffle_key = random_key(seed, "shuffle");
        order->augment_key = random_key(seed, "augment");
    }
    order->seed = seed;
    order->epoch = epoch;
    RandomBits bits = {0};
    for (int i = 0; i < count; i++) {
        if (i % 4 == 0)
            bits = random_bits(order->shuffle_key, epoch, i / 4);
        int other = dataset->loader.config.shuffle ? (int)random_below(bits.word[i % 4], i + 1) : i;
        order->positions[i] = order->positions[other];
        order->positions[other] = i;
    }
}

static int ordered_index(const Dataset *dataset, int position) {
    return samples_index(&dataset->splits[SPLIT_TRAIN], dataset->order.positions[position]);
}

static void fill_training(void *context, int task, int thread) {
    const Filling *filling = context;
    int end = min_int(filling->count, (task + 1) * filling->per_task);
    for (int i = task * filling->per_task; i < end; i++) {
        size_t place = filling->first_slot + i - filling->held_from;
        Batch to = {filling->batch.inputs + place * shape_size(filling->shape.input),
                    filling->batch.labels + place * shape_size(filling->shape.label)};
        augment_sample(filling->dataset,
                       ordered_index(filling->dataset, filling->first_position + i), filling->step,
                       filling->first_slot + i, thread, to);
    }
}

// The system reads the next batch's samples from disk while this one trains.
static void prefetch(const Dataset *dataset, int first, int count) {
    const Samples *train = &dataset->splits[SPLIT_TRAIN];
    const Column *columns[] = {&train->inputs, &train->labels};
    for (int position = first; position < min_int(first + count, train->count); position++)
        for (int i = 0; i < COUNT_OF(columns); i++) {
            int index = ordered_index(dataset, position);
            const Stack *stack = column_stack(columns[i], index);
            store_prefetch(dataset->loader.store, stack_offset(stack, index),
                           format_bytes(stack->format));
        }
}

void dataset_training_share(Dataset *dataset, uint64_t seed, int64_t step, int size, Share share,
                            Batch batch) {
    int end = share.first + share.count;
    int total = dataset->splits[SPLIT_TRAIN].count;
    Filling filling = {.dataset = dataset,
                       .batch = batch,
                       .shape = dataset->info.training,
                       .step = step,
                       .held_from = share.first,
                       .first_slot = share.first};
    for (; filling.first_slot < end; filling.first_slot += filling.count) {
        int64_t drawn = step * size + filling.first_slot;
        set_order(dataset, seed, drawn / total);
        filling.first_position = (int)(drawn % total);
        filling.count = min_int(end - filling.first_slot, total - filling.first_position);
        fill(&filling, fill_training);
    }
    if (store_uses_disk(dataset->loader.store))
        prefetch(dataset, filling.first_position + filling.count + size - share.count, share.count);
}

void dataset_training_batch(Dataset *dataset, uint64_t seed, int64_t step, int size, Batch batch) {
    dataset_training_share(dataset, seed, step, size, (Share){0, size}, batch);
}

bool dataset_is_augmented(const Dataset *dataset) {
    const DataConfig *config = &dataset->loader.config;
    const Augmentation *moves = &config->augmentation;
    return config->crop.count || moves->flip_h || moves->flip_v || moves->rot90 || moves->shift ||
           moves->rotate != 0 || moves->least_zoom != 1 || moves->most_zoom != 1;
}

void dataset_training_indices(Dataset *dataset, uint64_t seed, int64_t step, int size, Share share,
                              int32_t *indices) {
    int total = dataset->splits[SPLIT_TRAIN].count;
    for (int slot = 0; slot < share.count; slot++) {
        int64_t drawn = step * size + share.first + slot;
        set_order(dataset, seed, drawn / total);
        indices[slot] = dataset->order.positions[drawn % total];
    }
}

SampleShape dataset_sample_shape(const Dataset *dataset, Split split, int index) {
    const Samples *samples = &dataset->splits[split];
    index = samples_index(samples, index);
    SampleShape shape = {.input = column_stack(&samples->inputs, index)->format.shape};
    shape.input.channels = dataset->channels;
    if (samples->labels.count) {
        shape.label = column_stack(&samples->labels, index)->format.shape;
        shape.label.channels = dataset->label_channels;
    }
    return shape;
}

static void fill_whole(void *context, int task, int thread) {
    const Filling *filling = context;
    const Samples *samples = filling->samples;
    SampleShape shape = filling->shape;
    int end = min_int(filling->count, (task + 1) * filling->per_task);
    for (int i = task * filling->per_task; i < end; i++) {
        int index = samples_index(samples, filling->first_position + i);
        view_input(filling->dataset, &samples->inputs, index, whole_view(shape.input), thread,
                   filling->batch.inputs + i * shape_size(shape.input));
        if (samples->labels.count)
            view_label(filling->dataset, &samples->labels, index, whole_view(shape.label), thread,
                       filling->batch.labels + i * shape_size(shape.label));
    }
}

void dataset_samples(Dataset *dataset, Split split, int first, int count, Batch batch) {
    Filling filling = {.dataset = dataset,
                       .samples = &dataset->splits[split],
                       .batch = batch,
                       .shape = dataset_sample_shape(dataset, split, first),
                       .first_position = first,
                       .count = count};
    fill(&filling, fill_whole);
}

SampleOrigin dataset_sample_origin(const Dataset *dataset, Split split, int index) {
    index = samples_index(&dataset->splits[split], index);
    const Stack *stack = column_stack(&dataset->splits[split].inputs, index);
    return (SampleOrigin){stack->file, stack->unit, stack_number(stack, index), stack->original};
}
