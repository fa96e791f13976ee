#include "ops/product/depthwise/depthwise_kernels.h"

#include "ops/product/depthwise/sliding.h"
#include "ops/product/rounding.h"

// An exact sum, high * 2^16 + low. Terms are added to `low`, and a carry brings it back to 16 bits.
typedef struct {
    VecInt high, low;
} WideSum;

INLINE void carry(WideSum *sum) {
    sum->high = sum->high + (((sum->low ^ ints(0x80000000U)) >> 16) - ints(0x8000));
    sum->low = sum->low & ints(0xFFFF);
}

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

// What a tile of a product reads and writes.
typedef struct {
    const int16_t *image;
    Vec row_unit, column_unit, bias;
    Sink sink;
    Writer writer;
} Results;

INLINE Results open_results(const DepthwiseArguments *args, Tile tile) {
    const Finish *finish = &args->finish;
    size_t pixels = (size_t)args->reach[AXIS_Y].length * args->reach[AXIS_X].length;
    const float *row_ranges = finish->row_ranges + (size_t)tile.sample * args->channels;
    Sink sink = {finish->result, args->bounds, args->channels, true, finish->fault};
    Results results = {
        args->data + depthwise_index(args->samples * pixels, tile.channel) +
            tile.sample * pixels * DEPTHWISE_BLOCK,
        finish_unit(finish, vec_load(row_ranges + tile.channel, tile.lanes)),
        finish_unit(finish, vec_load(finish->column_ranges + tile.channel, tile.lanes)),
        finish->bias ? vec_load(finish->bias + tile.channel, tile.lanes) : vec(0),
        sink,
        open_writer(&sink, tile)};
    return results;
}

INLINE void write_sum(Results *results, Tile tile, int row, Vec sum) {
    write_row(&results->sink, &results->writer, tile, row,
              finish_sum(sum, results->column_unit, results->row_unit, results->bias));
}

INLINE VecInt weights_of(const DepthwiseArguments *args, Tile tile, int tap) {
    return ints_load(args->weights + tap * args->channels + tile.channel, tile.lanes);
}

INLINE void slide_window(const DepthwiseArguments *args, Tile tile, bool small, bool divided) {
    Reach down = args->reach[AXIS_Y];
    Reach across = args->reach[AXIS_X];
    Results results = open_results(args, tile);
    const int16_t *image = results.image;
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

// `line` is the tile's row for position 0.
INLINE void multiply_line(const DepthwiseArguments *args, Tile tile, Results *results, Pace pace,
                          const Lines *lines, int tall, int line) {
    int first = max_int(0, -line);
    Slide slide = open_slide(args->reach[AXIS_X], pace, lines, tall, first);
    VecInt weights[3][3];
    UNROLLED
    for (int i = 0; i < 3 * tall; i++)
        weights[i / 3][i % 3] = weights_of(args, tile, tap_at(&slide, i / 3, i % 3));
    for (int row = line + first; row < min_int(line + args->width.value, tile.rows); row++) {
        slide_on(&slide);
        VecInt sums[3] = {ints(0), ints(0), ints(0)};
        UNROLLED
        for (int column = 0; column < 3; column++)
            if (meets_input(&slide, column)) {
                UNROLLED
                for (int i = 0; i < tall; i++)
                    sums[i] = add_product(sums[i], cell_at(&slide, i, column), weights[i][column]);
            }
        write_sum(results, tile, row, ints_to_vec(sums[0] + sums[1] + sums[2]));
    }
}

INLINE void multiply_lines(const DepthwiseArguments *args, Tile tile, Pace pace) {
    Results results = open_results(args, tile);
    int width = args->width.value;
    for (int y = quotient(tile.row, args->width); y * width < tile.row + tile.rows; y++) {
        Lines lines = lines_reached(args->reach, results.image, y);
        WITH_LINES(lines,
                   multiply_line(args, tile, &results, pace, &lines, TALL, y * width - tile.row));
    }
    close_writer(&results.sink, &results.writer, tile);
}

TILE_KERNEL(depthwise_product, DepthwiseArguments) {
    bool divided = args->reach[AXIS_Y].divisor.value > 1 || args->reach[AXIS_X].divisor.value > 1;
    Pace pace = SPECIALIZES_LOOPS ? args->pace : PACE_OTHER;
    if (pace == PACE_ONE)
        multiply_lines(args, tile, PACE_ONE);
    else if (pace == PACE_TWO)
        multiply_lines(args, tile, PACE_TWO);
    else if (pace == PACE_HALF)
        multiply_lines(args, tile, PACE_HALF);
    else if (args->reach[AXIS_Y].size != 3 || args->reach[AXIS_X].size != 3)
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

INLINE void store_run_sum(const DepthwiseGradientArguments *args, Tile tile, size_t row,
                          WideSum sum) {
    int channels = args->geometry.input.channels;
    int32_t *to = args->sums + row * 2 * channels + tile.channel;
    ints_store(to, sum.high, tile.lanes);
    ints_store(to + channels, sum.low, tile.lanes);
}

TILE_KERNEL(depthwise_run_sums, DepthwiseGradientArguments) {
    for (int i = 0; i < tile.rows; i++)
        store_run_sum(args, tile, tile.offset + i, sum_run(args, tile, tile.row + i));
}

// Rounds a line of inputs, and multiplies each by the gradients of the windows that hold it.
INLINE void sweep_line(const DepthwiseSweepArguments *args, const Reader *reader, Vec multiplier,
                       Pace pace, const Lines *lines, int tall, size_t row, WideSum *sums) {
    Slide slide = open_slide(args->reach[AXIS_X], pace, lines, tall, 0);
    for (size_t end = row + args->gradient.geometry.input.width; row < end;) {
        VecInt lows[9];
        UNROLLED
        for (int i = 0; i < 3 * tall; i++)
            lows[i] = sums[tap_at(&slide, i / 3, i % 3)].low;
        for (size_t stop = min_size(row + TERMS_PER_CARRY * (pace == PACE_HALF ? 2 : 1), end);
             row < stop; row++) {
            VecInt input = round_nearest(read_row(reader, row), multiplier, args->limit);
            slide_on(&slide);
            UNROLLED
            for (int i = 0; i < 3 * tall; i++)
                if (meets_input(&slide, i % 3))
                    lows[i] = add_product(lows[i], cell_at(&slide, i / 3, i % 3), input);
        }
        UNROLLED
        for (int i = 0; i < 3 * tall; i++) {
            WideSum *sum = &sums[tap_at(&slide, i / 3, i % 3)];
            sum->low = lows[i];
            carry(sum);
        }
    }
}

INLINE void sweep_run(const DepthwiseSweepArguments *args, Tile tile, const Reader *reader,
                      WideSum *sums) {
    const Geometry *geometry = &args->gradient.geometry;
    Shape shape = geometry->input;
    size_t pixels = shape_pixels(geometry->output);
    const int16_t *image = args->gradient.output +
                           depthwise_index(geometry->samples * pixels, tile.channel) +
                           tile.slot_row / shape_pixels(shape) * pixels * DEPTHWISE_BLOCK;
    Vec multiplier =
        vec(args->limit) / usable_range(vec_load(args->ranges + tile.channel, tile.lanes));
    int y = tile.slot_row / shape.width % shape.height;
    for (int row = tile.slot_row; row < tile.slot_row + tile.slot_rows; row += shape.width) {
        Lines lines = lines_reached(args->reach, image, y);
        if (args->pace == PACE_ONE) {
            WITH_LINES(lines,
                       sweep_line(args, reader, multiplier, PACE_ONE, &lines, TALL, row, sums));
        } else {
            WITH_LINES(lines,
                       sweep_line(args, reader, multiplier, PACE_HALF, &lines, TALL, row, sums));
        }
        if (++y == shape.height) {
            y = 0;
            image += pixels * DEPTHWISE_BLOCK;
        }
    }
}

TILE_KERNEL(depthwise_sweep_sums, DepthwiseSweepArguments) {
    if (!tile.leader)
        return;
    Reader reader = open_activation_reader(&args->input, tile.channel, tile.lanes);
    WideSum sums[9];
    for (int tap = 0; tap < 9; tap++)
        sums[tap].high = sums[tap].low = ints(0);
    IF_FORM(reader, 0, sweep_run(args, tile, &reader, sums))
    IF_FORM(reader, HAS_NORM | HAS_RELU, sweep_run(args, tile, &reader, sums))
    sweep_run(args, tile, &reader, sums);
    for (int tap = 0; tap < 9; tap++)
        store_run_sum(&args->gradient, tile, (size_t)tile.slot * 9 + tap, sums[tap]);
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
