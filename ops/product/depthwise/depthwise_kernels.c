#include "ops/product/depthwise/results.h"

// Both parts of a carried sum are exact as floats, so the result is rounded once.
INLINE Vec sum_any_window(const DepthwiseArguments *args, Tile tile, const int16_t *image, int y,
                          int x) {
    Reach down = args->reach[AXIS_Y];
    Reach across = args->reach[AXIS_X];
    bool divided = down.divisor.value > 1 || across.divisor.value > 1;
    WideSum sum = {ints(0), ints(0)};
    for (int row = 0; row < down.size; row++) {
        int from_y = reached(down, divided, y, row);
        if (from_y < 0)
            continue;
        const int16_t *line = image + (size_t)from_y * across.length * DEPTHWISE_BLOCK;
        const int32_t *weights =
            args->weights + (size_t)row * across.size * args->channels + tile.channel;
        for (int first = 0; first < across.size; first += TERMS_PER_CARRY) {
            for (int column = first; column < min_int(first + TERMS_PER_CARRY, across.size);
                 column++) {
                int from_x = reached(across, divided, x, column);
                if (from_x >= 0)
                    sum.low = sum.low +
                              ints_load_narrow(line + (size_t)from_x * DEPTHWISE_BLOCK) *
                                  ints_load(weights + (size_t)column * args->channels, tile.lanes);
            }
            carry(&sum);
        }
    }
    return vec_fma(ints_to_vec(sum.high), vec(0x1p16F), ints_to_vec(sum.low));
}

// The usual window keeps its weights in registers, and needs no carry.
typedef struct {
    VecInt weights[3][3];
    const int16_t *lines[3]; // null outside the image
} SmallWindow;

INLINE Vec sum_small_window(const SmallWindow *window, Reach across, bool divided, int x) {
    VecInt sum = ints(0);
    UNROLLED
    for (int column = 0; column < 3; column++) {
        int from_x = reached(across, divided, x, column);
        UNROLLED
        for (int row = 0; row < 3; row++)
            if (from_x >= 0 && window->lines[row])
                sum =
                    sum + ints_load_narrow(window->lines[row] + (size_t)from_x * DEPTHWISE_BLOCK) *
                              window->weights[row][column];
    }
    return ints_to_vec(sum);
}

INLINE void slide_window(const DepthwiseArguments *args, Tile tile, bool small, bool divided) {
    Reach down = args->reach[AXIS_Y];
    Reach across = args->reach[AXIS_X];
    Results results = open_results(args, tile);
    size_t pixels = (size_t)down.length * across.length;
    const int16_t *image = args->data + depthwise_index(args->samples * pixels, tile.channel) +
                           tile.sample * pixels * DEPTHWISE_BLOCK;
    SmallWindow window;
    UNROLLED
    for (int tap = 0; tap < 9; tap++)
        window.weights[tap / 3][tap % 3] = small ? weights_of(args, tile, tap) : ints(0);
    for (int i = 0; i < tile.rows;) {
        int y = quotient(tile.row + i, args->width);
        UNROLLED
        for (int row = 0; row < 3; row++) {
            int from_y = small ? reached(down, divided, y, row) : -1;
            window.lines[row] =
                from_y < 0 ? NULL : image + (size_t)from_y * across.length * DEPTHWISE_BLOCK;
        }
        for (int x = tile.row + i - y * args->width.value; x < args->width.value && i < tile.rows;
             x++, i++) {
            Vec sum = small ? sum_small_window(&window, across, divided, x)
                            : sum_any_window(args, tile, image, y, x);
            write_sum(&results, tile, i, sum);
        }
    }
    close_writer(&results.sink, &results.writer, tile);
}

TILE_KERNEL(depthwise_product, DepthwiseArguments) {
    bool divided = args->reach[AXIS_Y].divisor.value > 1 || args->reach[AXIS_X].divisor.value > 1;
    if (args->reach[AXIS_Y].size != 3 || args->reach[AXIS_X].size != 3)
        slide_window(args, tile, false, divided);
    else if (divided || !SPECIALIZES_LOOPS)
        slide_window(args, tile, true, divided);
    else
        slide_window(args, tile, true, false);
}

INLINE void add_line(WideSum *sum, const int16_t *input, int stride, const int16_t *output,
                     int count) {
    for (int first = 0; first < count; first += TERMS_PER_CARRY) {
        for (size_t i = first; i < (size_t)min_int(first + TERMS_PER_CARRY, count); i++)
            sum->low = sum->low + ints_load_narrow(input + i * stride * DEPTHWISE_BLOCK) *
                                      ints_load_narrow(output + i * DEPTHWISE_BLOCK);
        carry(sum);
    }
}

INLINE WideSum sum_run(const DepthwiseGradientArguments *args, Tile tile, int tap) {
    const Geometry *geometry = &args->geometry;
    Shape from = geometry->input;
    Shape to = geometry->output;
    WindowAxis down = geometry->window.axis[AXIS_Y];
    WindowAxis across = geometry->window.axis[AXIS_X];
    size_t samples = geometry->samples;
    const int16_t *input =
        args->input + depthwise_index(samples * shape_pixels(from), tile.channel);
    const int16_t *output =
        args->output + depthwise_index(samples * shape_pixels(to), tile.channel);
    int row = tap / across.size;
    int start = window_input(across, 0, tap - row * across.size);
    int first = quotient(max_int(0, -start) + across.stride - 1, args->stride);
    int end = min_int(to.width,
                      quotient(max_int(0, from.width - start) + across.stride - 1, args->stride));
    size_t line = (size_t)tile.sample * args->run_lines;
    size_t end_line = first < end ? min_size(line + args->run_lines, samples * to.height) : 0;
    size_t sample = (uint32_t)line / to.height;
    WideSum sum = {ints(0), ints(0)};
    for (int y = (int)(line - sample * to.height); line < end_line; line++) {
        int from_y = window_input(down, y, row);
        size_t pixel =
            (sample * from.height + from_y) * from.width + (start + first * across.stride);
        if (from_y >= 0 && from_y < from.height)
            add_line(&sum, input + pixel * DEPTHWISE_BLOCK, across.stride,
                     output + (line * to.width + first) * DEPTHWISE_BLOCK, end - first);
        if (++y == to.height) {
            y = 0;
            sample++;
        }
    }
    return sum;
}

TILE_KERNEL(depthwise_run_sums, DepthwiseGradientArguments) {
    for (int i = 0; i < tile.rows; i++)
        store_run_sum(args, tile, tile.offset + i, sum_run(args, tile, tile.row + i));
}

TILE_KERNEL(depthwise_weight_gradient, DepthwiseGradientArguments) {
    const Finish *finish = &args->finish;
    size_t channels = args->geometry.input.channels;
    size_t taps = window_taps(args->geometry.window);
    Vec row_unit = finish_unit(finish, vec_load(finish->row_ranges + tile.channel, tile.lanes));
    Vec column_unit =
        finish_unit(finish, vec_load(finish->column_ranges + tile.channel, tile.lanes));
    for (int tap = tile.row; tap < tile.row + tile.rows; tap++) {
        // The high parts are a wide sum of their own, and the low ones are too few to overflow.
        WideSum highs = {ints(0), ints(0)};
        VecInt lows = ints(0);
        for (size_t run = 0; run < (size_t)args->runs; run++) {
            const int32_t *from = args->sums + (run * taps + tap) * 2 * channels + tile.channel;
            highs.low = highs.low + ints_load(from, tile.lanes);
            carry(&highs);
            lows = lows + ints_load(from + channels, tile.lanes);
        }
        int32_t parts[3][LANES];
        ints_store(parts[0], highs.high, LANES);
        ints_store(parts[1], highs.low, LANES);
        ints_store(parts[2], lows, LANES);
        int64_t sums[LANES];
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] =
                ((int64_t)parts[0][lane] * 65536 + parts[1][lane]) * 65536 + parts[2][lane];
        size_t index = tap * channels + tile.channel;
        if (!hand_over_sums(finish, index, sums, tile.lanes))
            vec_store(finish->result + index,
                      finish_sum(sums_to_vec(sums), column_unit, row_unit, vec(0)), tile.lanes);
    }
}
