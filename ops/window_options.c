#include "ops/window_options.h"

#include <strings.h>

enum { LARGEST_WINDOW = 4096, LONGEST_AXIS = 1 << 30 };

static void record_pair(Layer *layer, const char *key, Pair pair, Pair fallback) {
    Settings *options = &layer->options;
    int y = pair.axis[AXIS_Y];
    int x = pair.axis[AXIS_X];
    if (y == fallback.axis[AXIS_Y] && x == fallback.axis[AXIS_X])
        settings_forget(options, key);
    else
        settings_record(options, key,
                        layer->inputs[0]->shape.axes == 2 && y != x
                            ? pool_format(options->pool, "%dx%d", y, x)
                            : pool_format(options->pool, "%d", x));
}

Pair read_pair(Layer *layer, const char *key, Pair fallback, int low) {
    Settings *options = &layer->options;
    int axes = max_int(1, layer->inputs[0]->shape.axes);
    int values[2];
    int count = settings_extents(options, key, low, LARGEST_WINDOW, values, axes);
    if (count == 0)
        return fallback;
    Pair pair = {{axes == 2 ? values[0] : fallback.axis[AXIS_Y], values[count - 1]}};
    record_pair(layer, key, pair, fallback);
    return pair;
}

static int64_t output_length(WindowAxis *axis, WindowKind kind, bool same, int input) {
    int64_t span = (int64_t)axis->dilation * (axis->size - 1) + 1;
    if (kind == WINDOW_DECONV)
        return (int64_t)(input - 1) * axis->stride + span - 2 * axis->pad;
    if (same) {
        // An odd total puts its extra cell at the end, as PyTorch and TensorFlow do.
        int64_t output = divide_up(input, axis->stride);
        axis->pad = max_int(0, (int)((output - 1) * axis->stride + span - input)) / 2;
        return output;
    }
    int64_t room = input + 2 * (int64_t)axis->pad - span;
    return room < 0 ? 0 : room / axis->stride + 1;
}

// Along an axis with one tap, there is nothing to space out.
static Pair read_dilation(Layer *layer, Pair size) {
    const Pair ones = {{1, 1}};
    Pair dilation = read_pair(layer, "dilation", ones, 1);
    for (int i = 0; i < 2; i++)
        if (size.axis[i] == 1)
            dilation.axis[i] = 1;
    record_pair(layer, "dilation", dilation, ones);
    return dilation;
}

// Evaluation takes inputs of any size, so `same` becomes numbers only if they suit every size.
static void record_same_padding(Layer *layer, const Window *window, Pair fallback) {
    Pair pad;
    bool fixed = true;
    for (int i = 0; i < 2; i++) {
        const WindowAxis *axis = &window->axis[i];
        int reach = axis->dilation * (axis->size - 1);
        pad.axis[i] = reach / 2;
        fixed &= reach == 0 || (axis->stride == 1 && reach % 2 == 0);
        fixed &= pad.axis[i] <= LARGEST_WINDOW;
    }
    if (fixed)
        record_pair(layer, "pad", pad, fallback);
    else
        settings_record(&layer->options, "pad", "same");
}

bool configure_window(Layer *layer, const OpContext *context, WindowKind kind, Window *window) {
    const Pair ones = {{1, 1}};
    const Layer *input = layer->inputs[0];
    settings_require(&layer->options, "size");
    Pair size = read_pair(layer, "size", (Pair){{1, 0}}, 1);
    size.axis[AXIS_X] = max_int(1, size.axis[AXIS_X]);
    Pair stride = read_pair(layer, "stride", kind == WINDOW_CONV ? ones : size, 1);
    Pair dilation = kind == WINDOW_POOL ? ones : read_dilation(layer, size);
    Pair pad = {{0, 0}};
    for (int i = 0; i < 2 && kind == WINDOW_CONV; i++)
        pad.axis[i] = dilation.axis[i] * (size.axis[i] / 2);
    const Setting *written = settings_find(&layer->options, "pad");
    bool same = kind == WINDOW_CONV && written && strcasecmp(written->value, "same") == 0;
    if (!same)
        pad = read_pair(layer, "pad", pad, 0);

    int64_t lengths[2] = {input->shape.height, input->shape.width};
    for (int i = 0; i < 2; i++) {
        window->axis[i] = (WindowAxis){size.axis[i], stride.axis[i], pad.axis[i], dilation.axis[i]};
        lengths[i] = output_length(&window->axis[i], kind, same, (int)lengths[i]);
        if (kind == WINDOW_POOL && 2 * pad.axis[i] > size.axis[i])
            settings_reject(&layer->options, "pad", "must be at most half the window's size");
    }
    if (same)
        record_same_padding(layer, window, pad);
    if (!require_pixels(layer, context))
        return false;
    if (lengths[AXIS_Y] < 1 || lengths[AXIS_X] < 1)
        return fail_layer(layer, context, "%s: %s, which is too small for the window",
                          layer->op->name, describe_layer(input, context));
    if (lengths[AXIS_Y] > LONGEST_AXIS || lengths[AXIS_X] > LONGEST_AXIS)
        return fail_layer(layer, context, "%s: the output is too large", layer->op->name);
    layer->shape = (Shape){input->shape.axes, (int)lengths[AXIS_Y], (int)lengths[AXIS_X],
                           input->shape.channels};
    return true;
}
