// However a run is stopped, it ends with the bytes of the unbroken one.
#include "tests/tools/command.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int count_files(const char *pattern) {
    glob_t found = {0};
    glob(test_path(pattern), 0, NULL, &found);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

static void write_model(const char *text) {
    test_text_file("m.cfg", edited(text, "[train]\n", "[train]\neval_every=3\nbest=val_loss\n"));
}

static void assert_same_logs(void) {
    static const char *const names[] = {"trace.txt", "metrics.csv", "steps.csv",
                                        "best.safetensors"};
    for (int i = 0; i < COUNT_OF(names); i++)
        ck_assert_msg(same_bytes(pool_format(test_pool(), "whole/%s", names[i]),
                                 pool_format(test_pool(), "broken/%s", names[i])),
                      "%s differs", names[i]);
}

REPEATED_TEST(stopping_at_every_step, 2) {
    write_model(_i ? edited(tiny_classifier, "relu\n", "relu\ndropout rate=0.2\n") : tiny_unet);
    const char *results = succeeds("m.cfg --out whole");
    for (int step = 0; step < 12; step++)
        succeeds("m.cfg --out broken --resume --stop-at %d --threads %d --isa %s", step,
                 1 + step % 3, step % 2 ? "portable" : "auto");
    const char *resumed = succeeds("broken/model.cfg --resume");
    ck_assert_str_eq(edited(resumed, "broken", "whole"), results);
    assert_same_run("whole", "broken");
    assert_same_logs();
}

// Far too long to finish by itself.
static Process start_endless(void) {
    Process process =
        dettrain_start("m.cfg train.steps=1e8 train.save_every=2 --out broken --resume");
    while (!file_exists("broken/run.json"))
        usleep(200);
    return process;
}

// Takes both runs a little past where the broken one got to.
static void assert_endless_runs_agree(void) {
    size_t size = 0;
    int steps = 7;
    for (const char *at = contents_of("broken/trace.txt", &size); *at; at++)
        steps += *at == '\n';
    succeeds("m.cfg train.steps=1e8 --out whole --stop-at %d", steps);
    succeeds("m.cfg train.steps=1e8 --out broken --resume --stop-at %d", steps);
    assert_same_logs();
    const char *name = pool_format(test_pool(), "whole/step-%06d.safetensors", steps);
    ck_assert(same_bytes(name, edited(name, "whole", "broken")));
    ck_assert_int_eq(count_files("broken/*.partial"), 0);
}

REPEATED_TEST(a_signal_saves_first, 3) {
    write_model(tiny_classifier);
    Process process = start_endless();
    usleep(_i * 3000);
    kill(process.id, (int[]){SIGINT, SIGTERM, SIGUSR1}[_i]);
    const char *message =
        strstr(outcome_of_failure(dettrain_finish(process), 75), "stopped by SIG");
    ck_assert_ptr_nonnull(message);
    long step = strtol(strstr(message, "step ") + strlen("step "), NULL, 10);
    ck_assert(file_exists(pool_format(test_pool(), "broken/step-%06ld.safetensors", step)));
    assert_contains(contents_of("broken/run.json", NULL), "\"status\": \"stopped\"");
    assert_endless_runs_agree();
}

static void freeze_during_a_save(Process process) {
    for (;;) {
        kill(process.id, SIGSTOP);
        int status = 0;
        ck_assert(waitpid(process.id, &status, WUNTRACED) > 0 && WIFSTOPPED(status));
        if (count_files("broken/*.safetensors.partial"))
            return;
        kill(process.id, SIGCONT);
        usleep(100);
    }
}

REPEATED_TEST(kill_9_at_any_moment, 2) {
    TestRandom random = {_i};
    write_model(_i ? tiny_unet : tiny_classifier);
    for (int round = 0; round < 12; round++) {
        Process process = start_endless();
        usleep(draw_int(&random, 0, 30000));
        if (round % 2)
            freeze_during_a_save(process);
        kill(process.id, SIGKILL);
        outcome_of_failure(dettrain_finish(process), 128 + SIGKILL);
    }
    assert_endless_runs_agree();
}

TEST(two_processes_cannot_write_one_folder) {
    write_model(tiny_classifier);
    Process process = start_endless();
    Outcome second = dettrain("m.cfg train.steps=1e8 --out broken --resume");
    kill(process.id, SIGTERM);
    outcome_of_failure(dettrain_finish(process), 75);
    assert_contains(outcome_of_failure(second, 2), "is being written by another dettrain");
}

TEST(what_a_power_cut_leaves_is_repaired) {
    write_model(tiny_unet);
    succeeds("m.cfg --out whole");
    succeeds("m.cfg train.save_every=4 train.keep=0 --out broken --stop-at 11");
    flip_bit("broken/step-000011.safetensors", -1);
    size_t size = 0;
    const char *trace = contents_of("broken/trace.txt", &size);
    test_file("broken/trace.txt", trace, size - 5);
    const char *rows = contents_of("broken/metrics.csv", &size);
    test_file("broken/metrics.csv", rows, size + 1);
    assert_contains(exits(0, "m.cfg --out broken --resume"), "passing over broken/step-000011");
    assert_same_run("whole", "broken");
    assert_same_logs();
}

TEST(a_run_that_died_after_its_last_checkpoint_is_completed) {
    write_model(tiny_unet);
    succeeds("m.cfg --out whole");
    succeeds("m.cfg --out broken --stop-at 11");
    static const char *const names[] = {"trace.txt", "steps.csv", "final.safetensors"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        size_t size = 0;
        const char *bytes = contents_of(pool_format(test_pool(), "whole/%s", names[i]), &size);
        test_file(pool_format(test_pool(), "broken/%s", names[i]), bytes, size);
    }
    succeeds("m.cfg --out broken --resume");
    assert_same_logs();
}

TEST(a_finished_run_is_left_alone) {
    write_model(tiny_classifier);
    const char *first = succeeds("m.cfg --resume");
    const char *record = contents_of("runs/m-1/run.json", NULL);
    assert_contains(first, succeeds("m.cfg --resume"));
    ck_assert_str_eq(contents_of("runs/m-1/run.json", NULL), record);
    ck_assert_int_eq(count_files("runs/*/events.*"), 1);
}

TEST(a_changed_run_is_refused_and_left_alone) {
    const char *model = write_segmentation_data("d", 4, 10, 10);
    write_model(model);
    succeeds("m.cfg --out a --stop-at 5");
    const char *trace = contents_of("a/trace.txt", NULL);
    assert_contains(exits(2, "m.cfg --out a --resume train.lr=0.5"),
                    "train.lr: 0.01 then, but 0.5 now");
    assert_contains(exits(2, "m.cfg --out a --resume train.seed=2"), "train.seed: 1 then");
    assert_contains(exits(2, "m.cfg --out a --resume train.best=val_dice"), "train.best");
    unsigned char *pixels = read_grey_png("d/images/3.png", 10, 10);
    pixels[17] ^= 1;
    write_grey_png("d/images/3.png", 10, 10, pixels);
    assert_contains(exits(2, "m.cfg --out a --resume"), "d/images/3.png");
    write_model(edited(model, "width=6", "width=5"));
    assert_contains(exits(2, "m.cfg --out a --resume"), "layer bottom.conv:");
    ck_assert_str_eq(contents_of("a/trace.txt", NULL), trace);

    test_text_file("other/trace.txt", "someone else's\n");
    exits(2, "m.cfg --out other --resume");
    ck_assert_str_eq(contents_of("other/trace.txt", NULL), "someone else's\n");
}

TEST(only_the_newest_step_checkpoints_are_kept) {
    write_model(tiny_classifier);
    succeeds("m.cfg train.save_every=1 --out a");
    succeeds("m.cfg train.save_every=1 train.keep=2 --out b");
    succeeds("m.cfg train.save_every=1 train.keep=0 --out c");
    ck_assert_int_eq(count_files("a/step-*"), 10);
    ck_assert_int_eq(count_files("b/*.safetensors"), 4);
    ck_assert_int_eq(count_files("b/step-00001[12].*"), 2);
    ck_assert_int_eq(count_files("c/step-*"), 12);
    assert_same_run("a", "b");
}

REPEATED_TEST(best_is_the_first_best_row, 2) {
    test_text_file("m.cfg", edited(tiny_classifier, "accuracy auc", "accuracy"));
    succeeds("m.cfg train.lr=0.4 train.eval_every=1 train.save_every=1 train.keep=0 train.best=%s "
             "--out a",
             _i ? "val_accuracy" : "val_loss");
    char *rest = contents_of("a/metrics.csv", NULL);
    ck_assert_str_eq(strsep(&rest, "\n"), "step,train_loss,train_accuracy,val_loss,val_accuracy");
    int best_step = 0;
    double best = 0;
    for (int step = 1; step <= 12; step++) {
        double cells[5];
        for (int i = 0; i < COUNT_OF(cells); i++)
            cells[i] = strtod(strsep(&rest, ",\n"), NULL);
        double merit = _i ? cells[4] : -cells[3];
        if (step == 1 || merit > best) {
            best = merit;
            best_step = step;
        }
    }
    ck_assert(same_bytes("a/best.safetensors",
                         pool_format(test_pool(), "a/step-%06d.safetensors", best_step)));
    assert_contains(exits(2, "m.cfg train.best=val_dice"), "measures only train_loss");
}

TEST(best_alone_is_enough_to_resume_from) {
    write_model(tiny_unet);
    succeeds("m.cfg --out whole");
    succeeds("m.cfg --out broken --stop-at 4");
    ck_assert(unlink(test_path("broken/step-000004.safetensors")) == 0);
    assert_contains(exits(0, "m.cfg --out broken --resume"), "at step 3, from broken/best");
    assert_same_run("whole", "broken");
    assert_same_logs();
}

// The validation images need padding, so this also compares that between the back ends.
TEST(a_run_moves_between_the_cpu_and_the_cuda_sources) {
    write_model(edited(edited(tiny_unet, "size = 16", "size = 9x11\ncrop = 8"), "= 12", "= 5"));
    succeeds("m.cfg --out whole");
    succeeds("m.cfg --out broken --stop-at 1");
    program_name = "dettrain-standin";
    succeeds("m.cfg --out broken --resume --device cuda --stop-at 4");
    program_name = "dettrain";
    succeeds("m.cfg --out broken --resume");
    assert_same_run("whole", "broken");
    assert_same_logs();
}
