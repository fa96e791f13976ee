// dettrain inspect
#include "runtime/threads.h"
#include "tools/dettrain/commands.h"
#include "tools/dettrain/compare.h"
#include "tools/dettrain/run/folder.h"

#include <inttypes.h>

enum { WIDEST_COLUMN = 100 };

typedef struct {
    Pool pool;
    Checkpoint checkpoint;
    Sha256 sha256;
    Error *error;
} Inspection;

// The checksum and the file's hash take a thread each.
static void hash(void *context, int index, int thread) {
    (void)thread;
    Inspection *inspection = context;
    const MappedFile *file = &inspection->checkpoint.file.file;
    if (index == 0)
        checkpoint_check(&inspection->checkpoint, inspection->error);
    else
        inspection->sha256 = sha256_of(file->bytes, file->size);
}

static void print_json(const Inspection *inspection) {
    const TensorFile *file = &inspection->checkpoint.file;
    json_t *tensors = json_object();
    for (const StoredTensor *tensor = file->tensors; tensor < file->tensors + file->count;
         tensor++) {
        json_t *entry = json_object_get(file->header, tensor->name);
        json_object_set_new(tensors, tensor->name,
                            json_pack("{s:s, s:O}", "dtype", tensor->dtype, "shape",
                                      json_object_get(entry, "shape")));
    }
    json_print(json_pack("{s:o, s:I, s:s, s:I, s:O, s:o}", "file", json_text(file->path), "bytes",
                         (json_int_t)file->file.size, "sha256", inspection->sha256.hex, "step",
                         (json_int_t)inspection->checkpoint.step, "metadata",
                         tensor_file_all_metadata(file), "tensors", tensors));
}

static void print_text(Inspection *inspection) {
    static const char *const keys[] = {"step",        "dettrain_format", "arithmetic",
                                       "input_shape", "label_shape",     "train_data",
                                       "val_data",    "test_data",       "fitted"};
    const TensorFile *file = &inspection->checkpoint.file;
    printf("%-16s %s\n%-16s %zu\n%-16s %s\n%-16s ok\n", "file", file->path, "bytes",
           file->file.size, "sha256", inspection->sha256.hex, "checksum");
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (tensor_file_metadata(file, keys[i]))
            printf("%-16s %s\n", keys[i], tensor_file_metadata(file, keys[i]));
    const char *settings = tensor_file_metadata(file, "settings");
    printf("\n%s\n", settings ? settings : "");
    int width = 0;
    size_t values[2] = {0};
    for (int i = 0; i < file->count; i++)
        width = max_int(width, (int)strnlen(file->tensors[i].name, WIDEST_COLUMN));
    for (const StoredTensor *tensor = file->tensors; tensor < file->tensors + file->count;
         tensor++) {
        printf("%-*s  %s  %s\n", width, tensor->name, tensor->dtype,
               extents_text(&inspection->pool, tensor));
        values[strstr(tensor->name, "optimizer.") == tensor->name] += tensor->bytes / sizeof(float);
    }
    printf("\n%d tensors: %zu values of the model, and %zu of the optimizer\n", file->count,
           values[0], values[1]);
}

bool command_inspect(const Arguments *arguments, Error *error) {
    Inspection inspection = {.error = error};
    const char *path = checkpoint_of(&inspection.pool, arguments->files[0], error);
    if (path && checkpoint_open_unchecked(&inspection.checkpoint, path, error))
        run_tasks(2, hash, &inspection);
    if (!error->kind && has_option(arguments, OPTION_JSON))
        print_json(&inspection);
    else if (!error->kind)
        print_text(&inspection);
    checkpoint_close(&inspection.checkpoint);
    pool_release(&inspection.pool);
    return !error->kind;
}
