// Turning stored samples into floats: cropped, mirrored and normalised in one pass.
#include "data/state.h"
#include "runtime/positions.h"

#include <string.h>

// The pixel at (y, x) of the result is the stored pixel rows[y] + columns[x].
typedef struct {
    Raster raster;
    const int *rows, *columns;
    int height, width;
    int channels; // of the result
} Gather;

static void list_positions(int first, int count, bool reverse, int length, int *positions) {
    for (int i = 0; i < count; i++)
        positions[i] = reflected(first + (reverse ? count - 1 - i : i), length);
}

// Fetches only the rows that the view shows.
static Gather prepare(Dataset *dataset, const Column *column, int index, View view, int channels,
                      int thread) {
    Workspace *space = &dataset->workspaces[thread];
    const Stack *stack = column_stack(column, index);
    Shape shape = stack->format.shape;
    int *ys = scratch_get(&space->offsets, ((size_t)view.height + view.width) * sizeof(int));
    int *xs = ys + view.height;
    list_positions(view.top, view.height, view.reverse_rows, shape.height, ys);
    list_positions(view.left, view.width, view.reverse_columns, shape.width, xs);
    int top = shape.height;
    int bottom = 0;
    for (int i = 0; i < view.height; i++) {
        top = min_int(top, ys[i]);
        bottom = max_int(bottom, ys[i]);
    }
    for (int i = 0; i < view.height; i++)
        ys[i] = (ys[i] - top) * shape.width;
    size_t row_bytes = (size_t)shape.width * shape.channels * value_bytes(stack->format.type);
    Raster raster = {stack->format,
                     store_get(dataset->loader.store, stack_offset(stack, index) + top * row_bytes,
                               (bottom - top + 1) * row_bytes, &space->stored)};
    return view.transpose ? (Gather){raster, xs, ys, view.width, view.height, channels}
                          : (Gather){raster, ys, xs, view.height, view.width, channels};
}

static void gather_bytes(Gather gather, const float *tables, float *restrict out) {
    size_t stored = gather.raster.format.shape.channels;
    size_t channels = gather.channels;
    for (int y = 0; y < gather.height; y++, out += gather.width * channels) {
        const uint8_t *row = (const uint8_t *)gather.raster.values + gather.rows[y] * stored;
        if (channels == 1) {
#pragma GCC unroll 4
            for (int x = 0; x < gather.width; x++)
                out[x] = tables[row[gather.columns[x]]];
            continue;
        }
        for (size_t channel = 0; channel < channels; channel++) {
            const float *table = tables + 256 * channel;
            const uint8_t *bytes = row + (stored == 1 ? 0 : channel);
            for (int x = 0; x < gather.width; x++)
                out[x * channels + channel] = table[bytes[gather.columns[x] * stored]];
        }
    }
}

// Returns the number of values.
static size_t gather_values(Gather gather, float *restrict out) {
    size_t stored = gather.raster.format.shape.channels;
    bool whole = gather.raster.format.type == VALUES_F32 && stored > TABLED_CHANNELS;
    size_t next = 0;
    for (int y = 0; y < gather.height; y++)
        for (int x = 0; x < gather.width; x++, next += gather.channels) {
            size_t first = (gather.rows[y] + gather.columns[x]) * stored;
            if (whole)
                memcpy(out + next, (const float *)gather.raster.values + first,
                       stored * sizeof(float));
            else
                for (int channel = 0; channel < gather.channels; channel++)
                    out[next + channel] =
                        raster_value(gather.raster, first + (stored == 1 ? 0 : channel));
        }
    return next;
}

void view_input(Dataset *dataset, const Column *inputs, int index, View view, int thread,
                float *out) {
    int channels = dataset->channels;
    Gather gather = prepare(dataset, inputs, index, view, channels, thread);
    Format format = gather.raster.format;
    if (format.type == VALUES_U8 && format.scaled && channels <= TABLED_CHANNELS) {
        gather_bytes(gather, (const float *)dataset->of_byte, out);
        return;
    }
    size_t count = gather_values(gather, out);
    for (float *pixel = out; dataset->means && pixel < out + count; pixel += channels)
        for (int channel = 0; channel < channels; channel++)
            pixel[channel] =
                (pixel[channel] - dataset->means[channel]) / dataset->deviations[channel];
}

void view_label(Dataset *dataset, const Column *labels, int index, View view, int thread,
                float *out) {
    const Classes *classes = &dataset->classes;
    Gather gather = prepare(dataset, labels, index, view, dataset->label_channels, thread);
    if (classes->indexed && gather.raster.format.type == VALUES_U8) {
        gather_bytes(gather, classes->of_byte, out);
        return;
    }
    size_t count = gather_values(gather, out);
    for (size_t i = 0; classes->indexed && i < count; i++)
        out[i] = class_of(classes, out[i]);
}
