#include "runtime/safetensors.h"
#include "tests/tools/command.h"

static const char model[] = "[data]\ngenerate = shapes\nsize = 8\nclasses = 3\nsamples = 16\n"
                            "[train]\nbatch = 4\nsteps = 2\n"
                            "[block unit]\nconv = conv filters=4 size=3 bias=no\nbn = batchnorm\n"
                            "relu\n"
                            "[model]\nstem = unit\nstem2 = unit\nflatten\nhead = dense units=3\n"
                            "softmax_xent head label\n";

// Leaves trained weights in base/final.safetensors.
static void train_base(void) {
    test_text_file("m.cfg", model);
    succeeds("m.cfg train.seed=9 --out base");
}

// Null if the run's checkpoint lacks the tensor.
static const float *tensor_of(const char *run, const char *name, size_t *bytes) {
    TensorFile file;
    const char *path = test_path(pool_format(test_pool(), "%s/final.safetensors", run));
    ck_assert(tensor_file_open(&file, path, &(Error){0}));
    const StoredTensor *tensor = tensor_file_find(&file, name);
    *bytes = tensor ? tensor->bytes : 0;
    const float *values =
        tensor ? pool_copy(test_pool(), file.data + tensor->offset, *bytes) : NULL;
    tensor_file_close(&file);
    return values;
}

static bool same_tensor(const char *a, const char *b, const char *name) {
    size_t bytes = 0;
    const float *first = tensor_of(a, name, &bytes);
    const float *second = tensor_of(b, name, &bytes);
    ck_assert(first && second);
    return memcmp((const char *)first, (const char *)second, bytes) == 0;
}

TEST(init_loads_what_is_not_skipped) {
    train_base();
    succeeds("m.cfg train.steps=0 --out fresh");
    Outcome outcome = dettrain(
        "m.cfg train.steps=0 train.init=base/final.safetensors train.init_skip=stem --out a");
    assert_contains(outcome.err, "loaded  7 tensors of stem2, head");
    assert_contains(outcome.err, "fresh   5 tensors of stem\n");
    ck_assert(same_tensor("a", "base", "stem2.conv.weight"));
    ck_assert(same_tensor("a", "base", "stem2.bn.running_var"));
    ck_assert(same_tensor("a", "fresh", "stem.conv.weight"));
}

TEST(frozen_tensors_and_their_statistics_stay) {
    train_base();
    succeeds("m.cfg train.init=base/final.safetensors train.freeze=stem,*2.conv "
             "train.optimizer=adamw train.weight_decay=0.1 train.lr_scale=head.bias:0 --out a");
    static const char *const kept[] = {"stem.conv.weight", "stem.bn.bias", "stem.bn.running_mean",
                                       "stem2.conv.weight", "head.bias"};
    for (int i = 0; i < COUNT_OF(kept); i++)
        ck_assert_msg(same_tensor("a", "base", kept[i]), "%s changed", kept[i]);
    ck_assert(!same_tensor("a", "base", "stem2.bn.running_mean"));
    ck_assert(!same_tensor("a", "base", "head.weight"));
    size_t bytes = 0;
    ck_assert_ptr_null(tensor_of("a", "optimizer.stem.conv.weight.exp_avg", &bytes));
    succeeds("eval a/final.safetensors");
}

// A file of one tensor with three values.
static void write_weights(const char *file, const char *name, const char *dtype, const void *values,
                          size_t bytes) {
    StoredTensor tensor = {name, dtype, 1, {3}, 0, bytes};
    size_t size = 0;
    const char *header = tensor_file_header(test_pool(), json_object(), &tensor, 1, &size);
    char *whole = POOL_NEW(test_pool(), char, size + bytes);
    memcpy(whole, header, size);
    memcpy(whole + size, values, bytes);
    test_file(file, whole, size + bytes);
}

#define ONLY_BIAS "m.cfg train.init_skip=head.weight "

TEST(neither_the_type_nor_the_path_reaches_the_checkpoint) {
    test_text_file("m.cfg", model);
    const float values[] = {-1.5F, 0x1.8p-23F, 0x1.02p+15F};
    write_weights("single", "head.bias", "F32", values, sizeof values);
    write_weights("half", "head.bias", "F16", (uint16_t[]){0xBE00, 0x0003, 0x7808}, 6);
    write_weights("brain", "head.bias", "BF16", (uint16_t[]){0xBFC0, 0x3440, 0x4701}, 6);
    succeeds(ONLY_BIAS "train.steps=0 train.init=single --out a");
    succeeds(ONLY_BIAS "train.steps=0 train.init=half --out b");
    succeeds(ONLY_BIAS "train.steps=0 train.init=brain --out c");
    succeeds("a/model.cfg --out again");
    assert_same_run("a", "b");
    assert_same_run("a", "c");
    assert_same_run("a", "again");
    size_t bytes = 0;
    const float *loaded = tensor_of("b", "head.bias", &bytes);
    ck_assert(loaded && loaded[0] == values[0] && loaded[1] == values[1] && loaded[2] == values[2]);
}

static const char *const mistakes[][2] = {
    {"wider.cfg train.init=base/final.safetensors",
     "'head.weight' is [3, 256] in the file, but [5, 256] in the model"},
    {"biased.cfg train.init=base/final.safetensors", "the file has no 'stem.conv.bias'"},
    {"shorter.cfg train.init=base/final.safetensors", "the model has no 'stem.bn.weight'"},
    {"m.cfg train.init=base/final.safetensors train.init_skip=haed", "did you mean 'head'"},
    {"m.cfg train.init=base/final.safetensors train.init_digest=00", "other weights"},
    {"m.cfg train.init_digest=00", "train.init=PATH"},
    {"m.cfg train.init=absent", "absent"},
    {"m.cfg train.init=m.cfg", "not a safetensors file"},
    {"m.cfg train.init=damaged", "checksum"},
    {"m.cfg train.init=foreign", "nothing would be loaded"},
    {ONLY_BIAS "train.init=integers", "is I32"},
    {ONLY_BIAS "train.init=infinite", "NaN or an infinity"},
    {"m.cfg train.freeze=ste", "no weights are named 'ste'"},
    {"m.cfg train.freeze=backbone", "head, head.weight, head.bias"},
    {"m.cfg train.freeze=*", "nothing to train"},
    {"m.cfg train.lr_scale=tail:2", "no weights are named 'tail'"},
};

TEST(mismatches_are_refused_before_training) {
    train_base();
    test_text_file("wider.cfg", edited(model, "units=3", "units=5"));
    test_text_file("biased.cfg", edited(model, " bias=no", ""));
    test_text_file("shorter.cfg", edited(model, "bn = batchnorm\n", ""));
    write_weights("foreign", "module.head.bias", "F32", (float[3]){0}, 12);
    write_weights("integers", "head.bias", "I32", (int32_t[3]){0}, 12);
    write_weights("infinite", "head.bias", "F16", (uint16_t[]){0, 0x7C00, 0}, 6);
    size_t size = 0;
    char *bytes = contents_of("base/final.safetensors", &size);
    bytes[size - 3] ^= 1;
    test_file("damaged", bytes, size);
    for (int i = 0; i < COUNT_OF(mistakes); i++) {
        const char *message = exits(2, "%s --out refused", mistakes[i][0]);
        assert_contains(message, mistakes[i][1]);
        ck_assert(!file_exists("refused"));
    }
    succeeds("wider.cfg train.init=base/final.safetensors train.init_skip=head");
}
