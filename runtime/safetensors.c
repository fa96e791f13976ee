#include "runtime/safetensors.h"

#include "runtime/integers.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are stored little-endian");

enum { LENGTH_BYTES = 8, LONGEST_HEADER = 100000000 };

static const char metadata_key[] = "__metadata__";

// Types are named by their width: F32, BF16, I64, U8, F8_E4M3. 0 if the name is none of those.
static size_t element_bytes(const char *dtype) {
    if (strcmp(dtype, "BOOL") == 0)
        return 1;
    long bits = strtol(dtype + strspn(dtype, "BFIUC"), NULL, 10);
    return bits == 8 || bits == 16 || bits == 32 || bits == 64 ? bits / 8 : 0;
}

static bool read_entry(const char *name, json_t *entry, StoredTensor *tensor) {
    json_t *shape = NULL;
    json_int_t begin = 0;
    json_int_t end = 0;
    *tensor = (StoredTensor){.name = name};
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &tensor->dtype, "shape", &shape,
                    "data_offsets", &begin, &end) != 0 ||
        !json_is_array(shape) || json_array_size(shape) > MOST_STORED_AXES || begin < 0 ||
        end < begin || element_bytes(tensor->dtype) == 0)
        return false;
    tensor->rank = (int)json_array_size(shape);
    tensor->offset = begin;
    tensor->bytes = element_bytes(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++) {
        json_t *extent = json_array_get(shape, axis);
        tensor->extents[axis] = json_integer_value(extent);
        if (!json_is_integer(extent) || tensor->extents[axis] < 0 ||
            __builtin_mul_overflow(tensor->bytes, tensor->extents[axis], &tensor->bytes))
            return false;
    }
    return tensor->bytes == (size_t)(end - begin);
}

static int compare_positions(const void *left, const void *right) {
    const StoredTensor *a = left;
    const StoredTensor *b = right;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return a->bytes != b->bytes ? (a->bytes < b->bytes ? -1 : 1) : strcmp(a->name, b->name);
}

static bool read_tensors(TensorFile *file, size_t data_bytes, Error *error) {
    file->tensors = allocate(json_object_size(file->header), sizeof *file->tensors);
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(file->header, name, entry) {
        if (strcmp(name, metadata_key) != 0 &&
            !read_entry(name, entry, &file->tensors[file->count++]))
            return fail_input(error, "%s: the header's entry for '%s' is malformed", file->path,
                              name);
    }
    qsort(file->tensors, file->count, sizeof *file->tensors, compare_positions);
    size_t end = 0;
    for (int i = 0; i < file->count; i++) {
        const StoredTensor *tensor = &file->tensors[i];
        if (tensor->offset != end)
            return fail_input(error, "%s: '%s' overlaps another tensor or follows a gap",
                              file->path, tensor->name);
        if (tensor->bytes > data_bytes - end)
            return fail_input(error, "%s: the file is cut short, inside '%s'", file->path,
                              tensor->name);
        end += tensor->bytes;
        // The header doubles as the index from names to tensors.
        json_object_set_new(json_object_get(file->header, tensor->name), "index", json_integer(i));
    }
    return end == data_bytes || fail_input(error, "%s: %zu stray bytes follow the last tensor",
                                           file->path, data_bytes - end);
}

static bool read_header(TensorFile *file, Error *error) {
    const char *path = file->path;
    const unsigned char *bytes = file->file.bytes;
    uint64_t length = 0;
    if (file->file.size <= LENGTH_BYTES || bytes[LENGTH_BYTES] != '{')
        return fail_input(error, "%s: not a safetensors file", path);
    memcpy(&length, bytes, LENGTH_BYTES);
    if (length > LONGEST_HEADER || length > file->file.size - LENGTH_BYTES)
        return fail_input(error, "%s: the file is cut short or damaged, inside its header", path);
    json_error_t problem;
    file->header =
        json_loadb((const char *)bytes + LENGTH_BYTES, length, JSON_REJECT_DUPLICATES, &problem);
    if (!file->header)
        return fail_input(error, "%s: the header is damaged at byte %d: %s", path,
                          problem.position + LENGTH_BYTES, problem.text);
    file->data = bytes + LENGTH_BYTES + length;
    return read_tensors(file, file->file.size - LENGTH_BYTES - length, error);
}

bool tensor_file_open(TensorFile *file, const char *path, Error *error) {
    *file = (TensorFile){.path = path};
    return map_file(&file->file, path, error) && read_header(file, error);
}

bool tensor_file_from_descriptor(TensorFile *file, int descriptor, const char *name, Error *error) {
    *file = (TensorFile){.path = name};
    return map_descriptor(&file->file, descriptor, name, error) && read_header(file, error);
}

void tensor_file_close(TensorFile *file) {
    json_decref(file->header);
    free(file->tensors);
    unmap_file(&file->file);
    *file = (TensorFile){0};
}

const StoredTensor *tensor_file_find(const TensorFile *file, const char *name) {
    json_t *index = json_object_get(json_object_get(file->header, name), "index");
    return index && strcmp(name, metadata_key) != 0 ? &file->tensors[json_integer_value(index)]
                                                    : NULL;
}

json_t *tensor_file_all_metadata(const TensorFile *file) {
    return json_object_get(file->header, metadata_key);
}

const char *tensor_file_metadata(const TensorFile *file, const char *key) {
    return json_string_value(json_object_get(tensor_file_all_metadata(file), key));
}

char *tensor_file_header(Pool *pool, json_t *metadata, StoredTensor *tensors, int count,
                         size_t *size) {
    json_t *header = json_pack("{s:o}", metadata_key, metadata);
    size_t offset = 0;
    for (StoredTensor *tensor = tensors; tensor < tensors + count; tensor++) {
        json_t *shape = json_array();
        for (int axis = 0; axis < tensor->rank; axis++)
            json_array_append_new(shape, json_integer(tensor->extents[axis]));
        tensor->offset = offset;
        offset += tensor->bytes;
        json_object_set_new(header, tensor->name,
                            json_pack("{s:s, s:o, s:[II]}", "dtype", tensor->dtype, "shape", shape,
                                      "data_offsets", (json_int_t)tensor->offset,
                                      (json_int_t)offset));
    }
    uint64_t length = round_up_size(json_dumpb(header, NULL, 0, JSON_COMPACT), LENGTH_BYTES);
    *size = LENGTH_BYTES + length;
    char *bytes = pool_allocate(pool, *size + 1, 1);
    memcpy(bytes, &length, LENGTH_BYTES);
    memset(bytes + LENGTH_BYTES, ' ', length);
    json_dumpb(header, bytes + LENGTH_BYTES, length, JSON_COMPACT);
    json_decref(header);
    return bytes;
}
