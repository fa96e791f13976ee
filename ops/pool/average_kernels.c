#include "ops/pool/average_kernels.h"

// The share of a window's counted cells. `whole` is that of a window with all of them.
INLINE Vec share_at(const Pooling *pooling, Vec whole, int y, int x) {
    if (pooling->counts_padding)
        return whole;
    Span rows = taps_inside(pooling->window.axis[AXIS_Y], y, pooling->input.height);
    Span columns = taps_inside(pooling->window.axis[AXIS_X], x, pooling->input.width);
    return vec(1 / (float)((rows.end - rows.first) * (columns.end - columns.first)));
}

// The positions of the other tensor that a position meets along one axis.
INLINE Span span_met(const Pooling *pooling, bool backward, int which, int position) {
    WindowAxis axis = pooling->window.axis[which];
    if (backward)
        return windows_over(axis, pooling->stride[which], position,
                            axis_length(pooling->output, which));
    int start = window_input(axis, position, 0);
    Span span = {max_int(0, start), min_int(start + axis.size, axis_length(pooling->input, which))};
    return span;
}

INLINE Vec add_cell(const Pooling *pooling, const Reader *reader, bool backward, Vec whole,
                    size_t image, int row, int column, Vec sum) {
    size_t width = backward ? pooling->output.width : pooling->input.width;
    Vec value = read_row(reader, image + row * width + column);
    return backward ? vec_fma(value, share_at(pooling, whole, row, column), sum) : sum + value;
}

// Both directions are gathers, in reading order. Squares of `usual` cells have loops of their own.
INLINE void average_rows(const AvgpoolArguments *args, Tile tile, const Reader *reader,
                         bool backward, int usual) {
    const Pooling *pooling = &args->pooling;
    Divisor width = backward ? pooling->input_width : pooling->output_width;
    size_t image = (size_t)tile.sample * shape_pixels(backward ? pooling->output : pooling->input);
    Vec whole = vec(1 / (float)window_taps(pooling->window));
    Writer writer = open_writer(&args->sink, tile);
    tile.lanes = reader->lanes;
    for (int i = 0; i < tile.rows;) {
        int y = quotient(tile.row + i, width);
        Span rows = span_met(pooling, backward, AXIS_Y, y);
        for (int x = tile.row + i - y * width.value; x < width.value && i < tile.rows; x++, i++) {
            Span columns = span_met(pooling, backward, AXIS_X, x);
            Vec sum = vec(0);
            if (usual && rows.end - rows.first == usual && columns.end - columns.first == usual) {
                UNROLLED
                for (int cell = 0; cell < usual * usual; cell++)
                    sum = add_cell(pooling, reader, backward, whole, image,
                                   rows.first + cell / usual, columns.first + cell % usual, sum);
            } else {
                for (int row = rows.first; row < rows.end; row++)
                    for (int column = columns.first; column < columns.end; column++)
                        sum = add_cell(pooling, reader, backward, whole, image, row, column, sum);
            }
            write_row(&args->sink, &writer, tile, i,
                      backward ? sum : sum * share_at(pooling, whole, y, x));
        }
    }
    close_writer(&args->sink, &writer, tile);
}

INLINE void halve_rows(const AvgpoolArguments *args, Tile tile, const Reader *reader,
                       bool backward) {
    const Pooling *pooling = &args->pooling;
    Divisor width = backward ? pooling->input_width : pooling->output_width;
    Shape from = backward ? pooling->output : pooling->input;
    Writer writer = open_writer(&args->sink, tile);
    tile.lanes = reader->lanes;
    for (int i = 0; i < tile.rows;) {
        int y = quotient(tile.row + i, width);
        size_t line = ((size_t)tile.sample * from.height + (backward ? y / 2 : 2 * y)) * from.width;
        // An odd image's last line and column are in no window.
        int covered = y / 2 < from.height ? 2 * from.width : 0;
        for (int x = tile.row + i - y * width.value, end = min_int(tile.rows, i + width.value - x);
             i < end; x++, i++) {
            Vec value = vec(0);
            if (!backward) {
                UNROLLED
                for (int cell = 0; cell < 4; cell++)
                    value =
                        value +
                        read_row(reader, line + (size_t)(cell / 2 * from.width + 2 * x + cell % 2));
                value = value * vec(0.25F);
            } else if (x < covered) {
                value = vec_fma(read_row(reader, line + (x >> 1)), vec(0.25F), value);
            }
            write_row(&args->sink, &writer, tile, i, value);
        }
    }
    close_writer(&args->sink, &writer, tile);
}

INLINE void average_tile(const AvgpoolArguments *args, Tile tile, bool backward) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    WindowAxis across = args->pooling.window.axis[AXIS_X];
    if (is_halving(&args->pooling)) {
        IF_ACTIVATION(reader, halve_rows(args, tile, &reader, backward))
        IF_STORED(reader, reader, halve_rows(args, tile, &reader, backward))
        halve_rows(args, tile, &reader, backward);
    } else if (across.size == 3 && across.stride == 1) {
        IF_ACTIVATION(reader, average_rows(args, tile, &reader, backward, 3))
        IF_STORED(reader, reader, average_rows(args, tile, &reader, backward, 3))
        average_rows(args, tile, &reader, backward, 0);
    } else {
        IF_ACTIVATION(reader, average_rows(args, tile, &reader, backward, backward ? 1 : 2))
        average_rows(args, tile, &reader, backward, 0);
    }
}

TILE_KERNEL(avgpool_forward, AvgpoolArguments) { average_tile(args, tile, false); }
TILE_KERNEL(avgpool_backward, AvgpoolArguments) { average_tile(args, tile, true); }

TILE_KERNEL(spread_row, SpreadArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    Writer writer = open_writer(&args->sink, tile);
    Vec value = read_row(&reader, tile.sample) / vec(args->divisor);
    for (int i = 0; i < tile.rows; i++)
        write_row(&args->sink, &writer, tile, i, value);
    close_writer(&args->sink, &writer, tile);
}
