// Spellings of one run give one checkpoint, which replays by itself.
#include "tests/tools/command.h"

static const char images[] = "[data]\ngenerate = shapes\nsize = 9\nclasses = 2\nsamples = 8\n"
                             "val_samples = 4\n"
                             "[train]\nbatch = 4\nsteps = 8\nmetrics = auc dice\n"
                             "[block unit]\nconv = conv filters=2 size=3\nbn = batchnorm\n"
                             "[model]\na = unit\nb = unit\n@layer\nflatten\nhead = dense units=2\n"
                             "softmax_xent head label @loss\n";

static const char table[] = "[data]\ntrain = t.csv\nlabel = y\n[train]\nbatch = 4\nsteps = 2\n"
                            "[model]\nhead = dense units=2\nsoftmax_xent head label\n";

typedef enum { IMAGES, TABLE, LAYER, LOSS } Where; // the first two take overrides

typedef struct {
    Where where;
    const char *spellings; // separated by |
    const char *stored;    // a part of the stored settings
} Case;

#define STEPPED "train.schedule=step "
#define FROM_BASE "train.init=base/final.safetensors "

static const Case cases[] = {
    {IMAGES,
     "|train.seed=1 train.lr=1e-3 train.bits=14 train.optimizer=Adam train.beta1=.9 data.flip=no"
     "|train.steps= train.epochs=4|train.eval_every=3 train.save_every=2 train.best=val_auc"
     "|train.metrics=dice,auc,dice|train.positive=1|train.lr_scale=a:1|train.init_skip=head"
     "|train.warmup=1|train.schedule=poly train.power=0|" STEPPED "train.gamma=1"
     "|" STEPPED "train.milestones=8 train.gamma=0.5|data.size=9x9|data.zoom=0|data.zoom=1,1"
     "|data.normalize=0,1|data.normalize=none|data.split=tail|data.split_seed=3",
     "val_samples = 4\n[train]\nbatch = 4\nmetrics = auc dice\nsteps = 8\n"},
    {IMAGES, "train.positive=0", "positive = 0\n"},
    {IMAGES,
     STEPPED "|" STEPPED "train.milestones=4,6|" STEPPED "train.milestones=4,6,9 train.warmup=1",
     "dice\nschedule = step\n"},
    {IMAGES, STEPPED "train.milestones=4|" STEPPED "train.milestones=4,8", "milestones = 4\n"},
    {IMAGES, "train.schedule=cosine train.warmup=1", "warmup = 1\n"},
    {IMAGES,
     "train.freeze=a,b|train.freeze=b.,a,b|train.freeze=?|train.freeze=*conv,*bn.weight,*bn.bias"
     "|train.freeze=a,b train.lr_scale=a:3",
     "freeze = a b\n"},
    {IMAGES, "train.freeze=*.bn|train.freeze=b.bn,a.bn.*", "freeze = a.bn b.bn\n"},
    {IMAGES,
     "train.lr_scale=a:0.5,head.bias:2|train.lr_scale=head:2,head.weight:1,a:5,a=.50"
     "|train.lr_scale=*:1,a.*:0.5,head.b*:2",
     "lr_scale = a:0.5 head.bias:2\n"},
    {IMAGES, FROM_BASE "train.init_skip=b,head|" FROM_BASE "train.init_skip=head.*,b.bn,b.conv,b",
     "init_skip = b head\n"},
    {IMAGES, "data.zoom=0.25|data.zoom=.75,1.25", "zoom = 0.75 1.25\n"},
    {IMAGES, "data.channels=2 data.normalize=1,2|data.channels=2 data.normalize=1,1,2,2",
     "normalize = 1 2\n"},
    {IMAGES, "data.channels=3 data.normalize=1,2|data.channels=3 data.normalize=1,1,1,2,2,2",
     "normalize = 1 1 1 2 2 2\n"},
    {IMAGES,
     "data.channels=3 data.normalize=imagenet"
     "|data.channels=3 data.normalize=.485,.456,.406,.229,.224,.225",
     "normalize = 0.485 0.456 0.406 0.229 0.224 0.225\n"},
    {TABLE, "data.categorical=a,b|data.categorical=b,a", "categorical = a b\n"},
    {TABLE, "data.columns=b,a", "columns = b a\n"},
    {TABLE, "data.val_split=.5 data.split=tail|data.val_split=.5 data.split=tail data.split_seed=4",
     "split = tail\nval_split"},
    {LAYER, "conv filters=2 size=3|conv filters=2 size=3x3 pad=1|conv filters=2 size=3 pad=same",
     "filters=2 size=3\nflatten"},
    {LAYER, "conv filters=2 size=2 dilation=2 pad=same|conv filters=2 size=2 dilation=2 pad=1",
     "pad=1 size=2"},
    {LAYER, "conv filters=2 size=1 stride=2|conv filters=2 size=1 stride=2 dilation=3 pad=same",
     "b.bn filters=2 size=1 stride=2"},
    {LAYER, "conv filters=2 size=1x3 dilation=2|conv filters=2 size=1x3 dilation=1x2 pad=same",
     "dilation=1x2 filters=2 size=1x3"},
    // These pad other sizes of input differently from any number.
    {LAYER, "conv filters=2 size=3 stride=2 pad=SAME", "pad=same"},
    {LAYER, "conv filters=2 size=2 pad=same", "pad=same"},
    {LAYER, "avgpool size=3|avgpool size=3 stride=3 pad=0 count_pad=no", "b.bn size=3\n"},
    {LAYER, "avgpool size=3 pad=1 count_pad=no", "count_pad=no"},
    {LOSS, "|class_weights=1,1.0|weight=1 smoothing=0", "head label\n"},
    {LOSS, "class_weights=1,2|class_weights=1.0,2e0", "class_weights=1,2\n"},
};

static void train_spelling(Where where, const char *spelling, const char *out) {
    const char *text = edited(edited(images, "@layer", where == LAYER ? spelling : ""), "@loss",
                              where == LOSS ? spelling : "");
    test_text_file("m.cfg", where == TABLE ? table : text);
    succeeds("m.cfg %s --out %s", where <= TABLE ? spelling : "", out);
}

// Copies a run's checkpoint away from the rest of its folder.
static void isolate(const char *run) {
    size_t size = 0;
    const char *bytes = contents_of(pool_format(test_pool(), "%s/final.safetensors", run), &size);
    test_file("alone.safetensors", bytes, size);
}

REPEATED_TEST(equal_spellings_give_the_same_bytes, COUNT_OF(cases)) {
    const Case *test = &cases[_i];
    bool starts_from_base = strstr(test->spellings, FROM_BASE);
    test_text_file("t.csv", "a,b,y\n1,2,0\n3,4,1\n1,4,0\n3,2,1\n");
    if (starts_from_base)
        train_spelling(IMAGES, "train.seed=9", "base");
    char *rest = pool_format(test_pool(), "%s", test->spellings);
    train_spelling(test->where, strsep(&rest, "|"), "first");
    isolate("first");
    json_t *shown = parsed_json(succeeds("inspect alone.safetensors --json"));
    const char *stored =
        json_string_value(json_object_get(json_object_get(shown, "metadata"), "settings"));
    assert_contains(stored, test->stored);
    succeeds("verify alone.safetensors %s", test->where == TABLE ? "data.train=t.csv"
                                            : starts_from_base   ? FROM_BASE
                                                                 : "");
    for (int i = 0; rest; i++) {
        const char *spelling = strsep(&rest, "|");
        const char *out = pool_format(test_pool(), "%d", i);
        train_spelling(test->where, spelling, out);
        ck_assert_msg(
            same_bytes("alone.safetensors", pool_format(test_pool(), "%s/final.safetensors", out)),
            "'%s' gives other bytes", spelling);
    }
}

TEST(a_replay_needs_no_excuse_for_the_spare_tensors_of_its_init) {
    test_text_file("wide.cfg", tiny_unet);
    test_text_file("m.cfg", edited(tiny_unet, "bn = batchnorm\n", ""));
    succeeds("wide.cfg train.steps=0 --out base");
    succeeds("m.cfg " FROM_BASE "train.init_skip=*.bn --out a");
    isolate("a");
    ck_assert(!strstr(succeeds("inspect alone.safetensors"), "init_skip"));
    succeeds("verify alone.safetensors " FROM_BASE);
}

TEST(a_list_of_names_too_long_to_read_back_is_stored_as_typed) {
    const char *layers = "";
    for (int i = 0; i < 120; i++)
        layers = pool_format(test_pool(), "%sn%0150d = dense units=2\n", layers, i);
    test_text_file("t.csv", "a,y\n1,0\n3,1\n");
    test_text_file("m.cfg", edited(table, "head =", pool_format(test_pool(), "%shead =", layers)));
    succeeds("m.cfg train.freeze=n* --out a");
    assert_contains(succeeds("inspect a"), "freeze = n*\n");
    succeeds("verify a");
}
