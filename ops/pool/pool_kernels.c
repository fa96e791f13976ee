#include "ops/pool/pool_kernels.h"

INLINE WindowAxis pooling_axis(const Pooling *pooling, int which, bool halving) {
    WindowAxis by_two = {2, 2, 0, 1};
    return halving ? by_two : pooling->window.axis[which];
}

INLINE void store_winners(const MaxpoolArguments *args, Tile tile, size_t output, VecInt taps) {
    size_t index = output * args->pooling.output.channels + tile.channel;
    if (has_narrow_winners(&args->pooling))
        ints_store_narrow((int16_t *)args->winners + index, taps, tile.lanes);
    else
        ints_store((int32_t *)args->winners + index, taps, tile.lanes);
}

INLINE VecInt load_winners(const MaxpoolArguments *args, Tile tile, size_t output) {
    size_t index = output * args->pooling.output.channels + tile.channel;
    if (has_narrow_winners(&args->pooling))
        return ints_load_narrow((const int16_t *)args->winners + index);
    return ints_load((const int32_t *)args->winners + index, tile.lanes);
}

INLINE void find_maxima(const MaxpoolArguments *args, Tile tile, const Reader *reader,
                        bool halving) {
    const Pooling *pooling = &args->pooling;
    WindowAxis down = pooling_axis(pooling, AXIS_Y, halving);
    WindowAxis across = pooling_axis(pooling, AXIS_X, halving);
    Writer writer = open_writer(&args->sink, tile);
    size_t image = (size_t)tile.sample * shape_pixels(pooling->input);
    Span whole = {0, 2};
    tile.lanes = reader->lanes;
    for (int i = 0; i < tile.rows; i++) {
        int y = quotient(tile.row + i, pooling->output_width);
        int x = tile.row + i - y * pooling->output.width;
        Span rows = halving ? whole : taps_inside(down, y, pooling->input.height);
        Span columns = halving ? whole : taps_inside(across, x, pooling->input.width);
        Vec best = args->rectified ? vec(0) : no_bounds().high;
        Vec winner = vec(-1);
        Vec guard = vec(0);
        for (int row = rows.first; row < rows.end; row++)
            for (int column = columns.first; column < columns.end; column++) {
                int pixel = window_input(down, y, row) * pooling->input.width +
                            window_input(across, x, column);
                Vec value = read_row(reader, image + pixel);
                winner = vec_select(vec_greater(value, best),
                                    vec((float)(row * across.size + column)), winner);
                best = vec_max(value, best);
                guard = vec_guard(guard, value);
            }
        writer.guard = writer.guard + guard;
        write_row(&args->sink, &writer, tile, i, best);
        if (args->winners)
            store_winners(args, tile, tile.offset + i, vec_to_ints(winner));
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(maxpool_forward, MaxpoolArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    if (is_halving(&args->pooling)) {
        IF_ACTIVATION(reader, find_maxima(args, tile, &reader, true))
        find_maxima(args, tile, &reader, true);
    } else {
        find_maxima(args, tile, &reader, false);
    }
}

// A gather: each input adds the gradients of the windows that it won, in reading order.
INLINE void gather_gradients(const MaxpoolArguments *args, Tile tile, const Reader *reader,
                             bool halving) {
    const Pooling *pooling = &args->pooling;
    WindowAxis down = pooling_axis(pooling, AXIS_Y, halving);
    WindowAxis across = pooling_axis(pooling, AXIS_X, halving);
    Writer writer = open_writer(&args->sink, tile);
    Rows earlier = rows_from_channel(args->earlier, tile.channel);
    size_t image = (size_t)tile.sample * shape_pixels(pooling->output);
    tile.lanes = reader->lanes;
    for (int i = 0; i < tile.rows; i++) {
        int y = quotient(tile.row + i, pooling->input_width);
        int x = tile.row + i - y * pooling->input.width;
        Span rows = {y >> 1, (y >> 1) + 1};
        Span columns = {x >> 1, (x >> 1) + 1};
        if (!halving) {
            rows = windows_over(down, pooling->stride[AXIS_Y], y, pooling->output.height);
            columns = windows_over(across, pooling->stride[AXIS_X], x, pooling->output.width);
        }
        bool covered = rows.first < pooling->output.height && columns.first < pooling->output.width;
        Vec sum = vec(0);
        for (int row = rows.first; covered && row < rows.end; row++)
            for (int column = columns.first; column < columns.end; column++) {
                int tap = (y - window_input(down, row, 0)) * across.size + x -
                          window_input(across, column, 0);
                size_t output = image + row * pooling->output.width + column;
                Mask won = vec_equal(ints_to_vec(load_winners(args, tile, output)),
                                     ints_to_vec(ints(tap)));
                sum = sum + vec_select(won, read_row(reader, output), vec(0));
            }
        if (earlier.data)
            sum = stream_row(earlier, tile.offset + i, tile.channel, tile.lanes) + sum;
        write_row(&args->sink, &writer, tile, i, sum);
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(maxpool_backward, MaxpoolArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    if (is_halving(&args->pooling)) {
        IF_FORM(reader, 0, gather_gradients(args, tile, &reader, true))
        gather_gradients(args, tile, &reader, true);
    } else {
        gather_gradients(args, tile, &reader, false);
    }
}
