// The digest of a split. It sees values alone: not the type, file or order of bytes they came in.
#include "data/state.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK_VALUES = 1 << 20 };

static size_t input_values(const Dataset *dataset, Split split, int position) {
    return shape_size(dataset_sample_shape(dataset, split, position).input);
}

Chunks split_chunks(Dataset *dataset, Split split) {
    Pool *pool = &dataset->loader.pool;
    Chunks chunks = {0};
    size_t values = CHUNK_VALUES;
    for (int position = 0; position < dataset->splits[split].count; position++) {
        if (values >= CHUNK_VALUES) {
            *POOL_PUSH(pool, chunks.starts, chunks.count) = position;
            values = 0;
        }
        values += input_values(dataset, split, position);
    }
    chunks.starts = pool_grow(pool, chunks.starts, chunks.count, sizeof(int));
    chunks.starts[chunks.count] = dataset->splits[split].count;
    return chunks;
}

static void add_values(Sha256Stream *stream, Shape shape, int bytes, const void *values) {
    int32_t header[] = {shape.axes, shape.height, shape.width, shape.channels, bytes};
    sha256_add(stream, header, sizeof header);
    sha256_add(stream, values, shape_size(shape) * bytes);
}

// Writes the values in a type, each `copies` times, unless one has no exact form in it.
static bool narrow(Raster raster, ValueType type, int copies, void *out) {
    float top = type == VALUES_U8 ? 255 : 65535;
    for (size_t i = 0, next = 0; i < shape_size(raster.format.shape); i++) {
        float value = raster_value(raster, i);
        int level = (int)(clamp_unit(value) * top + 0.5F);
        if (type != VALUES_F32 && (float)level / top != value)
            return false;
        for (int copy = 0; copy < copies; copy++, next++)
            if (type == VALUES_U8)
                ((uint8_t *)out)[next] = (uint8_t)level;
            else if (type == VALUES_U16)
                ((uint16_t *)out)[next] = (uint16_t)level;
            else
                ((float *)out)[next] = value;
    }
    return true;
}

// Values are hashed in the narrowest type that holds them all, which is quick for pixels.
static void add_raster(Sha256Stream *stream, Raster raster, int channels, Scratch *scratch) {
    Shape shape = raster.format.shape;
    int copies = channels / shape.channels;
    shape.channels = channels;
    for (ValueType type = VALUES_U8;; type++) {
        int bytes = (int)value_bytes(type);
        if (type == raster.format.type && copies == 1 &&
            (raster.format.scaled || type == VALUES_F32)) {
            add_values(stream, shape, bytes, raster.values);
            return;
        }
        if (narrow(raster, type, copies, scratch_get(scratch, shape_size(shape) * bytes))) {
            add_values(stream, shape, bytes, scratch->bytes);
            return;
        }
    }
}

static void add_classes(Sha256Stream *stream, const Classes *classes, Raster raster,
                        Scratch *scratch) {
    size_t count = shape_size(raster.format.shape);
    int16_t *indices = scratch_get(scratch, count * sizeof *indices);
    const uint8_t *bytes = raster.values;
    for (size_t i = 0; i < count; i++)
        indices[i] =
            (int16_t)(raster.format.type == VALUES_U8 ? classes->of_byte[bytes[i]]
                                                      : class_of(classes, raster_value(raster, i)));
    add_values(stream, raster.format.shape, sizeof *indices, indices);
}

typedef struct {
    Dataset *dataset;
    const Samples *samples;
    Chunks chunks;
    Sha256 *digests;
    uint32_t *each; // for dataset_sample_digests
} Hashing;

static void add_sample(Sha256Stream *stream, const Hashing *hashing, int position, int thread) {
    Dataset *dataset = hashing->dataset;
    const Store *store = dataset->loader.store;
    const Samples *samples = hashing->samples;
    Workspace *space = &dataset->workspaces[thread];
    int index = samples_index(samples, position);
    Raster input = column_raster(store, &samples->inputs, index, &space->stored);
    add_raster(stream, input, dataset->channels, &space->window);
    if (!samples->labels.count)
        return;
    Raster label = column_raster(store, &samples->labels, index, &space->stored);
    if (dataset->classes.indexed)
        add_classes(stream, &dataset->classes, label, &space->window);
    else
        add_raster(stream, label, dataset->label_channels, &space->window);
}

static void hash_chunk(void *context, int chunk, int thread) {
    const Hashing *hashing = context;
    Sha256Stream *stream = sha256_begin();
    for (int i = hashing->chunks.starts[chunk]; i < hashing->chunks.starts[chunk + 1]; i++)
        add_sample(stream, hashing, i, thread);
    hashing->digests[chunk] = sha256_end(stream);
}

static void hash_sample(void *context, int position, int thread) {
    const Hashing *hashing = context;
    Sha256Stream *stream = sha256_begin();
    add_sample(stream, hashing, position, thread);
    Sha256 digest = sha256_end(stream);
    digest.hex[2 * sizeof(uint32_t)] = '\0';
    hashing->each[position] = (uint32_t)strtoul(digest.hex, NULL, 16);
}

uint32_t *dataset_sample_digests(Dataset *dataset, Split split) {
    int count = dataset->info.counts[split];
    Hashing hashing = {.dataset = dataset,
                       .samples = &dataset->splits[split],
                       .each = allocate(count, sizeof(uint32_t))};
    run_tasks(count, hash_sample, &hashing);
    return hashing.each;
}

Sha256 split_digest(Dataset *dataset, Split split) {
    Hashing hashing = {dataset, &dataset->splits[split], split_chunks(dataset, split), NULL, NULL};
    hashing.digests = POOL_NEW(&dataset->loader.pool, Sha256, hashing.chunks.count);
    run_tasks(hashing.chunks.count, hash_chunk, &hashing);
    Sha256Stream *stream = sha256_begin();
    for (int i = 0; i < hashing.chunks.count; i++)
        sha256_add(stream, hashing.digests[i].hex, strlen(hashing.digests[i].hex));
    return sha256_end(stream);
}
