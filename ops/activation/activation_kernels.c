#include "ops/activation/activation_kernels.h"

INLINE Vec exponent_at(ActivationKind kind, Vec x) {
    return kind == GELU   ? density_exponent(x)
           : kind == TANH ? tanh_exponent(x)
                          : sigmoid_exponent(x);
}

// `small` is the exponential of that, for the kinds that take one.
INLINE Vec activation_at(ActivationKind kind, float slope, Vec x, Vec small) {
    switch (kind) {
    case SCALE:
        return x * vec(slope);
    case LEAKY_RELU:
        return vec_select(vec_greater(x, vec(0)), x, x * vec(slope));
    case GELU:
        return x * normal_distribution(x, density_from(small));
    case SILU:
        return x * sigmoid_from(x, small);
    case SIGMOID:
        return sigmoid_from(x, small);
    default:
        return tanh_from(x, small);
    }
}

// `at` is the input or the output, as gradient_needs_output says.
INLINE Vec derivative_at(ActivationKind kind, float slope, Vec at, Vec small) {
    switch (kind) {
    case LEAKY_RELU:
        return vec_select(vec_greater(at, vec(0)), vec(1), vec(slope));
    case GELU: {
        Vec density = density_from(small);
        return vec_fma(at, density, normal_distribution(at, density));
    }
    case SILU: {
        Vec sigmoid = sigmoid_from(at, small);
        return sigmoid * vec_fma(at, vec(1) - sigmoid, vec(1));
    }
    case SIGMOID:
        return at * (vec(1) - at);
    default:
        return vec_fma(-at, at, vec(1));
    }
}

INLINE bool takes_exponential(ActivationKind kind, bool backward) {
    return kind >= GELU && !(backward && gradient_needs_output(kind));
}

// Goes backwards if there is a gradient. The last batch may repeat the tile's last row, so all of a
// batch is read before any of it is written: the sink may be the source.
INLINE void activate_rows(const ActivationArguments *args, Tile tile, const Reader *values,
                          const Reader *gradient, ActivationKind kind, int batch) {
    float slope = args->activation.slope;
    Writer writer = open_writer(&args->sink, tile);
    Vec guard = vec(0); // sigmoid and tanh would turn an infinity into 1
    tile.lanes = values->lanes;
    for (int first = 0; first < tile.rows; first += batch) {
        Vec x[MOST_EXPONENTIALS], y[MOST_EXPONENTIALS];
        int rows[MOST_EXPONENTIALS];
        UNROLLED
        for (int i = 0; i < batch; i++) {
            rows[i] = i ? min_int(first + i, tile.rows - 1) : first;
            x[i] = read_row(values, tile.offset + rows[i]);
            y[i] = exponent_at(kind, x[i]);
            guard = vec_guard(guard, x[i]);
        }
        if (takes_exponential(kind, gradient != NULL))
            exponentiate(y, batch);
        UNROLLED
        for (int i = 0; i < batch; i++)
            y[i] = gradient ? read_row(gradient, tile.offset + rows[i]) *
                                  derivative_at(kind, slope, x[i], y[i])
                            : activation_at(kind, slope, x[i], y[i]);
        UNROLLED
        for (int i = 0; i < batch; i++)
            write_row(&args->sink, &writer, tile, rows[i], y[i]);
    }
    writer.guard = writer.guard + guard;
    close_writer(&args->sink, &writer, tile);
}

#define IF_KIND(fixed_kind)                                                                        \
    if (tile.rows > 1 && args->activation.kind == (fixed_kind))                                    \
        activate_rows(args, tile, values, gradient, fixed_kind,                                    \
                      takes_exponential(fixed_kind, gradient != NULL) ? MOST_EXPONENTIALS : 1);    \
    else

INLINE void activate_by_kind(const ActivationArguments *args, Tile tile, const Reader *values,
                             const Reader *gradient) {
    IF_KIND(LEAKY_RELU)
    IF_KIND(GELU)
    IF_KIND(SILU)
    IF_KIND(SIGMOID)
    IF_KIND(TANH)
    activate_rows(args, tile, values, gradient, args->activation.kind, 1);
}

INLINE void activate_any(const ActivationArguments *args, Tile tile, const Reader *values,
                         const Reader *gradient) {
    ActivationKind kind = args->activation.kind;
    if (SPECIALIZES_LOOPS && tile.rows > 1 && takes_exponential(kind, gradient != NULL))
        activate_rows(args, tile, values, gradient, kind, MOST_EXPONENTIALS);
    else
        activate_rows(args, tile, values, gradient, kind, 1);
}

// The values may be a gradient, that of a scale.
TILE_KERNEL(activation_forward, ActivationArguments) {
    Reader values = open_reader(&args->values, tile.channel, tile.lanes);
    IF_FORM(values, 0, activate_by_kind(args, tile, &values, NULL))
    IF_FORM(values, HAS_NORM, activate_by_kind(args, tile, &values, NULL))
    IF_STORED(values, values, activate_by_kind(args, tile, &values, NULL))
    activate_any(args, tile, &values, NULL);
}

TILE_KERNEL(activation_backward, ActivationArguments) {
    Reader values = open_activation_reader(&args->values, tile.channel, tile.lanes);
    Reader gradient = open_reader(&args->gradient, tile.channel, tile.lanes);
    IF_FORMS(values, 0, gradient, 0, activate_by_kind(args, tile, &values, &gradient))
    IF_FORMS(values, HAS_NORM, gradient, 0, activate_by_kind(args, tile, &values, &gradient))
    IF_STORED(values, gradient, activate_by_kind(args, tile, &values, &gradient))
    activate_any(args, tile, &values, &gradient);
}
