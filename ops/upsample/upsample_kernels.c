#include "ops/upsample/upsample_kernels.h"

INLINE int place_of(Stretch stretch, int output) {
    return max_int(0, output * stretch.step.value + stretch.start);
}

// How far an output lies past the input before it. Past the last input it takes that one alone.
INLINE float fraction_past(Stretch stretch, int output, int input) {
    int past =
        input + 1 < stretch.inputs ? place_of(stretch, output) - input * stretch.unit.value : 0;
    return (float)past * stretch.inverse_unit;
}

// Two neighbours on a line of the input, which serve several outputs in turn.
typedef struct {
    Vec first, rise;
} Ramp;

INLINE Ramp read_ramp(const Reader *reader, size_t row, bool has_next) {
    Vec first = read_row(reader, row);
    Ramp ramp = {first, read_row(reader, row + has_next) - first};
    return ramp;
}

INLINE Vec blend(Ramp above, Ramp below, float across, float down) {
    Vec top = vec_fma(vec(across), above.rise, above.first);
    return vec_fma(vec(down), vec_fma(vec(across), below.rise, below.first) - top, top);
}

INLINE void stretch_rows(const UpsampleArguments *args, Tile tile, const Reader *reader,
                         bool bilinear) {
    Stretch down = args->stretch[AXIS_Y];
    Stretch across = args->stretch[AXIS_X];
    tile.lanes = reader->lanes;
    Writer writer = open_writer(&args->sink, tile);
    for (int i = 0; i < tile.rows;) {
        int y = quotient(tile.row + i, args->width);
        int row = quotient(place_of(down, y), down.unit);
        size_t line = ((size_t)tile.sample * down.inputs + row) * across.inputs;
        size_t next_line = line + (row + 1 < down.inputs ? across.inputs : 0);
        float fraction = fraction_past(down, y, row);
        Ramp above = {vec(0), vec(0)};
        Ramp below = above;
        for (int x = tile.row + i - y * across.outputs, held = -1;
             x < across.outputs && i < tile.rows; x++, i++) {
            int column = quotient(place_of(across, x), across.unit);
            if (bilinear && column != held) {
                above = read_ramp(reader, line + column, column + 1 < across.inputs);
                below = read_ramp(reader, next_line + column, column + 1 < across.inputs);
                held = column;
            }
            write_row(&args->sink, &writer, tile, i,
                      bilinear ? blend(above, below, fraction_past(across, x, column), fraction)
                               : read_row(reader, line + column));
        }
    }
    close_writer(&args->sink, &writer, tile);
}

INLINE bool doubles(Stretch stretch) { return stretch.outputs == 2 * stretch.inputs; }

// Nearest by 2, the usual case.
INLINE void repeat_twice(const UpsampleArguments *args, Tile tile, const Reader *reader) {
    int width = args->width.value;
    tile.lanes = reader->lanes;
    Writer writer = open_writer(&args->sink, tile);
    for (int i = 0; i < tile.rows;) {
        int y = quotient(tile.row + i, args->width);
        size_t line = ((size_t)tile.sample * args->stretch[AXIS_Y].inputs + y / 2) * (width / 2);
        for (int x = tile.row + i - y * width, end = min_int(tile.rows, i + width - x); i < end;
             x++, i++) {
            Vec value = read_row(reader, line + (x >> 1));
            write_row(&args->sink, &writer, tile, i, value);
            if (x % 2 == 0 && i + 1 < end) {
                x++;
                write_row(&args->sink, &writer, tile, ++i, value);
            }
        }
    }
    close_writer(&args->sink, &writer, tile);
}

TILE_KERNEL(upsample_forward, UpsampleArguments) {
    Reader reader = open_activation_reader(&args->source, tile.channel, tile.lanes);
    if (args->bilinear) {
        IF_ACTIVATION(reader, stretch_rows(args, tile, &reader, true))
        IF_STORED(reader, reader, stretch_rows(args, tile, &reader, true))
        stretch_rows(args, tile, &reader, true);
    } else if (SPECIALIZES_LOOPS && doubles(args->stretch[AXIS_Y]) &&
               doubles(args->stretch[AXIS_X])) {
        IF_ACTIVATION(reader, repeat_twice(args, tile, &reader))
        IF_STORED(reader, reader, repeat_twice(args, tile, &reader))
        repeat_twice(args, tile, &reader);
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

// The outputs that read an input: from `first` as their second neighbour, from `middle` as their
// first.
typedef struct {
    int input, first, middle, end;
} Readers;

INLINE Readers readers_of(Stretch stretch, int input) {
    Readers readers = {input, first_from(stretch, input - 1), first_from(stretch, input),
                       first_from(stretch, input + 1)};
    return readers;
}

INLINE Vec gather_shares(const Reader *reader, Stretch stretch, bool bilinear, Readers readers,
                         size_t line, size_t apart) {
    Vec sum = vec(0);
    for (int at = readers.first; bilinear && at < readers.middle; at++)
        sum = vec_fma(read_row(reader, line + at * apart),
                      vec(fraction_past(stretch, at, readers.input - 1)), sum);
    for (int at = readers.middle; at < readers.end; at++)
        sum = vec_fma(read_row(reader, line + at * apart),
                      vec(bilinear ? 1 - fraction_past(stretch, at, readers.input) : 1), sum);
    return sum;
}

// A gather along one axis: each position adds its share of the outputs that read it, in order.
INLINE void shorten_rows(const UpsampleArguments *args, Tile tile, const Reader *reader,
                         bool down) {
    Stretch stretch = down ? args->stretch[AXIS_Y] : args->stretch[AXIS_X];
    size_t long_width = args->stretch[AXIS_X].outputs;
    size_t image =
        tile.sample * long_width * (down ? stretch.outputs : args->stretch[AXIS_Y].inputs);
    Writer writer = open_writer(&args->sink, tile);
    tile.lanes = reader->lanes;
    for (int i = 0; i < tile.rows;) {
        int y = quotient(tile.row + i, args->width);
        int x = tile.row + i - y * args->width.value;
        Readers readers = readers_of(stretch, down ? y : x);
        for (; x < args->width.value && i < tile.rows; x++, i++) {
            write_row(&args->sink, &writer, tile, i,
                      gather_shares(reader, stretch, args->bilinear, readers,
                                    down ? image + x : image + y * long_width,
                                    down ? long_width : 1));
            Readers next = {x + 1, readers.middle, readers.end,
                            down ? 0 : first_from(stretch, x + 2)};
            readers = down ? readers : next;
        }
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

// A GPU never launches upsample_image_backward.
#ifndef TARGET_CUDA

// The lines of the gradient that read a line of the input, and their shares.
typedef struct {
    size_t first; // the row that they start at
    int count;
    float shares[MOST_READING_LINES];
} ReadingLines;

INLINE void find_lines(ReadingLines *lines, const UpsampleArguments *args, int sample, int y) {
    Stretch down = args->stretch[AXIS_Y];
    Readers readers = readers_of(down, y);
    lines->first = ((size_t)sample * down.outputs + readers.first) * args->stretch[AXIS_X].outputs;
    lines->count = readers.end - readers.first;
    for (int at = readers.first; at < readers.end; at++)
        lines->shares[at - readers.first] =
            at < readers.middle ? fraction_past(down, at, y - 1) : 1 - fraction_past(down, at, y);
}

INLINE Vec sum_down(const Reader *reader, const ReadingLines *lines, int count, size_t width,
                    int column) {
    Vec sum = vec(0);
    for (int i = 0; i < count; i++)
        sum = vec_fma(read_row(reader, lines->first + i * width + column), vec(lines->shares[i]),
                      sum);
    return sum;
}

// Each column's sum goes to the input before it, and starts the sum of the input after it.
INLINE void shorten_line(const UpsampleArguments *args, Tile tile, const Reader *reader,
                         Writer *writer, const ReadingLines *lines, int count, int line) {
    Stretch across = args->stretch[AXIS_X];
    int first = max_int(0, -line);
    int column = first_from(across, first - 1);
    Vec next = vec(0);
    for (int x = first - 1; x < min_int(across.inputs, tile.rows - line); x++) {
        Vec sum = next;
        next = vec(0);
        for (int end = first_from(across, x + 1); column < end; column++) {
            Vec part = sum_down(reader, lines, count, across.outputs, column);
            float fraction = fraction_past(across, column, x);
            sum = vec_fma(part, vec(1 - fraction), sum);
            next = vec_fma(part, vec(fraction), next);
        }
        if (x >= first)
            write_row(&args->sink, writer, tile, line + x, sum);
    }
}

INLINE void shorten_image(const UpsampleArguments *args, Tile tile, const Reader *reader) {
    enum { LINES_AT_TWICE = 4 };
    Writer writer = open_writer(&args->sink, tile);
    int width = args->width.value;
    ReadingLines lines = {0, 0, {0}};
    tile.lanes = reader->lanes;
    for (int y = quotient(tile.row, args->width); tile.rows && y * width < tile.row + tile.rows;
         y++) {
        find_lines(&lines, args, tile.sample, y);
        if (SPECIALIZES_LOOPS && lines.count == LINES_AT_TWICE)
            shorten_line(args, tile, reader, &writer, &lines, LINES_AT_TWICE, y * width - tile.row);
        else
            shorten_line(args, tile, reader, &writer, &lines, lines.count, y * width - tile.row);
    }
    close_writer(&args->sink, &writer, tile);
}

// Bilinear along both axes at once, in the same order, with no tensor in between.
TILE_KERNEL(upsample_image_backward, UpsampleArguments) {
    Reader reader = open_reader(&args->source, tile.channel, tile.lanes);
    IF_FORM(reader, 0, shorten_image(args, tile, &reader))
    IF_STORED(reader, reader, shorten_image(args, tile, &reader))
    shorten_image(args, tile, &reader);
}

#endif

// Nearest by small whole factors does both axes at once, in the same order.
INLINE void sum_blocks(const UpsampleArguments *args, Tile tile, const Reader *reader, int tall,
                       int wide) {
    size_t long_width = args->stretch[AXIS_X].outputs;
    size_t image = (size_t)tile.sample * args->stretch[AXIS_Y].outputs * long_width;
    Writer writer = open_writer(&args->sink, tile);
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
        IF_STORED(reader, reader, sum_blocks(args, tile, &reader, 2, 2))
        sum_blocks(args, tile, &reader, 2, 2);
    } else {
        sum_blocks(args, tile, &reader, tall, wide);
    }
}
