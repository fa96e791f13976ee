// Whole runs of the command on the stand-ins.
#include "tests/tools/command.h"

#include <stdlib.h>

static void use_the_standins(const char *model) {
    program_name = "dettrain-standin";
    test_text_file("m.cfg", model);
}

static void assert_same_as_cpu(const char *words) {
    succeeds("m.cfg %s --device cpu --out cpu", words);
    Outcome outcome = dettrain("m.cfg %s --out gpu", words);
    ck_assert_msg(outcome.status == 0 && !strstr(outcome.err, "not using"), "%s", outcome.err);
    assert_contains(outcome.err, "cuda:0");
    assert_same_run("cpu", "gpu");
}

REPEATED_TEST(every_engine_gives_the_cpus_checkpoint, 9) {
    static const char *const engines[] = {"",
                                          "plain",
                                          "cublas",
                                          "cudnn",
                                          "fused_128x64",
                                          "fused_64x64",
                                          "fused_128x32",
                                          "fused_128x16",
                                          "fused_64x16"};
    use_the_standins(tiny_unet);
    setenv("DETTRAIN_ENGINE", engines[_i], 1);
    assert_same_as_cpu("train.steps=4 train.batch=2 train.eval_every=3");
    assert_contains(succeeds("plan m.cfg train.batch=2"), _i ? engines[_i] : "fused");
}

REPEATED_TEST(other_widths_give_the_cpus_checkpoint, 2) {
    use_the_standins(tiny_classifier);
    assert_same_as_cpu(_i ? "train.steps=3 train.bits=21" : "train.steps=3 train.bits=8");
}

// Several tiles of columns, a last one that is part full, groups, and a sum that is split.
REPEATED_TEST(moments_taken_by_the_product_change_nothing, 3) {
    use_the_standins(edited(tiny_unet, "enc = unit width=4\n",
                            "unit width=70\nconv filters=20 size=3 groups=2\nbatchnorm\n"
                            "conv filters=10 size=5\nenc = batchnorm\n"));
    setenv("DETTRAIN_ENGINE", (const char *[]){"fused_128x64", "fused_128x32", "fused_128x16"}[_i],
           1);
    const char *words = "train.steps=1 train.batch=1 data.size=16x8 data.val_samples=1";
    assert_same_as_cpu(words);
    // Only the batch norm after the pooling has samples that are not whole slots.
    const char *first = strstr(succeeds("plan m.cfg %s --json", words), "slot_moments");
    ck_assert(first && !strstr(first + 1, "slot_moments"));
}

// The batches cross the ends of epochs, and the random split puts the samples out of order.
TEST(data_that_stays_on_the_gpu_gives_the_same_batches) {
    use_the_standins("[data]\ntrain = rows.csv\nval_split = 0.25\nnormalize = standard\n"
                     "[train]\nbatch = 4\nsteps = 5\n"
                     "[model]\nlogits = dense units=2\nsoftmax_xent logits label\n");
    test_text_file("rows.csv", "a,b,c,label\n1,2,3,0\n4,1,0,1\n2,2,7,0\n9,3,1,1\n"
                               "0,5,5,0\n8,0,2,1\n3,6,4,0\n7,7,1,1\n");
    assert_contains(succeeds("plan m.cfg --json"), "gather_samples");
    assert_same_as_cpu("");
}

TEST(only_data_that_is_not_augmented_stays_on_the_gpu) {
    use_the_standins(
        "[data]\ngenerate = cells\nsize = 6x5\nsamples = 5\n[train]\nbatch = 3\nsteps = 3\n"
        "[model]\nlogits = conv filters=2 size=3\nsoftmax_xent logits label\n");
    ck_assert_ptr_null(strstr(succeeds("plan m.cfg data.flip=h --json"), "gather_samples"));
    assert_contains(succeeds("plan m.cfg --json"), "gather_samples");
    assert_same_as_cpu("");
}

TEST(a_fault_is_named_as_on_the_cpu) {
    use_the_standins(tiny_unet);
    const char *words = "m.cfg train.optimizer=sgd train.lr=1e30 --quiet";
    const char *on_cpu = exits(1, "%s --device cpu", words);
    assert_contains(on_cpu, "is not finite");
    const char *on_gpu = exits(1, "%s --device cuda", words);
    ck_assert_str_eq(on_gpu, on_cpu);
}

TEST(the_largest_batch_that_fits_does) {
    use_the_standins(tiny_unet);
    setenv("STANDIN_MIB", "386", 1); // 2 more than the device keeps in reserve
    const char *refusal = exits(2, "m.cfg train.batch=100000 --out a");
    static const char advice[] = "the largest batch that fits is ";
    assert_contains(refusal, advice);
    int fits = (int)strtol(strstr(refusal, advice) + strlen(advice), NULL, 10);
    ck_assert(!file_exists("a"));
    assert_contains(exits(2, "m.cfg train.batch=%d", fits + 1), advice);
    succeeds("m.cfg train.batch=%d train.steps=1", fits);
}
