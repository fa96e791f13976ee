// Checks that all samples fit one model, and settles the shape of a training batch.
#include "data/state.h"

static const char *kind_of(Shape shape) {
    return (const char *[]){"a row of features", "a signal", "an image"}[shape.axes];
}

static const Samples *first_split(const Dataset *dataset) {
    const Samples *samples = dataset->splits;
    while (!samples->inputs.count)
        samples++;
    return samples;
}

static int most_channels(const Column *column) {
    int most = 0;
    for (int i = 0; i < column->stack_count; i++)
        most = max_int(most, column->stacks[i].format.shape.channels);
    return most;
}

// Grey image files stand in for colour ones.
static bool has_channels(const Stack *stack, int channels) {
    return stack->format.shape.channels == channels || (stack->grey && channels == 3);
}

bool settle_channels(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    if (!loader->fitting) {
        dataset->axes = (int)json_integer_value(json_object_get(loader->fitted, "axes"));
        dataset->channels = (int)json_integer_value(json_object_get(loader->fitted, "channels"));
        loader->channels = dataset->channels;
        return (dataset->axes >= 0 && dataset->axes <= 2 && dataset->channels > 0) ||
               reject_fitted(loader);
    }
    const Column *inputs = &dataset->splits[SPLIT_TRAIN].inputs;
    dataset->axes = inputs->stacks[0].format.shape.axes;
    dataset->channels = loader->config.channels ? loader->config.channels : most_channels(inputs);
    if (inputs->stacks[0].grey && dataset->channels == 1 && loader->config.mean_count == 3)
        dataset->channels = 3;
    loader->channels = dataset->channels;
    return true;
}

static bool check_inputs(Dataset *dataset, const Column *inputs) {
    Shape wanted = {.axes = dataset->axes};
    for (int i = 0; i < inputs->stack_count; i++) {
        const Stack *stack = &inputs->stacks[i];
        Shape shape = stack->format.shape;
        if (shape.axes != dataset->axes || !has_channels(stack, dataset->channels))
            return fail_input(dataset->loader.error,
                              "%s: a sample is %s of %s, but the model's input is %s with %d %s",
                              stack->file, kind_of(shape), shape_text(shape).text, kind_of(wanted),
                              dataset->channels, dataset->axes ? "channels" : "values");
    }
    return true;
}

bool check_labels(Dataset *dataset) {
    const Column *first = &first_split(dataset)->labels;
    if (!first->count)
        return true;
    dataset->label_channels = most_channels(first);
    const Stack *model = first->stacks;
    for (Split split = 0; split < SPLIT_COUNT; split++)
        for (int i = 0; i < dataset->splits[split].labels.stack_count; i++) {
            const Stack *stack = &dataset->splits[split].labels.stacks[i];
            if (stack->format.shape.axes != model->format.shape.axes ||
                !has_channels(stack, dataset->label_channels))
                return fail_input(dataset->loader.error,
                                  "%s: a label has the shape %s, but %s in %s", stack->file,
                                  shape_text(stack->format.shape).text,
                                  shape_text(model->format.shape).text, model->file);
        }
    return true;
}

static bool check_keys(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    const DataConfig *config = &loader->config;
    const Augmentation *augmentation = &config->augmentation;
    const struct {
        const char *key;
        int axes;
    } needs[] = {{"size", config->size.count},
                 {"crop", config->crop.count},
                 {"flip", augmentation->flip_v ? 2 : augmentation->flip_h},
                 {"rot90", 2 * augmentation->rot90},
                 {"rotate", 2 * (augmentation->rotate > 0)},
                 {"shift", augmentation->shift > 0},
                 {"zoom", augmentation->least_zoom != 1 || augmentation->most_zoom != 1}};
    for (int i = 0; i < COUNT_OF(needs); i++)
        if (needs[i].axes > dataset->axes)
            return reject_key(loader, needs[i].key, "that needs %s, but a sample is %s",
                              needs[i].axes == 2 ? "an image" : "an image or a signal",
                              kind_of((Shape){.axes = dataset->axes}));
    return true;
}

static bool check_training_sizes(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    const Samples *train = &dataset->splits[SPLIT_TRAIN];
    Shape wanted = dataset->info.training.input;
    for (int i = 0; i < train->count; i++) {
        Shape shape = dataset_sample_shape(dataset, SPLIT_TRAIN, i).input;
        bool cropped = loader->config.crop.count;
        if (cropped ? shape.height >= wanted.height && shape.width >= wanted.width
                    : shape_same_pixels(shape, wanted))
            continue;
        const char *place = column_place(&loader->pool, &train->inputs, samples_index(train, i));
        if (cropped)
            return reject_key(loader, "crop", "larger than %s, which is %s", place,
                              shape_text(shape).text);
        return fail_input(
            loader->error,
            "%s is %s, but %s is %s; a batch needs one size, so set size=HxW to resize "
            "or crop=HxW to crop",
            place, shape_text(shape).text,
            column_place(&loader->pool, &train->inputs, samples_index(train, 0)),
            shape_text(wanted).text);
    }
    return !loader->config.augmentation.rot90 || wanted.height == wanted.width ||
           reject_key(loader, "rot90",
                      "that needs square samples, but they are %s; set crop or size",
                      shape_text(wanted).text);
}

bool check_shapes(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    for (Split split = 0; split < SPLIT_COUNT; split++)
        if (!check_inputs(dataset, &dataset->splits[split].inputs))
            return false;
    SampleShape shape = dataset_sample_shape(dataset, first_split(dataset) - dataset->splits, 0);
    dataset->info.training = (SampleShape){with_extents(shape.input, loader->config.crop),
                                           with_extents(shape.label, loader->config.crop)};
    if (!loader->fitting)
        return true;
    json_object_set_new(loader->fitted, "axes", json_integer(dataset->axes));
    json_object_set_new(loader->fitted, "channels", json_integer(dataset->channels));
    return check_keys(dataset) && check_training_sizes(dataset);
}
