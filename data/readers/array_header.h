// The headers of .npy and IDX files.
#pragma once

#include "data/numbers.h"
#include "data/readers/stream.h"

enum { MOST_RANK = 4 };

typedef struct {
    NumberType number; // the kind may also be 'b' for booleans, or 'S' or 'U' for text
    bool big_endian, fortran_order, idx;
    int rank;
    int64_t sizes[MOST_RANK];
} ArrayHeader;

bool starts_as_array(const unsigned char first[4]);
bool array_header_read(ByteStream *stream, ArrayHeader *header, Error *error);

// Fails if the array ends sooner.
bool array_bytes(ByteStream *stream, void *bytes, size_t size, Error *error);
