// Files from someone else: opening them runs nothing, and writes only where the user said.
#include "tests/data/fixtures.h"
#include "tests/faults/forgery.h"
#include "tests/faults/inject.h"
#include "tests/faults/tree.h"

#include <sys/stat.h>
#include <unistd.h>

// Text that a shell, a terminal, a browser, a spreadsheet or a path would act on.
#define HOSTILE                                                                                    \
    "=$(touch ran)`touch ran`<script>\033]0;title\a\xC2\x9B"                                       \
    "2J"
#define HOSTILE_JSON "../$(touch ran)\\u001b]0;title\\u0007\\u009b2J\\r"

static void assert_harmless(const char *text) {
    ck_assert_msg(!strpbrk(text, "\033\a\r") && !strstr(text, "\xC2\x9B"),
                  "a control character in %.999s", text);
}

// Runs it in "work". Nothing there may change but what starts with `out`, and no program may start.
static Outcome run_confined(const char *words, const char *out) {
    Pool *pool = test_pool();
    Tree before = tree_read(pool);
    Injection none = {can_inject(FAULT_SYSTEM_CALL) ? FAULT_SYSTEM_CALL : FAULT_NONE, .index = -1};
    Injected run = run_with_fault(pool, words, none);
    ck_assert_msg(run.outcome.status <= 2, "%s: status %d", words, run.outcome.status);
    ck_assert_msg(!run.reached_out, "%s started a program or opened a socket", words);
    assert_harmless(run.outcome.out);
    assert_harmless(run.outcome.err);
    Tree trees[] = {before, tree_read(pool)};
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < trees[side].count; i++) {
            const TreeEntry *entry = &trees[side].entries[i];
            ck_assert_msg((out && strncmp(entry->path, out, strlen(out)) == 0) ||
                              same_entry(entry, tree_find(trees[!side], entry->path)),
                          "%s changed %s", words, entry->path);
        }
    return run.outcome;
}

#define confined(out, words) outcome_of_success(run_confined(words " --device cpu", out))

static void write_hostile_images(void) {
    TestRandom random = {1};
    write_png("work/d/" HOSTILE "/" HOSTILE ".png", random_picture(&random, 4, 4, 1, 8), false);
    write_png("work/d/b\"c,d/...png", random_picture(&random, 4, 4, 1, 8), false);
    write_png("work/d/b\"c,d/e.png", random_picture(&random, 4, 4, 1, 8), false);
    test_text_file("work/d/" HOSTILE ".txt", "");
    test_text_file("work/m.cfg",
                   "[data]\ntrain = d\nval = d\n[train]\nsteps = 1\nmetrics = accuracy\n[model]\n"
                   "..a = flatten\n-.. = dense units=2\nsoftmax_xent -.. label\n");
}

TEST(names_of_classes_and_files_stay_text) {
    write_hostile_images();
    assert_contains(run_confined("m.cfg --out run --device cpu", "run").err,
                    "\\u001b]0;title\\u0007\\u009b2J");
    const char *page = contents_of("work/run/report.html", NULL);
    assert_contains(page, "&#60;script&#62;");
    ck_assert(!strstr(page, "<script"));
    confined("p.csv", "predict run d --out p.csv");
    const char *table = contents_of("work/p.csv", NULL);
    ck_assert(!strstr(table, ",=") && !strstr(table, "\"=") && !strstr(table, "\n="));
    assert_contains(table, ",\"score_b\"\"c,d\"");
    confined(NULL, "eval run");
    confined(NULL, "verify run");
    confined(NULL, "inspect run");
    assert_contains(confined(NULL, "plan m.cfg --dot"), "\"..a\" -> \"-..\"");
    // The spelling of control characters keeps JSON valid, and its meaning.
    json_t *metadata =
        json_object_get(parsed_json(confined(NULL, "inspect run --json")), "metadata");
    assert_contains(json_string_value(json_object_get(metadata, "fitted")), "\xC2\x9B");
}

static const char *const bad_layers[] = {"../x = relu",    "a\"b = relu", "<b> = relu",
                                         "\033[2J = relu", "\033[2J",     "relu \033[2J=1",
                                         "[block a/b]",    "[\033[2J]"};

REPEATED_TEST(names_of_layers_hold_no_syntax, COUNT_OF(bad_layers)) {
    test_text_file("work/m.cfg", edited(tiny_classifier, "relu", bad_layers[_i]));
    outcome_of_failure(run_confined("plan m.cfg --dot --device cpu", NULL), 2);
}

TEST(masks_stay_in_their_folder) {
    TestRandom random = {1};
    test_text_file("work/m.cfg", tiny_unet);
    confined("run", "m.cfg train.steps=1 --out run");
    write_png("work/up.png", random_picture(&random, 16, 16, 1, 8), false);
    test_text_file("work/lists/list.txt", "../up.png\n");
    write_npy("x.npy", "|u1", "1,16,16", pool_allocate(test_pool(), 16, 16), 256);
    write_npz((const char *[]){"../../...npy", "x.npy"}, 2);
    confined("out", "predict run lists/list.txt ../a.npz --out out");
    ck_assert(file_exists("work/out/up.png") && file_exists("work/out/.-1.png"));

    // Nor is a link in that folder followed, under the final name or the temporary one.
    ck_assert_int_eq(remove(test_path("work/out/up.png")), 0);
    ck_assert_int_eq(symlink("../m.cfg", test_path("work/out/up.png.partial")), 0);
    confined("out", "predict run up.png --out out");
    ck_assert_int_eq(remove(test_path("work/out/up.png")), 0);
    ck_assert_int_eq(symlink("../new", test_path("work/out/up.png")), 0);
    outcome_of_failure(run_confined("predict run up.png --out out --device cpu", NULL), 2);
}

static const char *const forgeries[][2] = {
    {"\"hidden.bias\"", "\"" HOSTILE_JSON "\""},
    {"\"dtype\":\"F32", "\"dtype\":\"F32" HOSTILE_JSON},
    {"\"step\":\"1", "\"step\":\"1" HOSTILE_JSON},
    {"\"train_data\":\"", "\"train_data\":\"" HOSTILE_JSON},
    {"\\\"classes\\\":[\\\"0", "\\\"classes\\\":[\\\"../\\\\u001b[2J"},
    {"[data]\\n", "[data]\\ntest = " HOSTILE_JSON "\\n"},
    {"[train]\\n", "[train]\\ninit = ours.txt\\nbest = " HOSTILE_JSON "\\n"},
    {"[train]\\n", "[train]\\nout = ours.txt\\n"},
};

REPEATED_TEST(a_forged_checkpoint_is_only_read, COUNT_OF(forgeries)) {
    static const char *const commands[] = {"inspect x",
                                           "inspect x --json",
                                           "eval x",
                                           "verify x",
                                           "diff x run/final.safetensors",
                                           "plan m.cfg train.init=x",
                                           "predict x a.png --out out"};
    test_text_file("work/m.cfg", tiny_classifier);
    test_text_file("work/ours.txt", "ours");
    write_png("work/a.png", random_picture(&(TestRandom){1}, 12, 12, 1, 8), false);
    confined("run", "m.cfg train.steps=1 --out run");
    forge_checkpoint("work/run/final.safetensors", "work/x", forgeries[_i][0], forgeries[_i][1]);
    for (int i = 0; i < COUNT_OF(commands); i++)
        run_confined(pool_format(test_pool(), "%s --device cpu", commands[i]), "out");
}

static const char *const run_files[] = {"trace.txt",         "steps.csv",
                                        "metrics.csv",       "run.json",
                                        "model.cfg",         "samples.txt",
                                        "report.html",       "step-000001.safetensors",
                                        "final.safetensors", "final.safetensors.partial",
                                        "run.json.partial"};

// A link must not lead a write out of the folder, and a pipe must not be waited on.
REPEATED_TEST(a_run_folder_may_hold_links_and_pipes, 2 * COUNT_OF(run_files)) {
    static const char *const commands[] = {"eval run", "verify run", "diff run run", "summary run",
                                           "m.cfg train.steps=2 --out run --resume"};
    test_text_file("work/m.cfg", tiny_classifier);
    test_text_file("work/ours.txt", "ours\nours\n");
    confined("run", "m.cfg train.steps=2 --stop-at 1 --out run");
    const char *path = test_path(pool_format(test_pool(), "work/run/%s", run_files[_i / 2]));
    remove(path);
    ck_assert_int_eq(_i % 2 ? mkfifo(path, 0600) : symlink("../ours.txt", path), 0);
    for (int i = 0; i < COUNT_OF(commands); i++)
        run_confined(pool_format(test_pool(), "%s --device cpu", commands[i]),
                     i == COUNT_OF(commands) - 1 ? "run" : NULL);
}

TEST(a_list_may_name_a_pipe) {
    test_text_file("work/m.cfg", tiny_classifier);
    test_text_file("work/list.txt", "a.png 0\nb.tif 1\n");
    ck_assert(mkfifo(test_path("work/a.png"), 0600) == 0 &&
              mkfifo(test_path("work/b.tif"), 0600) == 0);
    assert_contains(run_confined("plan m.cfg data.train=list.txt --device cpu", NULL).err,
                    "not a regular file");
}
