#include "graph/graph.h"
#include "graph/train_options.h"
#include "runtime/text.h"
#include "tests/support/test.h"

// The [train] and [model] sections in canonical form, or else the error.
static const char *canonical(const char *text) {
    Pool *pool = test_pool();
    Error *error = POOL_NEW(pool, Error, 1);
    OpContext context = {
        .pool = pool, .batch = 2, .bits = 14, .classes = 2, .training = true, .error = error};
    ModelFile file;
    TrainOptions options;
    Graph *graph = NULL;
    if (!model_file_parse(pool, "m.cfg", text, &file, error) ||
        !read_train_options(&file.train, &options, error) ||
        !(graph = graph_build(&file, (Shape){2, 8, 8, 1}, (Shape){2, 8, 8, 1}, &context)))
        return error->message;
    return pool_format(pool, "[train]\n%s%s",
                       settings_text(pool, file.train.canonical, file.train.canonical_count),
                       graph_canonical_text(pool, graph));
}

static const char clean[] = "[train]\nlr = 0.004\nsteps = 1000\n"
                            "[model]\n"
                            "a.conv = conv input bias=no filters=4 size=3\n"
                            "a.relu_1 = relu a.conv\n"
                            "concat_1 = concat input a.relu_1\n"
                            "out = conv concat_1 filters=2 size=1\n"
                            "softmax_xent_1 = softmax_xent out label\n";

TEST(the_canonical_text_reads_back_as_itself) { ck_assert_str_eq(canonical(clean), clean); }

// Each line's alternative spellings are separated by |. A ~ is optional space.
static const char *const typed_lines[] = {
    "[train]|[~Train~]",
    "steps~=~1000|steps~=~1e3|steps = +1000|steps = \"1000\"",
    "lr~=~0.004|lr~=~4e-3|lr = .0040|lr = 4E-03",
    "|seed~=~1|bits = 14|eval_every = 7|schedule = Constant",
    "[block unit width k=3]|[~block unit width,~k~=~3~]",
    "conv~=~conv filters~=~$width size=$k bias=no|conv = conv bias=False, size=$kx$k filters=4",
    "relu|relu conv",
    "[model]|[MODEL]",
    "a~=~unit width=4|a = unit input k=3 width=4",
    "concat input a|concat input,~a|concat input a.relu_1",
    "out = conv filters=2 size=1|out = conv filters=2 size=1x1 bias=true stride=1 pad=0",
    "softmax_xent out label|softmax_xent out label weight=1.0",
};

static const char *pick(TestRandom *random, const char *choices) {
    const char *options[16];
    int count = 0;
    for (char *rest = pool_format(test_pool(), "%s", choices); rest;)
        options[count++] = strsep(&rest, "|");
    return options[draw_int(random, 0, count - 1)];
}

REPEATED_TEST(any_way_of_typing_gives_one_form, 40) {
    TestRandom random = {_i};
    Pool *pool = test_pool();
    const char *newline = pick(&random, "\n|\r\n|\r");
    const char *text = pick(&random, "|\xEF\xBB\xBF");
    for (int i = 0; i < COUNT_OF(typed_lines); i++) {
        const char *gap = pick(&random, "|||# é = [x]|  ; note|\t");
        text = pool_format(pool, "%s%s%s", text, gap, newline);
        for (const char *at = pool_format(pool, "~%s~", pick(&random, typed_lines[i])); *at; at++)
            text = *at == '~'   ? pool_format(pool, "%s%s", text, pick(&random, "| |\t|   "))
                   : *at == ' ' ? pool_format(pool, "%s%s", text, pick(&random, " |\t|\xC2\xA0"))
                                : pool_format(pool, "%s%c", text, *at);
        text = pool_format(pool, "%s%s%s", text, pick(&random, "|| # why|\t#x=1"),
                           i + 1 < COUNT_OF(typed_lines) ? newline : "");
    }
    ck_assert_str_eq(canonical(text), clean);
}

static const char *const refusals[][2] = {
    {"", "no [model] section"},
    {"[model\n", "m.cfg:3: a section heading must end with ']'"},
    {"steps = 2\n", "m.cfg:3: 'steps' is set twice in [train], first on line 2"},
    {"lr: 0.1\n", "m.cfg:3: expected 'key = value'"},
    {"lr =\n", "m.cfg:3: 'lr' has no value"},
    {"[train]\n", "already stands on line 1"},
    {"[model]\nconv filters= size=3\n", "m.cfg:4: 'filters' has no value"},
    {"[model]\nconv size=3 x 3\n", "a value has no spaces"},
    {"[model]\nconv size=3 size=3\n", "set twice"},
    {"[model]\né = relu\n", "is not a name"},
    {"[model]\nlabel = relu\n", "reserved"},
    {"[model]\noptimizer.x = relu\n", "reserved"},
    {"[model]\na = relu\na = relu\n", "m.cfg:5: the name 'a' is already taken, on line 4"},
    {"[model]\na = relu a\n", "no earlier layer is named 'a'"},
    {"[model]\nconcat\n", "at least 2 inputs"},
    {"[model]\nrelu\n", "last line must be its loss"},
    {"[model]\na = relu\nsoftmax_xent input label\n", "nothing uses the result of 'a'"},
    {"[model]\nsoftmax_xent input label\nrelu\n", "a loss can only be added"},
    {"[model]\nconv filters=$n\n", "'$n' is not a parameter"},
    {"[block b n]\nrelu\n[model]\nb\n", "needs a value for 'n'"},
    {"[block b]\n[model]\nb\n", "has no layers"},
    {"[block b]\nrelu\n[block b]\n", "already defined on line 3"},
    {"[block b]\nb\n[model]\nb\n", "m.cfg:4: block 'b' uses itself"},
    {"[block a]\nb\n[block b]\na\n[model]\na\n", "uses itself"},
    {"[model]\na = conv filters=16777216 size=1\nsoftmax_xent a label\n", "limit"},
};

REPEATED_TEST(a_malformed_file_is_refused, COUNT_OF(refusals)) {
    const char *text = pool_format(test_pool(), "[train]\nsteps = 1\n%s", refusals[_i][0]);
    assert_contains(canonical(text), refusals[_i][1]);
}

// Blocks b1 to b`depth`, each of which has `body` with every @ naming the block before it.
static const char *tower(int depth, const char *body, const char *argument) {
    Pool *pool = test_pool();
    const char *text = "[train]\nsteps = 1\n[block b0 n]\nrelu\n";
    for (int i = 1; i <= depth; i++) {
        text = pool_format(pool, "%s[block b%d n]\n", text, i);
        for (const char *at = body; *at; at++)
            text = *at == '@' ? pool_format(pool, "%sb%d", text, i - 1)
                              : pool_format(pool, "%s%c", text, *at);
    }
    return pool_format(pool, "%s[model]\nb%d n=%s\n", text, depth, argument);
}

TEST(growth_is_limited) {
    assert_contains(canonical(tower(40, "a = @ n=1\n", "1")), "nested more than 32 deep");
    assert_contains(canonical(tower(9, "@ n=1\n@ n=1\n@ n=1\n@ n=1\n", "1")),
                    "more than 100000 layers");
    assert_contains(canonical(tower(30, "a = @ n=$n$n\n", "1")), "grows past");
    const char *wide = pool_format(test_pool(), "%016000d", 1);
    assert_contains(canonical(tower(30, "a = @ n=$n\nb = @ n=$n\n", wide)), "blocks expand to");
    assert_contains(canonical(pool_format(test_pool(), "#%020000d", 1)), "line is longer");
}

TEST(utf16_is_named) {
    ModelFile file;
    Error error = {0};
    ck_assert(
        !model_file_read(test_pool(), test_file("m.cfg", "\xFF\xFE[\0d\0", 6), &file, &error));
    assert_contains(error.message, "UTF-16");
}

REPEATED_TEST(any_value_survives_being_written, 20) {
    TestRandom random = {_i};
    Pool *pool = test_pool();
    for (int round = 0; round < 50; round++) {
        const char *value = "";
        for (int length = draw_int(&random, 1, 6); length > 0; length--)
            value = pool_format(pool, "%s%s", value, pick(&random, "a|é| |#|=|;|\"|'|[|\\"));
        ModelFile file;
        Error error = {0};
        ck_assert(model_file_parse(pool, "m.cfg", "[model]\nrelu\n", &file, &error));
        if (!model_file_override(&file, pool_format(pool, "data.key=%s", value), &error)) {
            ck_assert(strchr(value, '"') && strchr(value, '\''));
            continue;
        }
        const char *text = model_file_rerun_text(pool, &file);
        ck_assert_msg(model_file_parse(pool, "m.cfg", text, &file, &error), "%s", error.message);
        ck_assert_str_eq(settings_find(&file.data, "key")->value, value);
    }
}
