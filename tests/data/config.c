#include "tests/data/fixtures.h"

static const char *canonical(const char *text) {
    Settings *settings = data_settings(text);
    Error error = {0};
    dataset_close(dataset_open(settings, (DatasetOptions){.quiet = true}, &error));
    ck_assert_msg(!error.kind, "%s", error.message);
    const char *form = "";
    for (int i = 0; i < settings->canonical_count; i++)
        form = pool_format(test_pool(), "%s%s%s=%s", form, i ? " " : "", settings->canonical[i].key,
                           settings->canonical[i].value);
    return form;
}

TEST(settings_have_one_canonical_form) {
    const char *form =
        "crop=8 flip=hv generate=cells ignore=255 normalize=0.5 0.25 samples=2 zoom=0.9 1.1";
    ck_assert_str_eq(canonical(form), form);
    ck_assert_str_eq(
        canonical("generate=Cells size=128x128 channels=1 samples=2 crop=8x8 flip=HV ignore=255.0 "
                  "normalize=.50, 2.5e-1 zoom=0.90,1.1 shuffle=true rot90=no"),
        form);
}

TEST(paths_stay_out_of_the_canonical_form) {
    test_text_file("t.csv", "a,b c,y\n1,2,0\n3,4,1\n");
    ck_assert_str_eq(canonical("train=t.csv val=t.csv label=y columns=a,  \"b c\" missing=zero"),
                     "columns=a \"b c\" label=y missing=0");
}

static const char *const REFUSED[][2] = {
    {"generate=cells corp=8", "model.cfg:3: [data] has no key 'corp'; did you mean 'crop'?"},
    {"generate=cell", "did you mean 'cells'?"},
    {"size=8", "needs 'train'"},
    {"generate=cells train=x", "'train' is set as well"},
    {"train=t.csv label=y val=t.csv val_split=0.5", "'val' is set as well"},
    {"train=t.cvs", "t.cvs: No such file or directory; did you mean 't.csv'?"},
    {"train=t.cvs", "model.cfg:2: "},
    {"train=t.csv val_labels=x", "needs 'val' as well"},
    {"train=t.csv label=y flip=h", "model.cfg:4: flip=h: that needs an image or a signal"},
    {"train=t.csv label=y val_split=0.1", "leaves none for validation"},
    {"train=t.csv label=y val_split=1", "leaves none for training"},
    {"train=t.csv label=y shape=3x1", "that is 3 values"},
    {"generate=signals samples=2 rotate=5", "that needs an image,"},
    {"generate=shapes samples=2 crop=29", "larger than"},
    {"generate=shapes samples=2 size=8x9 rot90=yes", "needs square samples"},
    {"generate=shapes samples=2 normalize=imagenet", "for 3 channels, but the inputs have 1"},
    {"generate=shapes samples=2 normalize=0.5 0", "a deviation above 0"},
    {"generate=shapes samples=2 zoom=20", "such as 0.2"},
    {"generate=shapes samples=2 columns=1", "only to tables"},
    {"generate=cells size=100000", "at most 268435456 values"},
};

REPEATED_TEST(bad_settings_are_refused, COUNT_OF(REFUSED)) {
    test_text_file("t.csv", "a,b,y\n1,2,0\n3,4,1\n");
    const char *message = refusal("%s", REFUSED[_i][0]);
    assert_contains(message, REFUSED[_i][1]);
}
