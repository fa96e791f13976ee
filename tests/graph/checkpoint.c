#include "graph/checkpoint.h"
#include "graph/train_options.h"
#include "tests/support/test.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct {
    Graph *graph;
    State state;
    TrainOptions train;
} Model;

static Model *open_model(int filters, uint64_t seed) {
    Pool *pool = test_pool();
    Error error = {0};
    ModelFile file;
    Model *model = POOL_NEW(pool, Model, 1);
    const char *text = pool_format(pool,
                                   "[train]\nsteps=1\noptimizer=adam\n[model]\n"
                                   "c = conv filters=%d size=1x3\nsoftmax_xent c label\n",
                                   filters);
    OpContext context = {.pool = pool, .batch = 1, .bits = 14, .classes = 2, .error = &error};
    ck_assert(model_file_parse(pool, "m.cfg", text, &file, &error));
    ck_assert(read_train_options(&file.train, &model->train, &error));
    model->graph = graph_build(&file, (Shape){2, 4, 4, 2}, (Shape){2, 4, 4, 1}, &context);
    ck_assert_msg(model->graph, "%s", error.message);
    model->state = state_plan(cpu_open(ON_PORTABLE), model->graph, KEEP_SMALL_GRADIENTS, 2);
    ck_assert(state_allocate(&model->state, model->graph, &error));
    ck_assert(state_initialize(&model->state, model->graph, seed, &error));
    return model;
}

static const char *save(Model *model, const char *name) {
    Error error = {0};
    json_t *metadata = json_pack("{s:s}", "note", "é \"quoted\"\n");
    ck_assert(checkpoint_save(test_path(name), model->graph, &model->state, &model->train.optimizer,
                              7, metadata, &error));
    json_decref(metadata);
    return test_path(name);
}

TEST(saving_what_was_restored_gives_the_same_file) {
    Error error = {0};
    Model *first = open_model(3, 1);
    const Tensor *weight = first->graph->tensors[0];
    const float *moments = draw_normals(&(TestRandom){1}, weight->size);
    ck_assert(state_write(&first->state, SECTION_MOMENTS + 1, weight, moments, &error));
    Checkpoint checkpoint;
    ck_assert(checkpoint_open(&checkpoint, save(first, "a"), &error));
    ck_assert_int_eq(checkpoint.step, 7);
    ck_assert_str_eq(tensor_file_metadata(&checkpoint.file, "note"), "é \"quoted\"\n");
    const StoredTensor *stored =
        tensor_file_find(&checkpoint.file, "optimizer.c.weight.exp_avg_sq");
    ck_assert_mem_eq(stored->extents, ((int64_t[]){3, 2, 1, 3}), 4 * sizeof(int64_t));
    ck_assert_mem_eq(checkpoint.file.data + stored->offset, moments, stored->bytes);

    Model *second = open_model(3, 2);
    ck_assert(checkpoint_restore(&checkpoint, second->graph, &second->state,
                                 &second->train.optimizer, &error));
    Sha256 digest;
    ck_assert(file_sha256(save(second, "b"), &digest, &error));
    Sha256 original = sha256_of(checkpoint.file.file.bytes, checkpoint.file.file.size);
    ck_assert_str_eq(digest.hex, original.hex);

    Model *wider = open_model(4, 1);
    ck_assert(!checkpoint_restore(&checkpoint, wider->graph, &wider->state, NULL, &error));
    assert_contains(error.message, "'c.weight' has another shape");
    checkpoint_close(&checkpoint);
}

static bool opens(const char *path) {
    Checkpoint checkpoint;
    Error error = {0};
    bool opened = checkpoint_open(&checkpoint, path, &error);
    checkpoint_close(&checkpoint);
    return opened || error.kind != ERROR_INPUT;
}

TEST(any_flipped_bit_or_change_of_length_is_detected) {
    const char *path = save(open_model(2, 1), "a");
    int file = open(path, O_RDWR | O_CLOEXEC);
    off_t size = lseek(file, 0, SEEK_END);
    for (off_t at = 0; at < size; at++) {
        unsigned char byte = 0;
        ck_assert_int_eq(pread(file, &byte, 1, at), 1);
        for (int bit = 0; bit <= 8; bit++) { // the ninth puts the byte back
            unsigned char changed = byte ^ (1U << bit);
            if (pwrite(file, &changed, 1, at) != 1 || (bit < 8 && opens(path)))
                ck_abort_msg("bit %d of byte %ld went unnoticed", bit, (long)at);
        }
    }
    ck_assert(opens(path));
    for (off_t length = size + 1; length >= 0; length--)
        if (ftruncate(file, length) != 0 || opens(path) != (length == size))
            ck_abort_msg("a length of %ld went unnoticed", (long)length);
    close(file);
}
