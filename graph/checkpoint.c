#include "graph/checkpoint.h"

#include "runtime/text.h"
#include "runtime/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#define FORMAT_VERSION "1"
#define ARITHMETIC_VERSION "1"
#define DAMAGED "the file is damaged or was edited: its checksum is wrong"
#define BLANK_CHECKSUM "0000000000000000000000000000000000000000000000000000000000000000"

// The checksum is the header's first value, so its digits are always in the same place.
#define HEADER_START "{\"__metadata__\":{\"checksum\":\""
enum { CHECKSUM_OFFSET = 8 + sizeof HEADER_START - 1, CHECKSUM_DIGITS = sizeof BLANK_CHECKSUM - 1 };
enum { EAGERLY_WRITTEN = 1 << 20 };

typedef struct {
    const Tensor *tensor;
    int section;
    const char *name;
} Entry;

// Every tensor in graph order, then the moments of each one that is trained.
static Entry *list_entries(Pool *pool, const Graph *graph, const Optimizer *optimizer, int *count) {
    Entry *entries = NULL;
    for (int i = 0; i < graph->tensor_count; i++)
        *POOL_PUSH(pool, entries, *count) =
            (Entry){graph->tensors[i], SECTION_WEIGHTS, graph->tensors[i]->name};
    for (int i = 0; i < graph->tensor_count && optimizer; i++) {
        const Tensor *tensor = graph->tensors[i];
        for (int moment = 0; moment < optimizer_moments(optimizer) && tensor->trained; moment++)
            *POOL_PUSH(pool, entries, *count) =
                (Entry){tensor, SECTION_MOMENTS + moment,
                        pool_format(pool, "optimizer.%s.%s", tensor->name,
                                    optimizer_moment_name(optimizer, moment))};
    }
    return entries;
}

static StoredTensor stored_form(Entry entry) {
    StoredTensor stored = {.name = entry.name,
                           .dtype = "F32",
                           .rank = entry.tensor->rank,
                           .bytes = entry.tensor->size * sizeof(float)};
    for (int axis = 0; axis < stored.rank; axis++)
        stored.extents[axis] = entry.tensor->extents[axis];
    return stored;
}

static char *make_header(Pool *pool, const Entry *entries, int count, int64_t step,
                         json_t *metadata, size_t *size) {
    json_t *all = json_pack("{s:s, s:s, s:s, s:s}", "checksum", BLANK_CHECKSUM, "dettrain_format",
                            FORMAT_VERSION, "arithmetic", ARITHMETIC_VERSION, "step",
                            pool_format(pool, "%" PRId64, step));
    json_object_update(all, metadata);
    StoredTensor *stored = POOL_NEW(pool, StoredTensor, count);
    for (int i = 0; i < count; i++)
        stored[i] = stored_form(entries[i]);
    return tensor_file_header(pool, all, stored, count, size);
}

typedef struct {
    FILE *stream;
    Sha256Stream *hash;
    float *values;
    size_t bytes;
    int cause; // errno belongs to the thread that failed
} Chunk;

// Hashing, writing and the disk all work at once.
static void store_chunk(void *context, int part, int thread) {
    (void)thread;
    Chunk *chunk = context;
    if (part == 0)
        sha256_add(chunk->hash, chunk->values, chunk->bytes);
    else if (fwrite(chunk->values, 1, chunk->bytes, chunk->stream) != chunk->bytes)
        chunk->cause = errno;
    else if (chunk->bytes >= EAGERLY_WRITTEN)
        sync_file_range(fileno(chunk->stream), 0, 0, SYNC_FILE_RANGE_WRITE);
}

static bool write_tensors(Chunk *chunk, const State *state, const Entry *entries, int count,
                          Error *error) {
    size_t largest = 0;
    for (int i = 0; i < count; i++)
        largest = max_size(largest, entries[i].tensor->size);
    chunk->values = reallocate(NULL, largest, sizeof(float));
    bool read = true;
    for (int i = 0; i < count && read && !chunk->cause; i++) {
        chunk->bytes = entries[i].tensor->size * sizeof(float);
        read = state_read(state, entries[i].section, entries[i].tensor, chunk->values, error);
        if (read)
            run_tasks(2, store_chunk, chunk);
    }
    free(chunk->values);
    return read;
}

bool checkpoint_write(FILE *stream, const char *name, const Snapshot *snapshot, Error *error) {
    Pool pool = {0};
    int count = 0;
    size_t header_size = 0;
    const Entry *entries = list_entries(&pool, snapshot->graph, snapshot->optimizer, &count);
    const char *header =
        make_header(&pool, entries, count, snapshot->step, snapshot->metadata, &header_size);
    Chunk chunk = {.stream = stream, .hash = sha256_begin()};
    sha256_add(chunk.hash, header, header_size);
    chunk.cause = fwrite(header, 1, header_size, stream) == header_size ? 0 : errno;
    bool read = write_tensors(&chunk, snapshot->state, entries, count, error);
    Sha256 checksum = sha256_end(chunk.hash);
    pool_release(&pool);
    if (!chunk.cause && (fseek(stream, CHECKSUM_OFFSET, SEEK_SET) != 0 ||
                         fputs(checksum.hex, stream) < 0 || fflush(stream) != 0))
        chunk.cause = errno;
    return read &&
           (!chunk.cause || fail(error, "cannot write %s: %s", name, strerror(chunk.cause)));
}

bool checkpoint_save(const char *path, const Graph *graph, const State *state,
                     const Optimizer *optimizer, int64_t step, json_t *metadata, Error *error) {
    AtomicFile file;
    if (!atomic_file_open(&file, path, error))
        return false;
    if (checkpoint_write(file.stream, path, &(Snapshot){graph, state, optimizer, step, metadata},
                         error))
        return atomic_file_commit(&file, error);
    atomic_file_abandon(&file);
    return false;
}

bool checkpoint_is_intact(const TensorFile *checkpoint) {
    const MappedFile *file = &checkpoint->file;
    size_t end = CHECKSUM_OFFSET + CHECKSUM_DIGITS;
    if (file->size < end)
        return false;
    Sha256Stream *hash = sha256_begin();
    sha256_add(hash, file->bytes, CHECKSUM_OFFSET);
    sha256_add(hash, BLANK_CHECKSUM, CHECKSUM_DIGITS);
    sha256_add(hash, file->bytes + end, file->size - end);
    return memcmp(sha256_end(hash).hex, file->bytes + CHECKSUM_OFFSET, CHECKSUM_DIGITS) == 0;
}

bool is_checkpoint(const TensorFile *file) {
    return tensor_file_metadata(file, "dettrain_format") ||
           tensor_file_metadata(file, "arithmetic");
}

bool checkpoint_open_unchecked(Checkpoint *checkpoint, const char *path, Error *error) {
    TensorFile *file = &checkpoint->file;
    if (!tensor_file_open(file, path, error))
        return false;
    const char *format = tensor_file_metadata(file, "dettrain_format");
    const char *arithmetic = tensor_file_metadata(file, "arithmetic");
    const char *step = tensor_file_metadata(file, "step");
    if (!is_checkpoint(file))
        return fail_input(error, "%s: a safetensors file, but not a dettrain checkpoint", path);
    if (!format || !arithmetic || strcmp(format, FORMAT_VERSION) != 0 ||
        strcmp(arithmetic, ARITHMETIC_VERSION) != 0)
        return fail_input(error, "%s: %s", path,
                          checkpoint_is_intact(file)
                              ? "written by a newer dettrain; upgrade to read it"
                              : DAMAGED);
    if (!step || !parse_integer(step, &checkpoint->step) || checkpoint->step < 0)
        return fail_input(error, "%s: the checkpoint has no valid step", path);
    return true;
}

bool checkpoint_check(const Checkpoint *checkpoint, Error *error) {
    return checkpoint_is_intact(&checkpoint->file) ||
           fail_input(error, "%s: " DAMAGED, checkpoint->file.path);
}

bool checkpoint_open(Checkpoint *checkpoint, const char *path, Error *error) {
    return checkpoint_open_unchecked(checkpoint, path, error) &&
           checkpoint_check(checkpoint, error);
}

bool checkpoint_restore(const Checkpoint *checkpoint, const Graph *graph, State *state,
                        const Optimizer *optimizer, Error *error) {
    const TensorFile *file = &checkpoint->file;
    Pool pool = {0};
    int count = 0;
    const Entry *entries = list_entries(&pool, graph, optimizer, &count);
    bool restored = true;
    for (int i = 0; i < count && restored; i++) {
        StoredTensor wanted = stored_form(entries[i]);
        const StoredTensor *found = tensor_file_find(file, wanted.name);
        if (found && strcmp(found->dtype, wanted.dtype) == 0 && found->rank == wanted.rank &&
            memcmp(found->extents, wanted.extents, sizeof wanted.extents) == 0)
            restored = !state || state_write(state, entries[i].section, entries[i].tensor,
                                             file->data + found->offset, error);
        else
            restored = fail_input(error, "%s: '%s' %s", file->path, wanted.name,
                                  found ? "has another shape than this data needs" : "is missing");
    }
    pool_release(&pool);
    return restored;
}
