#include "ops/activation/activation_kernels.h"

// Only a pixel's sums need its channels in order. So with many channels the rest of the work goes
// along each pixel's row, and nothing is transposed back.
INLINE bool goes_by_rows(const SoftmaxArguments *args) {
    return SPECIALIZES_LOOPS && args->channels >= MOST_EXPONENTIALS * LANES;
}

// The row has a vector at least, so the last one may overlap the one before it.
INLINE int vector_from(int channel, int channels) { return min_int(channel, channels - LANES); }

INLINE Vec largest_in_row(const float *row, int channels) {
    Vec largest[2] = {vec_load(row, LANES), vec_load(row, LANES)};
    for (int c = 0; c < channels; c += 2 * LANES) {
        largest[0] = vec_max(vec_load(row + vector_from(c, channels), LANES), largest[0]);
        largest[1] = vec_max(vec_load(row + vector_from(c + LANES, channels), LANES), largest[1]);
    }
    return vec(vec_largest_lane(vec_max(largest[0], largest[1])));
}

// `to` may be `from`.
INLINE void exponentiate_row(float *to, const float *from, int channels) {
    enum { BATCH = MOST_EXPONENTIALS * LANES };
    Vec largest = largest_in_row(from, channels);
    for (int first = 0; first < channels; first += BATCH) {
        Vec x[MOST_EXPONENTIALS];
        int lanes[MOST_EXPONENTIALS];
        UNROLLED
        for (int i = 0; i < MOST_EXPONENTIALS; i++) {
            lanes[i] = clamp_int(channels - first - i * LANES, 0, LANES);
            x[i] = vec_load(from + first + i * LANES, lanes[i]) - largest;
        }
        exponentiate(x, MOST_EXPONENTIALS);
        UNROLLED
        for (int i = 0; i < MOST_EXPONENTIALS; i++)
            vec_store(to + first + i * LANES, x[i], lanes[i]);
    }
}

INLINE void softmax_by_rows(const SoftmaxArguments *args, Tile tile) {
    size_t channels = args->channels;
    float *result = args->result + tile.channel * channels;
    for (size_t pixel = 0; pixel < (size_t)tile.lanes; pixel++)
        exponentiate_row(result + pixel * channels,
                         args->values.data + (tile.channel + pixel) * args->values.stride,
                         args->channels);
    Rows exponentials = {args->result, args->channels};
    float inverses[LANES];
    vec_store(inverses, vec(1) / sum_in_order(exponentials, NULL, args->channels, tile), LANES);
    for (int pixel = 0; pixel < min_int(tile.lanes, LANES); pixel++, result += channels)
        for (int c = 0; c < args->channels; c += LANES) {
            int lanes = min_int(LANES, args->channels - c);
            vec_store(result + c, vec_load(result + c, lanes) * vec(inverses[pixel]), lanes);
        }
}

INLINE void gradient_by_rows(const SoftmaxArguments *args, Tile tile) {
    float means[LANES];
    vec_store(means, sum_in_order(args->gradient, &args->values, args->channels, tile), LANES);
    Vec guard = vec(0);
    for (int i = 0; i < min_int(tile.lanes, LANES); i++)
        for (int c = 0; c < args->channels; c += LANES) {
            size_t pixel = tile.channel + i;
            int lanes = min_int(LANES, args->channels - c);
            Vec value =
                (load_row(rows_from_channel(args->gradient, c), pixel, lanes) - vec(means[i])) *
                load_row(rows_from_channel(args->values, c), pixel, lanes);
            guard = vec_guard(guard, value);
            vec_store(args->result + pixel * args->channels + c, value, lanes);
        }
    check_guard(args->fault, guard, LANES);
}

// Its input is stored, so it has been checked, and finite logits give finite probabilities.
TILE_KERNEL(softmax_forward, SoftmaxArguments) {
    if (!tile.rows)
        return;
    if (goes_by_rows(args)) {
        softmax_by_rows(args, tile);
        return;
    }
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
    if (goes_by_rows(args)) {
        gradient_by_rows(args, tile);
        return;
    }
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
