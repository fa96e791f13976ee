// The safetensors format: a length, a JSON header, and the tensors' bytes with no gaps.
#pragma once

#include "runtime/files.h"
#include "runtime/json.h"

enum { MOST_STORED_AXES = 8 };

typedef struct {
    const char *name, *dtype;
    int rank;
    int64_t extents[MOST_STORED_AXES];
    size_t offset, bytes; // within the data
} StoredTensor;

typedef struct {
    const char *path;
    MappedFile file;
    const unsigned char *data; // need not be aligned
    StoredTensor *tensors;     // in the order of their data
    int count;
    json_t *header;
} TensorFile;

// Checks that the header is well formed and covers the data exactly. Close it even on failure.
bool tensor_file_open(TensorFile *file, const char *path, Error *error);
bool tensor_file_from_descriptor(TensorFile *file, int descriptor, const char *name, Error *error);
void tensor_file_close(TensorFile *file);

// Null if absent.
const StoredTensor *tensor_file_find(const TensorFile *file, const char *name);
json_t *tensor_file_all_metadata(const TensorFile *file);
const char *tensor_file_metadata(const TensorFile *file, const char *key);

// The bytes that precede the data, with keys in the order given. Sets each tensor's offset from
// the sizes before it. Takes `metadata` over.
char *tensor_file_header(Pool *pool, json_t *metadata, StoredTensor *tensors, int count,
                         size_t *size);
