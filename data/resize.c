#include "data/resize.h"

#include "runtime/positions.h"

#include <stdlib.h>
#include <string.h>

// The source positions that one target position averages, with their weights.
typedef struct {
    int first, count;
    const float *weights;
} Taps;

// Distances are whole numbers of 1 / (2 * from * to) of the axis, so the weights' sum is exact.
static Taps *make_taps(Pool *pool, int from, int to) {
    Taps *taps = POOL_NEW(pool, Taps, to);
    int64_t reach = 2 * (int64_t)max_int(from, to);
    float *weights = POOL_NEW(pool, float, (reach / to + 2) * to);
    for (int i = 0; i < to; i++) {
        int64_t centre = (2 * (int64_t)i + 1) * from - to;
        int first = centre < reach ? 0 : (int)((centre - reach) / (2 * to)) + 1;
        int count = min_int(from - 1, (int)((centre + reach - 1) / (2 * to))) - first + 1;
        int64_t total = 0;
        for (int j = 0; j < count; j++)
            total += reach - llabs(2 * (int64_t)(first + j) * to - centre);
        taps[i] = (Taps){first, count, weights};
        for (int j = 0; j < count; j++)
            *weights++ =
                (float)(reach - llabs(2 * (int64_t)(first + j) * to - centre)) / (float)total;
    }
    return taps;
}

static void add_row(Raster from, size_t first, size_t count, float weight, const float *bytes,
                    float *restrict sums) {
    const uint8_t *values = from.values;
    if (from.format.type == VALUES_U8)
        for (size_t i = 0; i < count; i++)
            sums[i] += weight * bytes[values[first + i]];
    else
        for (size_t i = 0; i < count; i++)
            sums[i] += weight * raster_value(from, first + i);
}

static void filter_row(const float *row, const Taps *taps, Shape to, float *out) {
    for (int x = 0; x < to.width; x++)
        for (int channel = 0; channel < to.channels; channel++) {
            const float *values = row + (size_t)taps[x].first * to.channels + channel;
            float sum = 0;
            for (int j = 0; j < taps[x].count; j++)
                sum += taps[x].weights[j] * values[j * to.channels];
            *out++ = sum;
        }
}

Raster resize_smoothly(Raster from, Shape to, Scratch *out) {
    Shape shape = from.format.shape;
    if (shape_same_pixels(shape, to))
        return from;
    to.channels = shape.channels;
    float bytes[256];
    for (int i = 0; i < 256; i++)
        bytes[i] = (float)i / (from.format.scaled ? 255.F : 1);
    Pool pool = {0};
    const Taps *down = make_taps(&pool, shape.height, to.height);
    const Taps *across = make_taps(&pool, shape.width, to.width);
    size_t length = (size_t)shape.width * shape.channels;
    float *row = POOL_NEW(&pool, float, length);
    float *values = scratch_get(out, shape_size(to) * sizeof(float));
    for (int y = 0; y < to.height; y++) {
        memset(row, 0, length * sizeof(float));
        for (int j = 0; j < down[y].count; j++)
            add_row(from, (down[y].first + j) * length, length, down[y].weights[j], bytes, row);
        filter_row(row, across, to, values + (size_t)y * to.width * to.channels);
    }
    pool_release(&pool);
    return (Raster){{to, VALUES_F32, false}, values};
}

Raster resize_to_nearest(Raster from, Shape to, Scratch *out) {
    Shape shape = from.format.shape;
    if (shape_same_pixels(shape, to))
        return from;
    Format format = from.format;
    format.shape.height = to.height;
    format.shape.width = to.width;
    size_t bytes = shape.channels * value_bytes(format.type);
    char *next = scratch_get(out, format_bytes(format));
    for (int y = 0; y < to.height; y++) {
        const char *row = (const char *)from.values +
                          nearest_position(y, shape.height, to.height) * shape.width * bytes;
        for (int x = 0; x < to.width; x++, next += bytes)
            memcpy(next, row + nearest_position(x, shape.width, to.width) * bytes, bytes);
    }
    return (Raster){format, out->bytes};
}

bool resized_shape(const Loader *loader, Shape from, const char *file, Shape *to, Error *error) {
    *to = with_extents(from, loader->config.size);
    return (double)to->height * to->width * to->channels <= MOST_VALUES ||
           fail_input(error, "%s: resized to %s, a sample has more than %d values", file,
                      shape_text(*to).text, MOST_VALUES);
}

static bool resize_stack(Loader *loader, const Column *from, const Stack *stack, bool smoothly,
                         Column *to) {
    Shape shape;
    if (!resized_shape(loader, stack->format.shape, stack->file, &shape, loader->error))
        return false;
    if (shape_equal(shape, stack->format.shape)) {
        column_add(&loader->pool, to, *stack);
        return true;
    }
    Scratch scratch = {0};
    Scratch out = {0};
    bool added = true;
    for (int i = stack->first; added && i < stack->first + stack->count; i++) {
        Raster raster = column_raster(loader->store, from, i, &scratch);
        raster = (smoothly ? resize_smoothly : resize_to_nearest)(raster, shape, &out);
        added = loader_add(loader, to, stack_part(stack, i, 1, raster.format), raster.values);
    }
    scratch_release(&scratch);
    scratch_release(&out);
    return added;
}

bool resize_column(Loader *loader, Column *column, bool smoothly) {
    if (!loader->config.size.count)
        return true;
    Column resized = {0};
    for (int i = 0; i < column->stack_count; i++)
        if (!resize_stack(loader, column, &column->stacks[i], smoothly, &resized))
            return false;
    *column = resized;
    return true;
}
