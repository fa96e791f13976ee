// What a run shows: its progress, logs, events and report, and the help and the drawn graph.
#include "runtime/files.h"
#include "tests/tools/command.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

static int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(the_report_has_everything_and_needs_nothing) {
    test_text_file("m.cfg", tiny_unet);
    const char *out = succeeds("m.cfg train.eval_every=4 --out a");
    const char *page = contents_of("a/report.html", NULL);
    assert_contains(page, pool_format(test_pool(), "%.64s", out + strlen(out) - 65));
    assert_contains(page, "enc.conv = conv input bias=no filters=4 size=3");
    assert_contains(page, "dettrain verify");
    ck_assert_int_eq(occurrences(page, "<svg"), 5); // loss, auc, dice, lr and ROC
    ck_assert_int_eq(occurrences(page, "src=\"data:image/png;base64,"), 9);
    ck_assert(occurrences(page, "src=") == 9 && !strstr(page, "href") && !strstr(page, "<script"));

    // The confusion matrix gives the Dice that was printed.
    double cells[4];
    for (int i = 0; i < COUNT_OF(cells); i++) {
        page = strchr(strstr(page, "<td style"), '>') + 1;
        cells[i] = strtod(page, NULL);
    }
    ck_assert(cells[0] + cells[1] + cells[2] + cells[3] == 3 * 16 * 16);
    assert_contains(out, pool_format(test_pool(), "val_dice       %.4f",
                                     2 * cells[3] / (2 * cells[3] + cells[1] + cells[2])));
}

TEST(train_metrics_of_a_small_table_cover_all_of_it) {
    test_text_file("t.csv", "x,y\n-2,a\n-1,b\n0.5,a\n1,b\n2,b\n3,a\n-3,a\n");
    test_text_file("m.cfg", "[data]\ntrain=t.csv\nval=t.csv\nlabel=y\n[train]\nsteps=2\nbatch=3\n"
                            "metrics=auc\n[model]\nout = dense units=2\nsoftmax_xent out label\n");
    succeeds("m.cfg --out a");
    char *row = strchr(contents_of("a/metrics.csv", NULL), '\n') + 1;
    double cells[5];
    for (int i = 0; i < COUNT_OF(cells); i++)
        cells[i] = strtod(strsep(&row, ","), NULL);
    ck_assert(cells[2] > 0 && cells[2] == cells[4]);
    const char *steps = contents_of("a/steps.csv", NULL);
    double first = strtod(strstr(steps, "\n1,") + 3, NULL);
    ck_assert_double_eq_tol(cells[1], (first + strtod(strstr(steps, "\n2,") + 3, NULL)) / 2, 1e-8);
}

TEST(events_are_framed_records) {
    test_text_file("m.cfg", tiny_classifier);
    succeeds("m.cfg --out a");
    glob_t found = {0};
    ck_assert(glob(test_path("a/events.out.tfevents.*"), 0, NULL, &found) == 0);
    MappedFile file;
    ck_assert(map_file(&file, found.gl_pathv[0], &(Error){0}));
    globfree(&found);
    // TensorBoard's own masked_crc32c gives this for a length of 26.
    ck_assert_mem_eq(file.bytes, "\x1a\0\0\0\0\0\0\0\x12\x9b\xd8\x2d", 12);
    int records = 0;
    size_t at = 0;
    for (uint64_t length = 0; at < file.size; at += 16 + length, records++)
        memcpy(&length, file.bytes + at, sizeof length);
    ck_assert_uint_eq(at, file.size);
    ck_assert_int_eq(records, 2 + 12 + 1);
    ck_assert(memmem(file.bytes, file.size, "\x0a\x07val_auc\x15", 10));
    unmap_file(&file);
}

// The first command's standard error goes to a file of this name, which here leads to a terminal.
static const char *on_a_terminal(const char *words) {
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    ck_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    ck_assert(symlink(ptsname(terminal), test_path(".err-0")) == 0);
    Process process = dettrain_start(words);
    char *text = pool_allocate(test_pool(), 1 << 16, 1);
    for (ssize_t size = 0, got = 0; (got = read(terminal, text + size, 256)) > 0;)
        size += got;
    process.err_path = process.out_path;
    outcome_of_success(dettrain_finish(process));
    return text;
}

REPEATED_TEST(a_terminal_gets_a_bar_and_a_log_gets_lines, 2) {
    setenv("TERM", "xterm", 1);
    setenv("NO_COLOR", _i ? "1" : "", 1);
    test_text_file("m.cfg", tiny_classifier);
    const char *shown = on_a_terminal("m.cfg");
    assert_contains(shown, _i ? "\r[=======" : "\r[\033[32m=======");
    ck_assert(!_i || !strstr(shown, "\033[3"));
    const char *logged = exits(0, "m.cfg train.eval_every=6");
    assert_contains(logged, "\nstep 12/12  loss ");
    assert_contains(logged, "\nstep 6  train_loss ");
    ck_assert(!strpbrk(logged, "\r\033"));
    ck_assert_str_eq(exits(0, "m.cfg --quiet"), "");
}

TEST(every_command_has_help_with_an_example) {
    static const char *const names[] = {"train", "plan",   "eval",    "predict", "inspect",
                                        "diff",  "verify", "summary", "bench",   "selftest"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        assert_contains(succeeds("--help"), names[i]);
        assert_contains(succeeds("%s --help", names[i]), "Example");
    }
    ck_assert_str_eq(succeeds("help diff"), succeeds("diff -h"));
    assert_contains(succeeds("--version"), "dettrain ");
}

TEST(plan_draws_every_edge_and_bench_times_every_layer) {
    test_text_file("m.cfg", tiny_unet);
    const char *dot = succeeds("plan m.cfg --dot");
    ck_assert_int_eq(occurrences(dot, " -> "), 13);
    assert_contains(dot, "\"enc.relu_1\" -> \"concat_1\";");
    assert_contains(succeeds("bench m.cfg --seconds 0 --profile"), "\nbottom.conv ");
    ck_assert(!file_exists("runs"));
}
