// Bad input is refused before training, and failures leave earlier work alone.
#include "tests/tools/command.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

static const struct {
    const char *old, *replacement, *place, *cause;
} mistakes[] = {
    {"lr =", "lrr =", "m.cfg:11:", "did you mean 'lr'?"},
    {"batch =", "batch_size =", "m.cfg:8:", "did you mean 'batch'?"},
    {"flip =", "filp =", "m.cfg:6:", "did you mean 'flip'?"},
    {"filters=2", "fliters=2", "m.cfg:24:", "did you mean 'filters'?"},
    {"width=4", "widht=4", "m.cfg:19:", "did you mean 'width'?"},
    {"maxpool", "maxpol", "m.cfg:20:", "unknown op 'maxpol'; did you mean 'maxpool'?"},
    {"adamw", "adamww", "m.cfg:10:", "did you mean 'adamw'?"},
    {"[train]", "[trian]", "m.cfg:7:", "did you mean 'train'?"},
    {"enc up", "enc upp", "m.cfg:23:", "did you mean 'up'?"},
    {"0.01", "0,01", "m.cfg:11:", "with a decimal point"},
    {"concat enc up", "add enc bottom up", "m.cfg:23:", "16x16x4 and"},
    {"size = 16", "size = 25", "m.cfg:23:", "'enc.relu_1' is 25x25x4 and 'up' is 24x24x4"},
    {"size = 16", "size = 25", "m.cfg:23:", "24x24 or 26x26 would fit"},
    {"filters=2", "filters=1", "m.cfg:25:", "label out of range"},
    {"generate = cells\nsize = 16\nsamples = 10\nval_samples = 3", "train = absent.npy",
     "m.cfg:2:", "absent.npy"},
};

REPEATED_TEST(a_mistake_is_named_with_its_line, COUNT_OF(mistakes)) {
    test_text_file("m.cfg", edited(tiny_unet, mistakes[_i].old, mistakes[_i].replacement));
    const char *message = exits(2, "m.cfg");
    assert_contains(message, mistakes[_i].place);
    assert_contains(message, mistakes[_i].cause);
    ck_assert(!file_exists("runs"));
}

TEST(a_label_outside_the_classes_is_named) {
    test_text_file("t.csv", "x,y\n0.5,0\n1.5,1\n2.5,7\n");
    test_text_file("m.cfg", "[data]\ntrain=t.csv\nlabel=y\nclasses=2\n[train]\nsteps=1\n"
                            "[model]\nout = dense units=2\nsoftmax_xent out label\n");
    const char *message = exits(2, "m.cfg");
    assert_contains(message, "t.csv");
    assert_contains(message, "7");
}

static const char *const misuses[][2] = {
    {"", "dettrain plan"},
    {"absent.cfg", "absent.cfg: No such file"},
    {"trian m.cfg", "did you mean 'train'?"},
    {"m.cfg m.cfg", "unexpected argument"},
    {"m.cfg --thraeds 2", "did you mean '--threads'?"},
    {"m.cfg --seed 3", "or a setting such as train.seed=2"},
    {"m.cfg --threads 0", "from 1 to"},
    {"m.cfg --isa sse9", "this processor offers"},
    {"m.cfg --out", "needs a value"},
    {"m.cfg lr=1", "train.KEY=VALUE"},
    {"m.cfg train.lr=fast", "command line: lr=fast"},
    {"plan m.cfg --stop-at 1", "plan has no option"},
    {"eval m.cfg", "not a safetensors file"},
    {"eval", "usage:"},
};

REPEATED_TEST(bad_usage_is_status_2, COUNT_OF(misuses)) {
    test_text_file("m.cfg", tiny_unet);
    Outcome outcome = dettrain("%s", misuses[_i][0]);
    assert_contains(outcome_of_failure(outcome, 2), misuses[_i][1]);
    ck_assert_str_eq(outcome.out, "");
}

TEST(cuda_without_a_gpu_is_an_error) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    test_text_file("m.cfg", tiny_unet);
    assert_contains(exits(2, "m.cfg --device cuda"), "use --device cpu");
    ck_assert(!file_exists("runs"));
    assert_contains(exits(0, "m.cfg train.steps=0"), "device: cpu");
}

TEST(weights_that_fail_an_evaluation_are_not_called_good) {
    test_text_file("m.cfg", tiny_classifier);
    const char *message = exits(1, "m.cfg train.lr=1e30 train.steps=1 --out a");
    assert_contains(message, "after step 1. Its weights are in a/final.safetensors");
}

TEST(a_nan_stops_the_run_and_keeps_the_last_checkpoint) {
    test_text_file("m.cfg", edited(edited(tiny_classifier, "relu\n", ""), "0.05", "1e6"));
    const char *message = exits(1, "m.cfg train.save_every=1 train.steps=99 --out a");
    const char *fault = strstr(message, "dettrain: step ");
    ck_assert_msg(fault, "%s", message);
    long step = strtol(fault + strlen("dettrain: step "), NULL, 10);
    ck_assert(strstr(fault, "'logits") || strstr(fault, "'hidden") || strstr(fault, "'softmax"));
    const char *kept = pool_format(test_pool(), "a/step-%06ld.safetensors", step - 1);
    assert_contains(fault, kept);
    succeeds("m.cfg train.steps=99 --stop-at %ld --out b", step - 1);
    ck_assert(same_bytes(kept, edited(kept, "a/", "b/")));
    ck_assert(!file_exists("a/final.safetensors"));
}

TEST(a_run_is_never_overwritten) {
    test_text_file("m.cfg", tiny_classifier);
    succeeds("m.cfg");
    succeeds("m.cfg");
    assert_contains(exits(2, "m.cfg train.seed=2 --out runs/m-1"), "already holds");
    assert_same_run("runs/m-1", "runs/m-2");
    test_text_file("mine/model.cfg", "precious");
    exits(2, "m.cfg --out mine");
    ck_assert_str_eq(contents_of("mine/model.cfg", NULL), "precious");
}

TEST(jobs_that_start_together_get_their_own_folders) {
    test_text_file("m.cfg", tiny_classifier);
    Process jobs[4];
    for (int i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = dettrain_start("m.cfg --threads 1");
    for (int i = 0; i < COUNT_OF(jobs); i++)
        outcome_of_success(dettrain_finish(jobs[i]));
    for (int i = 2; i <= COUNT_OF(jobs); i++)
        assert_same_run("runs/m-1", pool_format(test_pool(), "runs/m-%d", i));
}

TEST(a_failed_save_leaves_the_earlier_checkpoint) {
    test_text_file("m.cfg", tiny_classifier);
    succeeds("m.cfg --out whole");
    succeeds("m.cfg --out a --stop-at 3");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){8000, usual.rlim_max});
    Process process = dettrain_start("m.cfg --out a --resume");
    setrlimit(RLIMIT_FSIZE, &usual);
    const char *message = outcome_of_failure(dettrain_finish(process), 1);
    assert_contains(message, "cannot write a/final.safetensors: File too large");
    assert_contains(message, "The last good checkpoint is a/step-000003.safetensors");
    ck_assert(!file_exists("a/final.safetensors") && !file_exists("a/final.safetensors.partial"));
    succeeds("m.cfg --out a --resume");
    assert_same_run("whole", "a");
}
