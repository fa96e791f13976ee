#include "ops/upsample/upsample_kernels.h"

INLINE int place_of(Stretch stretch, int output) {
    return max_int(0, output * stretch.step.value + stretch.start);
}

// How far an output lies past the input before it. Past the last input it takes that one alone.
INLINE float fraction_past(Stretch stretch, int output, int input) {
    int past =
        input + 1 < stretch.inputs ? place_of(stretch, output) - input * stretch.unit.value : 0;
    return (float)past * (1 / (float)stretch.unit.value);
}

INLINE Vec between(Vec first, Vec second, float fraction) {
    return vec_fma(vec(fraction), second - first, first);
}

INLINE Vec blend(const UpsampleArguments *args, const Reader *reader, size_t corner, int y, int x,
                 int row, int column) {
    Stretch down = args->stretch[AXIS_Y];
    Stretch across = args->stretch[AXIS_X];
    size_t below = corner + (row + 1 < down.inputs ? across.inputs : 0);
    int right = column + 1 < across.inputs;
    float fraction = fraction_past(across, x, column);
    return between(between(read_row(reader, corner), read_row(reader, corner + right), fraction),
                   between(read_row(reader, below), read_row(reader, below + right), fraction),
                   fraction_past(down, y, row));
}

INLINE void stretch_rows(const UpsampleArguments *args, Tile tile, const Reader *reader,
                         bool bilinear) {
    Stretch down = args->stretch[AXIS_Y];
    Stretch across = args->stretch[AXIS_X];
    tile.lanes = reader->lanes;
    Writer writer = open_writer();
    for (int i = 0; i < tile.rows;) {
        int y = quotient(tile.row + i, args->width);
        int row = quotient(place_of(down, y), down.unit);
        size_t line = ((size_t)tile.sample * down.inputs + row) * across.inputs;
        for (int x = tile.row + i - y * across.outputs; x < across.outputs && i < tile.rows;
             x++, i++) {
            int column = quotient(place_of(across, x), across.unit);
            write_row(&args->sink, &writer, tile, i,
                      bilinear ? blend(args, reader, line + column, y, x, row, column)
                               : read_row(reader, line + column));
        }
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(upsample_forward, UpsampleArguments) {
    Reader reader = open_activation_reader(&args->source, tile.channel, tile.lanes);
    if (args->bilinear) {
        IF_ACTIVATION(reader, stretch_rows(args, tile, &reader, true))
        stretch_rows(args, tile, &reader, true);
    } else {
        IF_ACTIVATION(reader, stretch_rows(args, tile, &reader, false))
        stretch_rows(args, tile, &reader, false);
    }
}

// The first output that lies at or past an input.
INLINE int first_from(Stretch stretch, int input) {
    if (input <= 0 || input >= stretch.inputs)
        return input <= 0 ? 0 : stretch.outputs;
    int distance = max_int(0, input * stretch.unit.value - stretch.start);
    return min_int(stretch.outputs, quotient(distance + stretch.step.value - 1, stretch.step));
}

// A gather along one axis: each position adds its share of the outputs that read it, in order.
INLINE void shorten_rows(const UpsampleArguments *args, Tile tile, const Reader *reader,
                         bool down) {
    Stretch stretch = down ? args->stretch[AXIS_Y] : args->stretch[AXIS_X];
    size_t long_width = args->stretch[AXIS_X].outputs;
    size_t height = down ? stretch.outputs : args->stretch[AXIS_Y].inputs;
    size_t apart = down ? long_width : 1;
    tile.lanes = reader->lanes;
    Writer writer = open_writer();
    for (int i = 0; i < tile.rows; i++) {
        int y = quotient(tile.row + i, args->width);
        int x = tile.row + i - y * args->width.value;
        int input = down ? y : x;
        size_t line = tile.sample * height * long_width + (down ? (size_t)x : y * long_width);
        int middle = first_from(stretch, input);
        int end = first_from(stretch, input + 1);
        Vec sum = vec(0);
        for (int at = args->bilinear ? first_from(stretch, input - 1) : middle; at < end; at++) {
            float share = !args->bilinear ? 1
                          : at < middle   ? fraction_past(stretch, at, input - 1)
                                          : 1 - fraction_past(stretch, at, input);
            sum = vec_fma(read_row(reader, line + at * apart), vec(share), sum);
        }
        write_row(&args->sink, &writer, tile, i, sum);
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(upsample_backward, UpsampleArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    if (args->axis == AXIS_Y) {
        IF_FORM(reader, 0, shorten_rows(args, tile, &reader, true))
        shorten_rows(args, tile, &reader, true);
    } else {
        IF_FORM(reader, 0, shorten_rows(args, tile, &reader, false))
        shorten_rows(args, tile, &reader, false);
    }
}

// Nearest by small whole factors does both axes at once, in the same order.
INLINE void sum_blocks(const UpsampleArguments *args, Tile tile, const Reader *reader, int tall,
                       int wide) {
    size_t long_width = args->stretch[AXIS_X].outputs;
    size_t image = (size_t)tile.sample * args->stretch[AXIS_Y].outputs * long_width;
    Writer writer = open_writer();
    tile.lanes = reader->lanes;
    for (int i = 0; i < tile.rows; i++) {
        size_t y = quotient(tile.row + i, args->width);
        size_t corner =
            image + y * tall * long_width + (tile.row + i - y * args->width.value) * wide;
        Vec sum = vec(0);
        for (int column = 0; column < wide; column++) {
            Vec part = vec(0);
            for (int row = 0; row < tall; row++)
                part = part + read_row(reader, corner + row * long_width + column);
            sum = sum + part;
        }
        write_row(&args->sink, &writer, tile, i, sum);
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(upsample_blocks_backward, UpsampleArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    int tall = args->stretch[AXIS_Y].unit.value;
    int wide = args->stretch[AXIS_X].unit.value;
    if (SPECIALIZES_LOOPS && tall == 2 && wide == 2) {
        IF_FORM(reader, 0, sum_blocks(args, tile, &reader, 2, 2))
        sum_blocks(args, tile, &reader, 2, 2);
    } else {
        sum_blocks(args, tile, &reader, tall, wide);
    }
}
