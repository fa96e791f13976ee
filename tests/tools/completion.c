// The man page is made from the help, and completion from the options that commands accept.
#include "runtime/text.h"
#include "tests/tools/command.h"

static const char *const completions[][2] = {
    {"ver", "verify\n"},
    {"help s", "summary\nselftest\n"},
    {"m.cfg --st", "--stop-at\n"},
    {"verify a --fr", "--from\n"},
    {"eval a --fr", ""},
    {"m.cfg --device c", "cpu\ncuda\n"},
    {"selftest --isa p", "portable\n"},
    {"m.cfg --out train.l", ""},
    {"m.cfg --resume train.lr", "train.lr=\ntrain.lr_scale=\n"},
    {"eval a data.test_l", "data.test_labels=\n"},
    {"diff a train.l", ""},
};

REPEATED_TEST(the_last_word_is_completed, COUNT_OF(completions)) {
    ck_assert_str_eq(succeeds("--complete %s", completions[_i][0]), completions[_i][1]);
}

static int occurrences(const char *text, const char *part) {
    int count = 0;
    while ((text = strstr(text, part)))
        count++, text++;
    return count;
}

TEST(each_command_s_help_lists_exactly_its_options) {
    int commands = 0;
    for (const char *at = succeeds("--help"); (at = strstr(at, "\n  dettrain ")); commands++) {
        at += strlen("\n  dettrain ");
        at += *at == '[';
        const char *name = pool_format(test_pool(), "%.*s", (int)strcspn(at, "] "), at);
        const char *help = succeeds("%s --help", name);
        int count = 0;
        const char **options =
            split_words(test_pool(), succeeds("--complete %s -", name), "\n", &count);
        for (int i = 0; i < count; i++)
            if (strcmp(options[i], "--help") != 0)
                assert_contains(help, pool_format(test_pool(), "\n  %s ", options[i]));
        ck_assert_int_eq(occurrences(help, "\n  --"), count - 1);
    }
    ck_assert_int_gt(commands, 10);
}
