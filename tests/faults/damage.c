// tests/graph/checkpoint.c flips every bit and tries every length. This shows that commands check.
#include "tests/data/fixtures.h"
#include "tests/tools/command.h"

static void train(void) {
    test_text_file("m.cfg", tiny_classifier);
    succeeds("m.cfg train.steps=1 --out run");
}

REPEATED_TEST(every_command_notices_a_damaged_checkpoint, 6) {
    static const char *const commands[] = {"inspect run",
                                           "eval run",
                                           "verify run",
                                           "summary run",
                                           "predict run a.png --out p.csv",
                                           "plan m.cfg train.init=run/final.safetensors",
                                           "m.cfg train.steps=1 --out run --resume"};
    static const char *const places[] = {"checksum", "dettrain_format", "arithmetic", "train_data"};
    train();
    write_png("a.png", random_picture(&(TestRandom){1}, 12, 12, 1, 8), false);
    size_t size = 0;
    const char *bytes = contents_of("run/final.safetensors", &size);
    if (_i < COUNT_OF(places))
        flip_bit("run/final.safetensors", strstr(bytes + 8, places[_i]) - bytes);
    else if (_i == COUNT_OF(places))
        flip_bit("run/final.safetensors", -4);
    else
        test_file("run/final.safetensors", bytes, size - 1);
    for (int i = 0; i < COUNT_OF(commands); i++) {
        Outcome outcome = dettrain("%s", commands[i]);
        ck_assert_msg(outcome.status == 1 || outcome.status == 2, "%s: status %d", commands[i],
                      outcome.status);
    }
    ck_assert(!file_exists("p.csv"));
}

TEST(a_limit_on_file_sizes_is_a_full_disk) {
    test_text_file("m.cfg", tiny_classifier);
    test_text_file("run.sh", "ulimit -f 8\nexec \"$@\"\n");
    Outcome outcome = dettrain_finish(
        program_start(pool_format(test_pool(), "sh run.sh %s m.cfg --out run", program_word())));
    assert_contains(outcome_of_failure(outcome, 1),
                    "cannot write run/final.safetensors: File too large");
    ck_assert(!file_exists("run/final.safetensors") &&
              !file_exists("run/final.safetensors.partial"));
}

// The run's files would otherwise get those descriptors, and the progress with them.
TEST(closed_standard_streams_leave_the_logs_alone) {
    train();
    test_text_file("run.sh", "exec \"$@\" <&- >&- 2>&-\n");
    Outcome outcome = dettrain_finish(program_start(
        pool_format(test_pool(), "sh run.sh %s m.cfg train.steps=1 --out closed", program_word())));
    outcome_of_failure(outcome, 1);
    assert_same_run("run", "closed");
}
