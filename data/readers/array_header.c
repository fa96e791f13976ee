#include "data/readers/array_header.h"

#include "data/column.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_HEADER = 1 << 14, LONGEST_TEXT = 1024, FIRST_IDX_TYPE = 8 };

static const NumberType IDX_TYPES[] = {{'u', 1}, {'i', 1}, {0, 0},  {'i', 2},
                                       {'i', 4}, {'f', 4}, {'f', 8}};

bool starts_as_array(const unsigned char first[4]) {
    return memcmp(first, "\x93NUM", 4) == 0 ||
           (first[0] == 0 && first[1] == 0 && first[2] >= FIRST_IDX_TYPE &&
            first[2] < FIRST_IDX_TYPE + COUNT_OF(IDX_TYPES));
}

bool array_bytes(ByteStream *stream, void *bytes, size_t size, Error *error) {
    size_t count = 0;
    return stream_read(stream, bytes, size, &count, error) &&
           (count == size || fail_input(error, "%s: the array is truncated", stream->name));
}

static bool read_idx(ByteStream *stream, const unsigned char first[4], ArrayHeader *header,
                     Error *error) {
    *header = (ArrayHeader){IDX_TYPES[first[2] - FIRST_IDX_TYPE], .big_endian = true, .idx = true,
                            .rank = first[3]};
    for (int i = 0; i < min_int(header->rank, MOST_RANK); i++) {
        uint32_t size = 0;
        if (!array_bytes(stream, &size, sizeof size, error))
            return false;
        header->sizes[i] = __builtin_bswap32(size);
    }
    return header->number.kind || fail_input(error, "%s: unknown IDX type", stream->name);
}

// What follows a key of the Python dictionary, or "".
static const char *dictionary_value(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\" :") : "";
}

static bool parse_dictionary(const char *text, const char *name, ArrayHeader *header,
                             Error *error) {
    const char *type = dictionary_value(text, "descr");
    const char *order = dictionary_value(text, "fortran_order");
    const char *next = dictionary_value(text, "shape");
    if (strlen(type) < 2 || (*order != 'T' && *order != 'F') || *next++ != '(')
        return fail_input(error, "%s: the .npy header is damaged", name);
    long size = strtol(type + 2, NULL, 10);
    *header = (ArrayHeader){{type[1], size > 0 && size <= LONGEST_TEXT ? (int)size : 0},
                            .big_endian = *type == '>',
                            .fortran_order = *order == 'T'};
    NumberType *number = &header->number;
    bool textual = (number->kind == 'U' || number->kind == 'S') && number->bytes;
    if (!textual && !number_type_supported(*number) && !(number->kind == 'b' && size == 1))
        return fail_input(
            error, "%s: arrays of %s cannot be read; save it as numbers, with astype('float32')",
            name,
            *type == '['     ? "records"
            : type[1] == 'O' ? "Python objects"
                             : "this type");
    number->bytes *= number->kind == 'U' ? 4 : 1;
    for (char *end = NULL; *(next += strspn(next, " ,L")) != ')'; next = end, header->rank++) {
        header->sizes[min_int(header->rank, MOST_RANK - 1)] = strtoll(next, &end, 10);
        if (end == next)
            return fail_input(error, "%s: the .npy header is damaged", name);
    }
    return true;
}

static bool read_npy(ByteStream *stream, ArrayHeader *header, Error *error) {
    unsigned char rest[4];
    uint32_t length = 0;
    char text[LONGEST_HEADER + 1];
    if (!array_bytes(stream, rest, sizeof rest, error) ||
        !array_bytes(stream, &length, rest[2] == 1 ? 2 : 4, error))
        return false;
    if (memcmp(rest, "PY", 2) != 0 || rest[2] < 1 || rest[2] > 3 || length > LONGEST_HEADER)
        return fail_input(error, "%s: the .npy header is damaged", stream->name);
    text[length] = '\0';
    return array_bytes(stream, text, length, error) &&
           parse_dictionary(text, stream->name, header, error);
}

bool array_header_read(ByteStream *stream, ArrayHeader *header, Error *error) {
    unsigned char first[4];
    if (!array_bytes(stream, first, sizeof first, error))
        return false;
    if (!starts_as_array(first))
        return fail_input(error, "%s: not an .npy or IDX array", stream->name);
    if (!(first[0] ? read_npy(stream, header, error) : read_idx(stream, first, header, error)))
        return false;
    if (header->rank < 1 || header->rank > MOST_RANK)
        return fail_input(error, "%s: has %d axes; expected N, NxF, NxLxC or NxHxWxC", stream->name,
                          header->rank);
    double values = 1;
    for (int i = 0; i < header->rank; i++) {
        if (header->sizes[i] < 1)
            return fail_input(error, "%s: the array is empty", stream->name);
        values *= i ? (double)header->sizes[i] : 1;
    }
    return (header->sizes[0] <= MOST_SAMPLES && values <= MOST_VALUES) ||
           fail_input(error, "%s: past the limit of %d samples of %d values", stream->name,
                      MOST_SAMPLES, MOST_VALUES);
}
