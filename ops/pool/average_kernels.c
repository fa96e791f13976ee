#include "ops/pool/average_kernels.h"

INLINE Vec share_of_window(const Pooling *pooling, int y, int x) {
    if (pooling->counts_padding)
        return vec(1) / vec((float)window_taps(pooling->window));
    Span rows = taps_inside(pooling->window.axis[AXIS_Y], y, pooling->input.height);
    Span columns = taps_inside(pooling->window.axis[AXIS_X], x, pooling->input.width);
    return vec(1 / (float)((rows.end - rows.first) * (columns.end - columns.first)));
}

TILE_KERNEL(avgpool_forward, AvgpoolArguments) {
    const Pooling *pooling = &args->pooling;
    WindowAxis down = pooling->window.axis[AXIS_Y];
    WindowAxis across = pooling->window.axis[AXIS_X];
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    Writer writer = open_writer();
    size_t image = (size_t)tile.sample * shape_pixels(pooling->input);
    for (int i = 0; i < tile.rows; i++) {
        int y = quotient(tile.row + i, pooling->output_width);
        int x = tile.row + i - y * pooling->output.width;
        Span rows = taps_inside(down, y, pooling->input.height);
        Span columns = taps_inside(across, x, pooling->input.width);
        Vec sum = vec(0);
        for (int row = rows.first; row < rows.end; row++) {
            int start =
                window_input(down, y, row) * pooling->input.width + window_input(across, x, 0);
            for (int column = columns.first; column < columns.end; column++)
                sum = sum + read_row(&reader, image + (start + column));
        }
        write_row(&args->sink, &writer, tile, i, sum * share_of_window(pooling, y, x));
    }
    close_writer(&args->sink, &writer, tile);
}

// A gather: each input adds its share of the windows that hold it, in reading order.
TILE_KERNEL(avgpool_backward, AvgpoolArguments) {
    const Pooling *pooling = &args->pooling;
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    Writer writer = open_writer();
    size_t image = (size_t)tile.sample * shape_pixels(pooling->output);
    for (int i = 0; i < tile.rows; i++) {
        int y = quotient(tile.row + i, pooling->input_width);
        int x = tile.row + i - y * pooling->input.width;
        Span rows = windows_over(pooling->window.axis[AXIS_Y], pooling->stride[AXIS_Y], y,
                                 pooling->output.height);
        Span columns = windows_over(pooling->window.axis[AXIS_X], pooling->stride[AXIS_X], x,
                                    pooling->output.width);
        Vec sum = vec(0);
        for (int row = rows.first; row < rows.end; row++)
            for (int column = columns.first; column < columns.end; column++)
                sum = vec_fma(read_row(&reader, image + (row * pooling->output.width + column)),
                              share_of_window(pooling, row, column), sum);
        write_row(&args->sink, &writer, tile, i, sum);
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(spread_row, SpreadArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    Writer writer = open_writer();
    Vec value = read_row(&reader, tile.sample) / vec(args->divisor);
    for (int i = 0; i < tile.rows; i++)
        write_row(&args->sink, &writer, tile, i, value);
    close_writer(&args->sink, &writer, tile);
}
