#include "data/readers/array.h"

#include "data/features.h"
#include "data/readers/array_header.h"

#include <float.h>
#include <math.h>
#include <string.h>

// An axis this short is taken for channels. A Fortran-order array passes through the store in
// pieces, and is gathered from there in large blocks, since each block reads from every piece.
enum { FEW_CHANNELS = 4, PIECE_VALUES = 1 << 16, GATHERED_BYTES = 1 << 25 };

typedef struct {
    Loader *loader;
    ByteStream *stream;
    ArrayHeader header;
    size_t values;             // in a sample
    int axes;                  // of a sample, channels included
    size_t sizes[3], steps[3]; // its axes in our order, and their strides in the file's
    Format format;
    bool classes; // the values are raw class labels
    uint64_t *pieces;
    int piece_count;
    Scratch raw, spare, floats, text;
} Reading;

static void lay_out(Reading *reading, bool channels_first) {
    const ArrayHeader *header = &reading->header;
    int axes = reading->axes = header->rank - 1;
    reading->values = 1;
    for (int i = 0; i < 3; i++)
        reading->sizes[i] = 1;
    for (int i = 0; i < axes; i++) {
        int axis = header->fortran_order ? i : axes - 1 - i;
        int ours = channels_first ? (axis + axes - 1) % axes : axis;
        reading->sizes[ours] = header->sizes[axis + 1];
        reading->steps[ours] = reading->values;
        reading->values *= header->sizes[axis + 1];
    }
}

static bool is_text(NumberType number) { return number.kind == 'U' || number.kind == 'S'; }

static bool stash_pieces(Reading *reading) {
    Loader *loader = reading->loader;
    size_t bytes = reading->header.number.bytes;
    for (size_t left = reading->header.sizes[0] * reading->values; left > 0;) {
        size_t count = min_size(left, PIECE_VALUES);
        void *piece = scratch_get(&reading->raw, count * bytes);
        if (!array_bytes(reading->stream, piece, count * bytes, loader->error) ||
            !store_put(loader->store, piece, count * bytes,
                       POOL_PUSH(&loader->pool, reading->pieces, reading->piece_count),
                       loader->error))
            return false;
        left -= count;
    }
    return true;
}

static void copy_strided(char *to, size_t to_step, const char *from, size_t from_step, size_t count,
                         size_t bytes) {
    for (size_t i = 0; i < count; i++, to += to_step * bytes, from += from_step * bytes)
        if (bytes == 1)
            *to = *from;
        else if (bytes == 4)
            memcpy(to, from, 4);
        else
            memcpy(to, from, bytes);
}

static void gather_pieces(Reading *reading, size_t first, size_t count, char *out) {
    size_t bytes = reading->header.number.bytes;
    for (size_t value = 0; value < reading->values; value++)
        for (size_t done = 0, run = 0; done < count; done += run) {
            size_t start = value * reading->header.sizes[0] + first + done;
            run = min_size(count - done, PIECE_VALUES - start % PIECE_VALUES);
            uint64_t offset = reading->pieces[start / PIECE_VALUES] + start % PIECE_VALUES * bytes;
            copy_strided(out + (done * reading->values + value) * bytes, reading->values,
                         store_get(reading->loader->store, offset, run * bytes, &reading->spare), 1,
                         run, bytes);
        }
}

static char *reorder_axes(Reading *reading, char *raw, size_t count) {
    const size_t *sizes = reading->sizes;
    const size_t *steps = reading->steps;
    if (reading->axes < 2 || (steps[reading->axes - 1] == 1 && !reading->header.fortran_order))
        return raw;
    size_t bytes = reading->header.number.bytes;
    char *out = scratch_get(&reading->spare, count * reading->values * bytes);
    for (size_t start = 0; start < count * reading->values; start += reading->values)
        for (size_t i = 0; i < sizes[0]; i++)
            for (size_t k = 0; k < sizes[2]; k++)
                copy_strided(out + (start + i * sizes[1] * sizes[2] + k) * bytes, sizes[2],
                             raw + (start + i * steps[0] + k * steps[2]) * bytes, steps[1],
                             sizes[1], bytes);
    return out;
}

static float code_of_text(Reading *reading, const char *raw) {
    NumberType number = reading->header.number;
    char *text = scratch_get(&reading->text, number.bytes + 1);
    char *end = text;
    if (number.kind == 'S')
        end = mempcpy(text, raw, number.bytes);
    for (int i = 0; number.kind == 'U' && i < number.bytes; i += 4) {
        uint32_t point = 0;
        memcpy(&point, raw + i, 4);
        int more = (point > 0x7F) + (point > 0x7FF) + (point > 0xFFFF); // UTF-8's later bytes
        *end++ = (char)((more ? 0xFF80 >> more : 0) | point >> 6 * more);
        while (more--)
            *end++ = (char)(0x80 | (point >> 6 * more & 0x3F));
    }
    *end = '\0';
    return *text ? text_code(&reading->loader->book, text) : NAN;
}

static bool reject_value(Reading *reading, Stack stack, size_t index, float value) {
    Loader *loader = reading->loader;
    fail_input(loader->error, "%s, sample %zu", stack.file, stack.number + index / reading->values);
    if (reading->values > 1)
        error_append(loader->error, ", %s",
                     value_place(&loader->pool, stack.format.shape, index % reading->values));
    error_append(loader->error, ": %s",
                 is_text(reading->header.number) ? "the label is empty or not UTF-8"
                 : isnan(value)                  ? "the value is NaN"
                 : isinf(value)                  ? "the value is infinite, or too large for float32"
                                                 : "the label is too large for a class");
    return false;
}

static bool add_block(Reading *reading, Stack stack, char *raw, Column *column) {
    NumberType number = reading->header.number;
    size_t count = stack.count * reading->values;
    if (reading->header.big_endian && number.kind != 'S' && number.bytes > 1) {
        int unit = number.kind == 'U' ? 4 : number.bytes;
        swap_bytes(raw, count * number.bytes / unit, unit);
    }
    raw = reorder_axes(reading, raw, stack.count);
    if (stack.format.type != VALUES_F32)
        return loader_add(reading->loader, column, stack, raw);
    float *floats = scratch_get(&reading->floats, count * sizeof(float));
    float limit = reading->classes && !is_text(number) ? LARGEST_CODED_NUMBER : FLT_MAX;
    if (is_text(number))
        for (size_t i = 0; i < count; i++)
            floats[i] = code_of_text(reading, raw + i * number.bytes);
    else
        numbers_to_floats(number, raw, count, floats);
    size_t bad = find_beyond(floats, count, limit);
    return bad < count ? reject_value(reading, stack, bad, floats[bad])
                       : loader_add(reading->loader, column, stack, floats);
}

// The buffer grows as the bytes arrive, so that a header alone cannot claim gigabytes.
static bool read_raw(Reading *reading, size_t size) {
    for (size_t done = 0, step = 0; done < size; done += step) {
        step = min_size(size - done, max_size(done, GATHERED_BYTES));
        char *raw = scratch_get(&reading->raw, done + step);
        if (!array_bytes(reading->stream, raw + done, step, reading->loader->error))
            return false;
    }
    return true;
}

static bool read_blocks(Reading *reading, Column *column) {
    Loader *loader = reading->loader;
    int total = (int)reading->header.sizes[0];
    size_t bytes = reading->values * reading->header.number.bytes;
    bool scattered = reading->header.fortran_order && reading->values > 1;
    int block = scattered ? (int)max_size(1, GATHERED_BYTES / bytes) : samples_per_block(bytes);
    Progress progress = progress_begin(loader, reading->stream->name);
    double kept = (double)(format_bytes(reading->format) + (scattered ? bytes : 0));
    bool read =
        store_check_room(loader->store, total * kept, reading->stream->name, loader->error) &&
        (!scattered || stash_pieces(reading));
    for (int first = 0; read && first < total; first += block) {
        Stack stack = {.format = reading->format,
                       .count = min_int(block, total - first),
                       .file = reading->stream->name,
                       .unit = "sample",
                       .number = first + 1};
        if (scattered)
            gather_pieces(reading, first, stack.count,
                          scratch_get(&reading->raw, stack.count * bytes));
        read = (scattered || read_raw(reading, stack.count * bytes)) &&
               add_block(reading, stack, reading->raw.bytes, column);
        progress_show(&progress, first + stack.count, total);
    }
    progress_end(&progress);
    return read;
}

static bool read_samples(Reading *reading, Shape shape, bool pixels, Column *column) {
    Error *error = reading->loader->error;
    NumberType number = reading->header.number;
    if (is_text(number) && (!reading->classes || reading->values > 1))
        return fail_input(error, "%s: an array of text can only be a class for each sample",
                          reading->stream->name);
    if (shape.height > MOST_SIDE || shape.width > MOST_SIDE)
        return fail_input(error, "%s: a side is past the limit of %d", reading->stream->name,
                          MOST_SIDE);
    bool narrow = (number.kind == 'u' && number.bytes <= 2) || number.kind == 'b';
    reading->format = (Format){shape,
                               !narrow             ? VALUES_F32
                               : number.bytes == 1 ? VALUES_U8
                                                   : VALUES_U16,
                               pixels && narrow && number.kind == 'u'};
    char next = 0;
    size_t more = 0;
    bool read = read_blocks(reading, column) &&
                stream_read(reading->stream, &next, 1, &more, error) &&
                (!more || fail_input(error, "%s: there are more bytes than the header declares",
                                     reading->stream->name));
    scratch_release(&reading->raw);
    scratch_release(&reading->spare);
    scratch_release(&reading->floats);
    scratch_release(&reading->text);
    return read;
}

static bool input_shape(Reading *reading, Shape *shape) {
    Loader *loader = reading->loader;
    const char *name = reading->stream->name;
    int sizes[] = {(int)reading->sizes[0], (int)reading->sizes[1], (int)reading->sizes[2]};
    if (loader->config.shape.count || reading->axes < 2)
        return given_shape(loader, name, reading->values, shape);
    if (reading->axes == 3) {
        *shape = (Shape){2, sizes[0], sizes[1], sizes[2]};
        return sizes[0] > FEW_CHANNELS || sizes[2] <= FEW_CHANNELS ||
               fail_input(loader->error,
                          "%s: samples of %s look as if their channels came first; if so, set "
                          "channels_first=yes, and if not, set shape=%s",
                          name, shape_text(*shape).text, shape_text(*shape).text);
    }
    NumberType number = reading->header.number;
    bool grey = reading->header.idx || (number.kind == 'u' && number.bytes <= 2 &&
                                        sizes[1] > FEW_CHANNELS && !loader->config.channels_first);
    Shape signal = {1, 1, sizes[0], sizes[1]};
    Shape image = {2, sizes[0], sizes[1], 1};
    *shape = grey ? image : signal;
    if (!reading->header.idx && sizes[1] > FEW_CHANNELS && !loader->config.channels_first)
        note(loader, "%s: read as %s; for %s, set shape=%s", name,
             grey ? "grey images" : "signals, channels last", grey ? "signals" : "grey images",
             shape_text(grey ? signal : image).text);
    return true;
}

bool read_array_inputs(Loader *loader, ByteStream *stream, Column *inputs) {
    Reading reading = {.loader = loader, .stream = stream};
    Shape shape;
    if (!array_header_read(stream, &reading.header, loader->error))
        return false;
    lay_out(&reading, loader->config.channels_first);
    if (!input_shape(&reading, &shape))
        return false;
    NumberType number = reading.header.number;
    if (shape.axes < 2 && number.kind == 'u' && number.bytes == 1)
        note(loader,
             "%s: the bytes are taken as they are; if they are pixels, set shape=HxWxC to scale "
             "them to 0..1",
             stream->name);
    return read_samples(&reading, shape, shape.axes == 2, inputs);
}

bool read_array_labels(Loader *loader, ByteStream *stream, Shape input, Column *labels) {
    Reading reading = {.loader = loader, .stream = stream, .classes = !loader->options.real_labels};
    if (!array_header_read(stream, &reading.header, loader->error))
        return false;
    lay_out(&reading, loader->config.channels_first && reading.header.rank == input.axes + 2);
    const size_t *sizes = reading.sizes;
    bool per_pixel = input.axes && reading.axes >= input.axes && reading.axes <= input.axes + 1 &&
                     sizes[input.axes - 1] == (size_t)input.width &&
                     (input.axes == 1 || sizes[0] == (size_t)input.height);
    Shape shape = per_pixel ? input : ONE_FLOAT.shape;
    shape.channels = (int)(reading.values / shape_pixels(shape));
    if (!per_pixel && reading.axes > 1)
        return fail_input(loader->error,
                          "%s: a label of %zux%zu%s fits neither a whole sample nor each pixel of "
                          "the inputs, which are %s",
                          stream->name, sizes[0], sizes[1],
                          reading.axes > 2 ? pool_format(&loader->pool, "x%zu", sizes[2]) : "",
                          shape_text(input).text);
    return read_samples(&reading, shape, !reading.classes && shape.axes == 2, labels);
}
