// The bytes of a file, plain or gzipped, or of a member of a zip archive.
#pragma once

#include "runtime/memory.h"

typedef struct {
    const char *name; // for messages
    struct gzFile_s *file;
    struct zip *archive;
    struct zip_file *member;
} ByteStream;

bool stream_open(ByteStream *stream, const char *path, Error *error);
bool stream_open_member(ByteStream *stream, Pool *pool, const char *path, const char *member,
                        Error *error);
void stream_close(ByteStream *stream);

// Reads fewer than `size` bytes only at the end, where the checksum is checked too.
bool stream_read(ByteStream *stream, void *bytes, size_t size, size_t *count, Error *error);

// The names of an .npz archive's arrays, or null.
const char **archive_arrays(Pool *pool, const char *path, int *count, Error *error);
