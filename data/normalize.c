// The mean and deviation of each input channel.
#include "data/state.h"

#include <math.h>
#include <string.h>

enum { CHUNKS_AT_ONCE = 32 };

// Sums are of the differences from the first pixel, so that a large mean does not swamp them.
typedef struct {
    double sum, squares;
} Moments;

typedef struct {
    Dataset *dataset;
    const int *starts;
    const float *origins;
    Moments *moments; // for each chunk and channel
    int64_t pixels[CHUNKS_AT_ONCE];
} Summing;

static const float *plain_values(Dataset *dataset, int position, int thread, int *pixels) {
    const Samples *train = &dataset->splits[SPLIT_TRAIN];
    int index = samples_index(train, position);
    Shape shape = column_stack(&train->inputs, index)->format.shape;
    *pixels = shape_pixels(shape);
    float *values = scratch_get(&dataset->workspaces[thread].window,
                                (size_t)*pixels * dataset->channels * sizeof(float));
    view_input(dataset, &train->inputs, index, whole_view(shape), thread, values);
    return values;
}

// The order of every sum follows from the samples' shapes alone.
static void sum_chunk(void *context, int chunk, int thread) {
    Summing *summing = context;
    size_t channels = summing->dataset->channels;
    Moments *moments = summing->moments + chunk * channels;
    memset(moments, 0, channels * sizeof *moments);
    int64_t total = 0;
    for (int position = summing->starts[chunk]; position < summing->starts[chunk + 1]; position++) {
        int pixels = 0;
        const float *values = plain_values(summing->dataset, position, thread, &pixels);
        for (size_t channel = 0; channel < channels; channel++) {
            Moments sums = moments[channel];
            for (int pixel = 0; pixel < pixels; pixel++) {
                double offset =
                    (double)values[pixel * channels + channel] - summing->origins[channel];
                sums.sum += offset;
                sums.squares += offset * offset;
            }
            moments[channel] = sums;
        }
        total += pixels;
    }
    summing->pixels[chunk] = total;
}

static void measure(Dataset *dataset, float *means, float *deviations) {
    size_t channels = dataset->channels;
    Chunks chunks = split_chunks(dataset, SPLIT_TRAIN);
    Pool pool = {0};
    int unused = 0;
    Summing summing = {
        .dataset = dataset,
        .origins = pool_copy(&pool, plain_values(dataset, 0, 0, &unused), channels * sizeof(float)),
        .moments = POOL_NEW(&pool, Moments, min_int(chunks.count, CHUNKS_AT_ONCE) * channels)};
    Moments *totals = POOL_NEW(&pool, Moments, channels);
    double pixels = 0;
    for (int first = 0; first < chunks.count; first += CHUNKS_AT_ONCE) {
        int count = min_int(CHUNKS_AT_ONCE, chunks.count - first);
        summing.starts = chunks.starts + first;
        run_tasks(count, sum_chunk, &summing);
        for (size_t i = 0; i < count * channels; i++) {
            totals[i % channels].sum += summing.moments[i].sum;
            totals[i % channels].squares += summing.moments[i].squares;
        }
        for (int i = 0; i < count; i++)
            pixels += (double)summing.pixels[i];
    }
    for (size_t channel = 0; channel < channels; channel++) {
        double offset = totals[channel].sum / pixels;
        double variance = totals[channel].squares / pixels - offset * offset;
        float deviation = variance > 0 ? (float)sqrt(variance) : 0;
        means[channel] = (float)(summing.origins[channel] + offset);
        deviations[channel] = deviation > 0 ? deviation : 1;
    }
    pool_release(&pool);
}

static void fill_table(Dataset *dataset) {
    for (int channel = 0; channel < min_int(dataset->channels, TABLED_CHANNELS); channel++)
        for (int byte = 0; byte < 256; byte++) {
            float value = (float)byte / 255;
            if (dataset->means)
                value = (value - dataset->means[channel]) / dataset->deviations[channel];
            dataset->of_byte[channel][byte] = value;
        }
}

static bool fit_standard(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    int channels = dataset->channels;
    if (loader->fitting) {
        float *means = POOL_NEW(&loader->pool, float, channels);
        float *deviations = POOL_NEW(&loader->pool, float, channels);
        measure(dataset, means, deviations);
        put_floats(loader->fitted, "mean", means, channels);
        put_floats(loader->fitted, "deviation", deviations, channels);
    }
    dataset->means = get_floats(&loader->pool, loader->fitted, "mean", channels);
    dataset->deviations = get_floats(&loader->pool, loader->fitted, "deviation", channels);
    if (!dataset->means || !dataset->deviations)
        return reject_fitted(loader);
    if (loader->fitting)
        note(loader, "Inputs: mean %s; deviation %s",
             floats_text(&loader->pool, dataset->means, channels),
             floats_text(&loader->pool, dataset->deviations, channels));
    return true;
}

static bool take_given(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    const DataConfig *config = &loader->config;
    if (config->mean_count != 1 && config->mean_count != dataset->channels)
        return reject_key(loader, "normalize", "that is for %d channels, but the inputs have %d",
                          config->mean_count, dataset->channels);
    float *means = POOL_NEW(&loader->pool, float, dataset->channels);
    float *deviations = POOL_NEW(&loader->pool, float, dataset->channels);
    for (int i = 0; i < dataset->channels; i++) {
        means[i] = config->means[i % config->mean_count];
        deviations[i] = config->deviations[i % config->mean_count];
    }
    dataset->means = means;
    dataset->deviations = deviations;
    config_record_normalize(loader->settings, config, dataset->channels);
    return true;
}

bool normalization_fit(Dataset *dataset) {
    const DataConfig *config = &dataset->loader.config;
    fill_table(dataset); // for measuring
    if ((config->standardize && !fit_standard(dataset)) || (config->means && !take_given(dataset)))
        return false;
    fill_table(dataset);
    return true;
}
