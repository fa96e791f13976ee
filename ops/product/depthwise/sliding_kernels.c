#include "ops/product/depthwise/results.h"
#include "ops/product/depthwise/sliding.h"

// A GPU has no pace, and so never launches these.
#ifndef TARGET_CUDA

// Each line has a sum of its own, which keeps the chains short.
INLINE Vec sum_window(const Slide *slide, const VecInt *weights) {
    VecInt sums[3] = {ints(0), ints(0), ints(0)};
    UNROLLED
    for (int i = 0; i < 9; i++)
        if (i / 3 < slide->tall && meets_input(slide, i % 3)) {
            int chain = slide->pace == PACE_HALF ? 0 : i / 3;
            sums[chain] = add_product(sums[chain], cell_at(slide, i / 3, i % 3), weights[i]);
        }
    return ints_to_vec(sums[0] + sums[1] + sums[2]);
}

// `line` is the tile's row for position 0.
INLINE void multiply_line(const DepthwiseArguments *args, Tile tile, Results *results, Pace pace,
                          const Operands *operands, const Lines *lines, int tall, int line) {
    int row = max_int(0, line);
    int end = min_int(line + args->width.value, tile.rows);
    Slide slide = open_slide(args->reach[AXIS_X], pace, operands, lines, tall, row - line);
    VecInt weights[9];
    UNROLLED
    for (int i = 0; i < 9; i++) {
        weights[i] = i / 3 < tall ? weights_of(args, tile, tap_at(&slide, i / 3, i % 3)) : ints(0);
        weights[i] = operands->reader ? as_cell(weights[i]) : weights[i];
    }
    SLIDE_UNTIL(slide, row, end, write_sum(results, tile, row, sum_window(&slide, weights)));
}

INLINE void multiply_lines(const DepthwiseArguments *args, Tile tile, Pace pace,
                           const Operands *operands) {
    Results results = open_results(args, tile);
    int width = args->width.value;
    for (int y = quotient(tile.row, args->width); y * width < tile.row + tile.rows; y++) {
        Lines lines = lines_reached(args->reach, tile.sample, y);
        WITH_LINES(lines, multiply_line(args, tile, &results, pace, operands, &lines, TALL,
                                        y * width - tile.row))
    }
    // The sums are finite, so one NaN means that no result is, and the bounds show every fault.
    Bounds bounds = results.writer.bounds;
    results.writer.guard =
        tile.rows ? vec_guard(vec_zero_if_finite(bounds.low), bounds.high) : vec(0);
    close_writer(&results.sink, &results.writer, tile);
}

INLINE Operands copy_for(const int16_t *copy, const Reach *reach, size_t samples, Tile tile) {
    size_t rows = samples * reach[AXIS_Y].length * reach[AXIS_X].length;
    Operands operands = {copy + depthwise_index(rows, tile.channel), NULL, vec(0), vec(0), 0};
    return operands;
}

INLINE void multiply_copy(const DepthwiseArguments *args, Tile tile) {
    Operands operands = copy_for(args->data, args->reach, args->samples, tile);
    if (args->pace == PACE_ONE)
        multiply_lines(args, tile, PACE_ONE, &operands);
    else if (args->pace == PACE_TWO)
        multiply_lines(args, tile, PACE_TWO, &operands);
    else
        multiply_lines(args, tile, PACE_HALF, &operands);
}

TILE_KERNEL(depthwise_slide, DepthwiseArguments) {
    if (SPECIALIZES_LOOPS && tile.lanes == LANES) {
        tile.lanes = LANES;
        multiply_copy(args, tile);
    } else {
        multiply_copy(args, tile);
    }
}

INLINE void multiply_floats(const DepthwiseStrideArguments *args, Tile tile, const Reader *reader) {
    tile.lanes = reader->lanes;
    const float *ranges =
        args->product.finish.row_ranges + (size_t)tile.sample * args->product.channels;
    Operands operands = {NULL, reader, vec_load(args->balance + tile.channel, tile.lanes),
                         range_multiplier(vec_load(ranges + tile.channel, tile.lanes), args->limit),
                         args->limit};
    multiply_lines(&args->product, tile, PACE_TWO, &operands);
}

TILE_KERNEL(depthwise_stride, DepthwiseStrideArguments) {
    Reader reader = open_activation_reader(&args->input, tile.channel, tile.lanes);
    IF_FORM(reader, 0, multiply_floats(args, tile, &reader))
    IF_FORM(reader, HAS_NORM | HAS_RELU, multiply_floats(args, tile, &reader))
    multiply_floats(args, tile, &reader);
}

INLINE void add_window(VecInt *sums, const Slide *slide, VecInt input) {
    UNROLLED
    for (int i = 0; i < 9; i++)
        if (i / 3 < slide->tall && meets_input(slide, i % 3))
            sums[i] = add_product(sums[i], cell_at(slide, i / 3, i % 3), input);
}

// Rounds a line of inputs, and multiplies each by the gradients of the windows that hold it.
INLINE void sweep_line(const DepthwiseSweepArguments *args, const Reader *reader, Vec multiplier,
                       Pace pace, const Operands *gradients, const Lines *lines, int tall,
                       size_t row, WideSum *sums) {
    Slide slide = open_slide(args->reach[AXIS_X], pace, gradients, lines, tall, 0);
    for (size_t end = row + args->gradient.geometry.input.width; row < end;) {
        VecInt lows[9];
        UNROLLED
        for (int i = 0; i < 3 * tall; i++)
            lows[i] = sums[tap_at(&slide, i / 3, i % 3)].low;
        size_t stop =
            min_size(row + (pace == PACE_HALF ? 2 * TERMS_PER_CARRY : TERMS_PER_CARRY), end);
        SLIDE_UNTIL(slide, row, stop,
                    add_window(lows, &slide,
                               round_nearest(read_row(reader, row), multiplier, args->limit)));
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
    Operands gradients = copy_for(args->gradient.output, args->reach, geometry->samples, tile);
    Vec multiplier =
        range_multiplier(vec_load(args->ranges + tile.channel, tile.lanes), args->limit);
    int sample = tile.slot_row / shape_pixels(shape);
    int y = tile.slot_row / shape.width % shape.height;
    for (int row = tile.slot_row; row < tile.slot_row + tile.slot_rows; row += shape.width) {
        Lines lines = lines_reached(args->reach, sample, y);
        if (args->pace == PACE_ONE)
            WITH_LINES(lines, sweep_line(args, reader, multiplier, PACE_ONE, &gradients, &lines,
                                         TALL, row, sums))
        else
            WITH_LINES(lines, sweep_line(args, reader, multiplier, PACE_HALF, &gradients, &lines,
                                         TALL, row, sums))
        if (++y == shape.height) {
            y = 0;
            sample++;
        }
    }
}

TILE_KERNEL(depthwise_sweep_sums, DepthwiseSweepArguments) {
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

#endif
