#include "ops/activation/activation_kernels.h"

INLINE Vec activation_at(ActivationKind kind, float slope, Vec x) {
    switch (kind) {
    case SCALE:
        return x * vec(slope);
    case LEAKY_RELU:
        return vec_select(vec_greater(x, vec(0)), x, x * vec(slope));
    case GELU:
        return x * normal_distribution(x, normal_density(x));
    case SILU:
        return x * vec_sigmoid(x);
    case SIGMOID:
        return vec_sigmoid(x);
    default:
        return vec_tanh(x);
    }
}

// `at` is the input or the output, as gradient_needs_output says.
INLINE Vec derivative_at(ActivationKind kind, float slope, Vec at) {
    switch (kind) {
    case LEAKY_RELU:
        return vec_select(vec_greater(at, vec(0)), vec(1), vec(slope));
    case GELU: {
        Vec density = normal_density(at);
        return vec_fma(at, density, normal_distribution(at, density));
    }
    case SILU: {
        Vec sigmoid = vec_sigmoid(at);
        return sigmoid * vec_fma(at, vec(1) - sigmoid, vec(1));
    }
    case SIGMOID:
        return at * (vec(1) - at);
    default:
        return vec_fma(-at, at, vec(1));
    }
}

// Goes backwards if there is a gradient.
INLINE void activate_rows(const ActivationArguments *args, Tile tile, const Reader *values,
                          const Reader *gradient) {
    Activation activation = args->activation;
    Writer writer = open_writer();
    tile.lanes = values->lanes;
    for (int i = 0; i < tile.rows; i++) {
        Vec value = read_row(values, tile.offset + i);
        // Sigmoid and tanh would turn an infinity into 1.
        writer.guard = vec_guard(writer.guard, value);
        write_row(&args->sink, &writer, tile, i,
                  gradient ? read_row(gradient, tile.offset + i) *
                                 derivative_at(activation.kind, activation.slope, value)
                           : activation_at(activation.kind, activation.slope, value));
    }
    close_writer(&args->sink, &writer, tile);
}

// The values may be a gradient, that of a scale.
TILE_KERNEL(activation_forward, ActivationArguments) {
    Reader values = open_reader(&args->values, tile.channel, tile.lanes);
    IF_FORM(values, 0, activate_rows(args, tile, &values, NULL))
    IF_FORM(values, HAS_NORM, activate_rows(args, tile, &values, NULL))
    activate_rows(args, tile, &values, NULL);
}

TILE_KERNEL(activation_backward, ActivationArguments) {
    Reader values = open_activation_reader(&args->values, tile.channel, tile.lanes);
    Reader gradient = open_reader(&args->gradient, tile.channel, tile.lanes);
    IF_FORM(gradient, 0, (values.lanes = LANES, activate_rows(args, tile, &values, &gradient)))
    activate_rows(args, tile, &values, &gradient);
}

// Its input is stored, so it has been checked, and finite logits give finite probabilities.
TILE_KERNEL(softmax_forward, SoftmaxArguments) {
    if (!tile.rows)
        return;
    Softmax softmax;
    Columns result;
    open_softmax(&softmax, args->values.data, args->values.stride, args->channels, tile);
    open_columns(&result, args->result, args->channels, args->channels, tile);
    Vec inverse = vec(1) / softmax_total(&softmax);
    for (int i = 0; i < args->channels; i++)
        write_column(&result, i, softmax_exponential(&softmax, i) * inverse);
}

TILE_KERNEL(softmax_backward, SoftmaxArguments) {
    if (!tile.rows)
        return;
    Columns outputs;
    Columns gradient;
    Columns result;
    open_columns(&outputs, args->values.data, args->values.stride, args->channels, tile);
    open_columns(&gradient, args->gradient.data, args->gradient.stride, args->channels, tile);
    open_columns(&result, args->result, args->channels, args->channels, tile);
    Vec mean = vec(0);
    for (int i = 0; i < args->channels; i++)
        mean = vec_fma(read_column(&gradient, i), read_column(&outputs, i), mean);
    Vec guard = vec(0);
    for (int i = 0; i < args->channels; i++) {
        Vec value = (read_column(&gradient, i) - mean) * read_column(&outputs, i);
        guard = vec_guard(guard, value);
        write_column(&result, i, value);
    }
    check_guard(args->fault, guard, tile.lanes);
}
