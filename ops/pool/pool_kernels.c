#include "ops/pool/pool_kernels.h"

TILE_KERNEL(maxpool_forward, MaxpoolArguments) {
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
        Vec best = no_bounds().high;
        Vec winner = vec(0);
        for (int row = rows.first; row < rows.end; row++)
            for (int column = columns.first; column < columns.end; column++) {
                int pixel = window_input(down, y, row) * pooling->input.width +
                            window_input(across, x, column);
                Vec value = read_row(&reader, image + pixel);
                winner = vec_select(vec_greater(value, best),
                                    vec((float)(row * across.size + column)), winner);
                best = vec_max(value, best);
                writer.guard = vec_guard(writer.guard, value);
            }
        write_row(&args->sink, &writer, tile, i, best);
        if (args->winners)
            vec_store(args->winners + (tile.offset + i) * pooling->output.channels + tile.channel,
                      winner, tile.lanes);
    }
    close_writer(&args->sink, &writer, tile);
}

// A gather: each input adds the gradients of the windows that it won, in reading order.
TILE_KERNEL(maxpool_backward, MaxpoolArguments) {
    const Pooling *pooling = &args->pooling;
    WindowAxis down = pooling->window.axis[AXIS_Y];
    WindowAxis across = pooling->window.axis[AXIS_X];
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    Writer writer = open_writer();
    Rows winners = {args->winners + tile.channel, pooling->output.channels};
    size_t image = (size_t)tile.sample * shape_pixels(pooling->output);
    for (int i = 0; i < tile.rows; i++) {
        int y = quotient(tile.row + i, pooling->input_width);
        int x = tile.row + i - y * pooling->input.width;
        Span rows = windows_over(down, pooling->stride[AXIS_Y], y, pooling->output.height);
        Span columns = windows_over(across, pooling->stride[AXIS_X], x, pooling->output.width);
        Vec sum = vec(0);
        for (int row = rows.first; row < rows.end; row++)
            for (int column = columns.first; column < columns.end; column++) {
                int tap = (y - window_input(down, row, 0)) * across.size + x -
                          window_input(across, column, 0);
                size_t output = image + row * pooling->output.width + column;
                Mask won = vec_equal(load_row(winners, output, tile.lanes), vec((float)tap));
                sum = sum + vec_select(won, read_row(&reader, output), vec(0));
            }
        write_row(&args->sink, &writer, tile, i, sum);
    }
    close_writer(&args->sink, &writer, tile);
}
