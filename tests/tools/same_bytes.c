// What must not change a checkpoint, and what must.
#include "runtime/device.h"
#include "runtime/sha256.h"
#include "tests/tools/command.h"

REPEATED_TEST(threads_and_instruction_sets_change_nothing, 2) {
    test_text_file("m.cfg", _i ? tiny_classifier : tiny_unet);
    succeeds("m.cfg --out first");
    succeeds("train m.cfg --out second --quiet");
    assert_same_run("first", "second");
    for (int threads = 1; threads <= 3; threads++) {
        succeeds("m.cfg --device cpu --threads %d --out t%d", threads, threads);
        assert_same_run("first", pool_format(test_pool(), "t%d", threads));
    }
    for (Target target = 0; target < TARGET_COUNT; target++)
        if (cpu_supports(target)) {
            succeeds("m.cfg --isa %s --out %s", target_name(target), target_name(target));
            assert_same_run("first", target_name(target));
        }
}

TEST(another_seed_differs) {
    test_text_file("m.cfg", tiny_unet);
    succeeds("m.cfg --out a");
    succeeds("m.cfg train.seed=2 --out b");
    ck_assert(!same_bytes("a/final.safetensors", "b/final.safetensors"));
    ck_assert(!same_bytes("a/trace.txt", "b/trace.txt"));
}

TEST(the_printed_hash_is_the_files) {
    test_text_file("m.cfg", tiny_unet);
    const char *out = succeeds("m.cfg");
    size_t size = 0;
    const char *bytes = contents_of("runs/m-1/final.safetensors", &size);
    Sha256 digest = sha256_of(bytes, size);
    assert_contains(out, digest.hex);
    assert_contains(out, "val_dice");
}

TEST(intervals_change_no_checkpoint) {
    test_text_file("m.cfg", tiny_unet);
    succeeds("m.cfg train.save_every=6 --out a");
    succeeds("m.cfg train.eval_every=5 train.save_every=2 --stop-at 6 --out b");
    succeeds("m.cfg train.eval_every=1 --out c");
    ck_assert(same_bytes("a/step-000006.safetensors", "b/step-000006.safetensors"));
    ck_assert(same_bytes("a/final.safetensors", "c/final.safetensors"));
    ck_assert(same_bytes("a/trace.txt", "c/trace.txt"));
}

TEST(epochs_are_steps) {
    test_text_file("m.cfg", tiny_unet);
    succeeds("m.cfg train.steps=5 --out a");
    succeeds("m.cfg train.epochs=2 --out b");
    assert_same_run("a", "b");
}

static void write_table(const char *name) {
    const char *text = "x,y,kind\n";
    for (int i = 0; i < 24; i++)
        text = pool_format(test_pool(), "%s%d,%d.5,%s\n", text, i % 5, i % 7, i % 2 ? "a" : "b");
    test_text_file(name, text);
}

TEST(folders_and_typing_change_nothing) {
    write_table("plain/t.csv");
    write_table("mes données/été #1.csv");
    test_text_file("plain/m.cfg", "[data]\ntrain=t.csv\nlabel=kind\nval_split=0.25\n"
                                  "[train]\nsteps=4\nbatch=4\nlr=0.001\n"
                                  "[model]\nout = dense units=2\nsoftmax_xent out label\n");
    test_text_file(
        "mes données/modèle.cfg",
        "\xEF\xBB\xBF# mine\r\n[Model]\r\n\tout=dense  units = 2 bias=TRUE # last\r\n"
        "  softmax_xent out, label\r\n\r\n[ train ]\r\nlr = 1e-3  # low\r\nbatch\t=\t4\r\n"
        "seed = 1\r\nsteps = 4\r\n[data]\r\nval_split = .25\r\nshuffle = true\r\n"
        "label = kind\r\ntrain = \"été #1.csv\"");
    succeeds("plain/m.cfg --out a");
    succeeds("mes^données/modèle.cfg --out deep/er/b");
    assert_same_run("a", "deep/er/b");
    succeeds("deep/er/b/model.cfg --out again");
    assert_same_run("a", "again");
}

TEST(eval_repeats_the_last_validation) {
    test_text_file("m.cfg", tiny_unet);
    const char *trained = succeeds("m.cfg --out a");
    const char *evaluated = succeeds("eval a/final.safetensors --threads 3");
    assert_contains(evaluated, "val_auc");
    assert_contains(trained, evaluated);
}
