// verify, diff, inspect, summary and selftest.
#include "graph/checkpoint.h"
#include "tests/tools/command.h"

#include <stdlib.h>

static const char *difference(const char *words) {
    Outcome outcome = dettrain("%s", words);
    outcome_of_failure(outcome, 1);
    return outcome.out;
}

static void edit_file(const char *name, const char *old, const char *replacement) {
    test_text_file(name, edited(contents_of(name, NULL), old, replacement));
}

static void publish(void) {
    test_text_file("m.cfg", write_segmentation_data("d", 4, 10, 10));
    succeeds("m.cfg train.save_every=4 train.eval_every=5 --out run");
}

// Changes the lowest bit of a tensor's value, and optionally makes the checksum right again.
static void change_weight(const char *name, const char *tensor, int index, bool covered_up) {
    TensorFile file;
    ck_assert(tensor_file_open(&file, test_path(name), &(Error){0}));
    long offset = file.data - file.file.bytes + (long)tensor_file_find(&file, tensor)->offset;
    tensor_file_close(&file);
    flip_bit(name, offset + 4L * index);
    size_t size = 0;
    char *bytes = contents_of(name, &size);
    char *digits = strstr(bytes + 8, "\"checksum\":\"") + strlen("\"checksum\":\"");
    memset(digits, '0', 64);
    Sha256 checksum = sha256_of(bytes, size);
    memcpy(digits, checksum.hex, 64);
    if (covered_up)
        test_file(name, bytes, size);
}

TEST(verify_says_what_it_checked) {
    publish();
    const char *whole = succeeds("verify run --threads 3");
    assert_contains(whole, "replayed 12 of the run's 12 steps");
    assert_contains(whole, "12 digests");
    assert_contains(whole, "3 rows of metrics.csv");
    assert_contains(whole, "same bytes   run/step-000004.safetensors");
    assert_contains(whole, "same bytes   run/final.safetensors");
    ck_assert(!strstr(whole, "not checked"));
    const char *part = succeeds("verify run --from 6 --to 11");
    assert_contains(part, "from step 4 to step 11");
    assert_contains(part, "not checked  steps 1 to 4");
    assert_contains(part, "not checked  anything after step 11");
    assert_contains(exits(2, "verify run --to 13"), "no checkpoint and no line");
    assert_contains(exits(2, "verify run --from 12"), "no steps to replay");
}

TEST(verify_takes_the_reviewers_paths) {
    publish();
    ck_assert(rename(test_path("d"), test_path("mine")) == 0);
    ck_assert(rename(test_path("run"), test_path("theirs")) == 0);
    assert_contains(exits(2, "verify theirs"), "name your copy of the data");
    const char *paths = "data.train=mine/images data.train_labels=mine/masks";
    succeeds("verify theirs --from 8 %s", paths);
    ck_assert(rename(test_path("theirs/final.safetensors"), test_path("alone.safetensors")) == 0);
    assert_contains(succeeds("verify alone.safetensors %s", paths), "same bytes   alone");
}

TEST(verify_needs_initial_weights_only_from_the_start) {
    test_text_file("m.cfg", tiny_classifier);
    succeeds("m.cfg --out base");
    succeeds("m.cfg train.init=base/final.safetensors train.save_every=6 --out tuned");
    succeeds("verify tuned/final.safetensors");
    ck_assert(rename(test_path("base"), test_path("moved")) == 0);
    exits(2, "verify tuned");
    succeeds("verify tuned --from 6");
    succeeds("verify tuned/final.safetensors --from 6");
    succeeds("verify tuned train.init=moved/final.safetensors");
}

REPEATED_TEST(verify_names_a_changed_weight, 2) {
    publish();
    change_weight("run/final.safetensors", "bottom.conv.weight", 41, _i);
    assert_contains(difference("verify run --from 8"), "bottom.conv.weight[1, 0, 1, 2]");
    change_weight("run/step-000008.safetensors", "enc.bn.running_var", 0, _i);
    assert_contains(difference("verify run --from 8"), _i ? "step 9 is the first" : "step-000008");
}

TEST(verify_names_a_changed_setting_pixel_or_log) {
    publish();
    assert_contains(difference("verify run train.seed=5"),
                    "train.seed: 1 in the checkpoint, but 5");
    edit_file("run/metrics.csv", "\n10,0.", "\n10,1.");
    assert_contains(difference("verify run"), "train_loss at step 10");
    flip_bit("run/trace.txt", 2 * strlen("1 0123456789abcdef\n") + 5);
    Outcome outcome = dettrain("verify run");
    ck_assert(outcome.status && (strstr(outcome.out, "step 3 is") || strstr(outcome.err, "txt:3")));
    unsigned char *pixels = read_grey_png("d/images/2.png", 10, 10);
    pixels[99] ^= 1;
    write_grey_png("d/images/2.png", 10, 10, pixels);
    assert_contains(difference("verify run"), "d/images/2.png");
    edit_file("run/model.cfg", "lr = 0.01", "lr = 0.02");
    assert_contains(difference("verify run"), "train.lr: 0.01 in the checkpoint, but 0.02 here");
}

TEST(diff_says_why) {
    test_text_file("m.cfg", tiny_unet);
    succeeds("m.cfg --out a");
    succeeds("m.cfg --out b");
    ck_assert_str_eq(succeeds("diff a b"), "identical\n");
    succeeds("diff a/final.safetensors b");
    change_weight("b/final.safetensors", "logits.bias", 1, false);
    const char *out = difference("diff a/final.safetensors b/final.safetensors");
    assert_contains(out, "the checksum is wrong in B");
    assert_contains(out, "logits.bias[1] is");
    assert_contains(out, "1 of its 2 values differ");

    succeeds("m.cfg train.seed=3 data.samples=9 --out c");
    out = difference("diff a c");
    assert_contains(out, "train.seed: 1 in A, but 3 in B");
    assert_contains(out, "the train data: digest");
    assert_contains(out, "the first tensor that differs is enc.conv.weight");
    succeeds("m.cfg train.schedule=step train.milestones=4 --out d");
    succeeds("m.cfg train.schedule=step train.milestones=7 --out e");
    assert_contains(difference("diff d e"), "trace.txt first differs at step 5");
    succeeds("m.cfg --stop-at 3 --out f");
    assert_contains(difference("diff a f"), "trace.txt agrees up to step 3, where B ends");
    succeeds("m.cfg train.eval_every=5 --out g");
    assert_contains(difference("diff a g"), "only the logs differ");
    exits(2, "diff a absent");
}

TEST(inspect_shows_and_checks) {
    test_text_file("m.cfg", tiny_unet);
    const char *trained = succeeds("m.cfg --out a");
    assert_contains(succeeds("inspect a/final.safetensors"), "F32  6x4x3x3");
    json_t *json = parsed_json(succeeds("inspect a --json"));
    ck_assert_int_eq(json_integer_value(json_object_get(json, "step")), 12);
    assert_contains(trained, json_string_value(json_object_get(json, "sha256")));
    flip_bit("a/final.safetensors", -3);
    assert_contains(exits(2, "inspect a"), "checksum is wrong");
    assert_contains(exits(2, "eval a"), "checksum is wrong");
}

TEST(summary_is_over_seeds_alone) {
    test_text_file("m.cfg", tiny_classifier);
    double losses[3];
    for (int i = 0; i < COUNT_OF(losses); i++) {
        succeeds("m.cfg train.seed=%d --out seed=%d", i + 1, i + 1);
        json_t *scores = parsed_json(succeeds("eval seed=%d --json", i + 1));
        losses[i] = json_real_value(json_object_get(scores, "loss"));
    }
    double mean = 0;
    double deviation = 0;
    ck_assert(json_unpack(parsed_json(succeeds("summary seed=1 seed=2 seed=3 --json")),
                          "{s:{s:{s:f, s:f}}}", "metrics", "val_loss", "mean", &mean, "std",
                          &deviation) == 0);
    ck_assert_double_eq_tol(mean, (losses[0] + losses[1] + losses[2]) / 3, 1e-8);
    double gaps = pow(losses[0] - losses[1], 2) + pow(losses[1] - losses[2], 2) +
                  pow(losses[0] - losses[2], 2);
    ck_assert_double_eq_tol(deviation, sqrt(gaps / 6), 1e-8);
    assert_contains(succeeds("summary seed=1 seed=3"), "2 runs of 12 steps, with seeds 1 3");

    succeeds("m.cfg train.seed=4 train.lr=0.1 --out other");
    succeeds("m.cfg train.seed=5 --stop-at 2 --out short");
    assert_contains(exits(2, "summary seed=1 other"), "train.lr: 0.05 in seed=1, but 0.1 in other");
    assert_contains(exits(2, "summary seed=1 seed=1/"), "both have seed 1");
    assert_contains(exits(2, "summary seed=1 short"), "finished run");
}

TEST(selftest_gives_the_published_bytes) {
    Outcome outcome = dettrain("selftest");
    ck_assert_msg(outcome.status == 0,
                  "%s%sIf the change is meant, see tools/dettrain/selftest_hashes.inc", outcome.out,
                  outcome.err);
}

TEST(a_small_loss_keeps_its_digits) {
    test_text_file("t.csv", "x,label\n0,0.002\n0,-0.002\n");
    test_text_file("m.cfg", "[data]\ntrain=t.csv\nval=t.csv\n[train]\nsteps=1\nbatch=2\n"
                            "[model]\nout = dense units=1 bias=no\nmse out label\n");
    assert_contains(succeeds("m.cfg --out run"), "val_loss       4.00e-06");
    assert_contains(succeeds("summary run"), "4.00e-06");
}
