// Random crops, shifts, flips, turns and zooms. An input and its mask move together.
#include "data/state.h"
#include "runtime/maths.h"

// A turn and a zoom about the centre of a view, as the step in the view for a step to the right.
typedef struct {
    float cosine, sine;
} Warp;

static int draw_origin(uint32_t word, int length, int crop, int shift) {
    return (int)random_below(word, length - crop + 2 * shift + 1) - shift;
}

static View draw_view(const Augmentation *settings, RandomBits bits, Shape from, Shape to) {
    View view = whole_view(to);
    view.top =
        draw_origin(bits.word[0], from.height, to.height, to.axes == 2 ? settings->shift : 0);
    view.left = draw_origin(bits.word[1], from.width, to.width, settings->shift);
    uint32_t turns = settings->rot90 ? bits.word[3] >> 30 : 0;
    view.transpose = turns % 2;
    view.reverse_columns = (settings->flip_h && bits.word[2] >> 31) != (turns == 1 || turns == 2);
    view.reverse_rows = (settings->flip_v && (bits.word[2] >> 30 & 1)) != (turns >= 2);
    return view;
}

static Warp draw_warp(const Augmentation *settings, RandomBits bits) {
    float turns = (2 * random_uniform(bits.word[0]) - 1) * settings->rotate / 360;
    float zoom = settings->least_zoom +
                 (settings->most_zoom - settings->least_zoom) * random_uniform(bits.word[1]);
    if (settings->rotate == 0)
        return (Warp){1 / zoom, 0};
    return (Warp){vec_cos_turns(turns) / zoom, vec_sin_turns(turns) / zoom};
}

// Enough pixels on either side of an axis for all that a warp can reach.
static int margin(Warp warp, int length, int other) {
    float reach = fabsf(warp.cosine) * (float)(length - 1) + fabsf(warp.sine) * (float)(other - 1);
    return max_int(0, (int)((reach - (float)(length - 1)) / 2)) + 2 + (length >> 18);
}

static View widen(View view, int rows, int columns) {
    view.top -= rows;
    view.left -= columns;
    view.height += 2 * rows;
    view.width += 2 * columns;
    return view;
}

// Four pixels of a row at a time, with the arithmetic of one.
typedef float Floats __attribute__((vector_size(16)));
typedef int32_t Ints __attribute__((vector_size(16)));

// Rounds down, and leaves the fraction in `value`.
INLINE Ints take_floor(Floats *value) {
    Ints whole = __builtin_convertvector(*value, Ints);
    whole += *value < __builtin_convertvector(whole, Floats); // true is -1
    *value -= __builtin_convertvector(whole, Floats);
    return whole;
}

INLINE Floats gather(const float *const places[4], ptrdiff_t offset) {
    return (Floats){places[0][offset], places[1][offset], places[2][offset], places[3][offset]};
}

INLINE Floats blend(Floats from, Floats to, Floats fraction) {
    return from + fraction * (to - from);
}

// `origin` is the window's pixel at the view's top left, and `stride` the length of its rows.
INLINE void resample_four(Floats at_x, Floats at_y, const float *origin, ptrdiff_t stride,
                          ptrdiff_t channels, bool smoothly, int count, float *restrict out) {
    Ints left = take_floor(&at_x);
    Ints top = take_floor(&at_y);
    if (!smoothly) {
        left -= at_x >= 0.5F;
        top -= at_y >= 0.5F;
    }
    const float *places[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        places[i] = origin + top[i] * stride + left[i] * channels;
    for (ptrdiff_t channel = 0; channel < channels; channel++) {
        Floats values = gather(places, channel);
        if (smoothly)
            values = blend(blend(values, gather(places, channel + channels), at_x),
                           blend(gather(places, channel + stride),
                                 gather(places, channel + stride + channels), at_x),
                           at_y);
#pragma GCC unroll 4
        for (int i = 0; i < count; i++)
            out[i * channels + channel] = values[i];
    }
}

INLINE void resample(Warp warp, const float *origin, ptrdiff_t stride, Shape shape,
                     ptrdiff_t channels, bool smoothly, float *out) {
    float centre_x = (float)(shape.width - 1) / 2;
    float centre_y = (float)(shape.height - 1) / 2;
    for (int y = 0; y < shape.height; y++, out += shape.width * channels) {
        float row_x = centre_x - warp.sine * ((float)y - centre_y);
        float row_y = centre_y + warp.cosine * ((float)y - centre_y);
        int x = 0;
        for (; x + 4 <= shape.width; x += 4) {
            Floats u = (float)x + (Floats){0, 1, 2, 3} - centre_x;
            resample_four(row_x + warp.cosine * u, row_y + warp.sine * u, origin, stride, channels,
                          smoothly, 4, out + x * channels);
        }
        for (; x < shape.width; x++) {
            Floats u = (float)x + (Floats){0} - centre_x;
            resample_four(row_x + warp.cosine * u, row_y + warp.sine * u, origin, stride, channels,
                          smoothly, 1, out + x * channels);
        }
    }
}

static void warp_window(Warp warp, const float *window, int rows, int columns, Shape shape,
                        bool smoothly, float *out) {
    ptrdiff_t stride = (ptrdiff_t)(shape.width + 2 * columns) * shape.channels;
    const float *origin = window + rows * stride + (ptrdiff_t)columns * shape.channels;
    // The common cases get loops of their own.
    if (shape.channels == 1 && smoothly)
        resample(warp, origin, stride, shape, 1, true, out);
    else if (shape.channels == 1)
        resample(warp, origin, stride, shape, 1, false, out);
    else
        resample(warp, origin, stride, shape, shape.channels, smoothly, out);
}

void augment_sample(Dataset *dataset, int index, int64_t step, int slot, int thread, Batch to) {
    const Augmentation *settings = &dataset->loader.config.augmentation;
    const Samples *train = &dataset->splits[SPLIT_TRAIN];
    RandomKey key = dataset->order.augment_key;
    SampleShape shape = dataset->info.training;
    float *input = to.inputs;
    float *label = to.labels;
    View view = draw_view(settings, random_bits(key, step, 2 * (uint64_t)slot),
                          column_stack(&train->inputs, index)->format.shape, shape.input);
    if (!shape.label.axes)
        view_label(dataset, &train->labels, index, whole_view(shape.label), thread, label);
    if (settings->rotate == 0 && settings->least_zoom == 1 && settings->most_zoom == 1) {
        view_input(dataset, &train->inputs, index, view, thread, input);
        if (shape.label.axes)
            view_label(dataset, &train->labels, index, view, thread, label);
        return;
    }
    Warp warp = draw_warp(settings, random_bits(key, step, 2 * (uint64_t)slot + 1));
    int rows = margin(warp, view.height, view.width);
    int columns = margin(warp, view.width, view.height); // as `rows` if the view may be transposed
    view = widen(view, rows, columns);
    size_t channels = max_int(shape.input.channels, shape.label.axes ? shape.label.channels : 0);
    float *window = scratch_get(&dataset->workspaces[thread].window,
                                channels * view.height * view.width * sizeof(float));
    view_input(dataset, &train->inputs, index, view, thread, window);
    warp_window(warp, window, rows, columns, shape.input, true, input);
    if (shape.label.axes) {
        view_label(dataset, &train->labels, index, view, thread, window);
        warp_window(warp, window, rows, columns, shape.label, dataset->loader.options.real_labels,
                    label);
    }
}
