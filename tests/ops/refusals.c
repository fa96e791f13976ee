// Layers that cannot work are refused, with their line and the cause.
#include "tests/ops/harness/trial.h"

static const struct {
    const char *model, *message;
    LabelKind labels;
} refusals[] = {
#define REFUSE(model_text, ...)                                                                    \
    { .model = (model_text), .message = __VA_ARGS__ }
    REFUSE("a = maxpool size=2\nupsample scale=2\nconcat input upsample_1",
           "trial.cfg:4: concat needs shapes that differ only in channels, but 'input' is 25x25x3 "
           "and 'upsample_1' is 24x24x3"),
    REFUSE("avgpool size=2 pad=2", "pad=2: must be at most half"),
    REFUSE("flatten\nglobalpool", "globalpool needs an image or a signal"),
    REFUSE("upsample", "needs either 'scale' or 'like'"),
    REFUSE("upsample scale=2 like=input", "and not both"),
    REFUSE("upsample scale=1.5", "scale=1.5: expected"),
    REFUSE("first = relu\nupsample like=frist", "no earlier layer is named 'frist'; did you mean"),
    REFUSE("a = flatten\nupsample input like=a", "cannot change the number of axes"),
    REFUSE("upsample scale=2 align_corners=yes", "needs mode=bilinear"),
    REFUSE("upsample scale=4096", "passes the limit of 2^31 values"),
    REFUSE("relu like=input", "relu has no key 'like'"),
    REFUSE("dropout rate=1", "must be below 1"),
    REFUSE("dropout rate=50", "rate=50: expected a number from 0 to 1"),
    REFUSE("groupnorm", "needs a value for 'groups'"),
    REFUSE("groupnorm groups=2", "groups=2 must divide the channels"),
    REFUSE("globalpool\ngroupnorm groups=3", "more than one value in a group"),
    REFUSE("a = maxpool size=2\nmul a input", "'a' is 12x12x3 and 'input' is 25x25x3"),
    REFUSE("a = conv filters=2 size=1\nmul a input", "mul needs equal shapes"),
    REFUSE("embedding count=4 units=2", "one channel of indices"),
    REFUSE("a = maxpool size=2\nsegment_sum a input segments=3", "one index for each position"),
    REFUSE("softmax_xent input label class_weights=1,2", "expected 3 numbers", LABELS_CLASSES),
    REFUSE("softmax_xent input label class_weights=1,-2,1", "'-2' is not", LABELS_CLASSES),
    REFUSE("softmax_xent input label class_weights=0,0,0", "a weight of 0", LABELS_CLASSES),
    REFUSE("p = softmax\nsoftmax_xent p label", "remove the softmax on line 2", LABELS_CLASSES),
    REFUSE("p = sigmoid\nsigmoid_xent p label", "'p' holds probabilities", LABELS_CLASSES),
    REFUSE("p = softmax\ndice_loss p label", "dice_loss takes logits", LABELS_CLASSES),
    REFUSE("dice_loss input input", "second input must be 'label'", LABELS_CLASSES),
    REFUSE("a = conv filters=1 size=1\nsigmoid_xent a label", "the data has 3 classes",
           LABELS_CLASSES),
    REFUSE("a = globalpool\nmse a label", "one label for each row", LABELS_CLASSES),
    REFUSE("a = conv filters=2 size=1\nmse a label", "mse needs equal shapes",
           LABELS_PROBABILITIES),
};

REPEATED_TEST(a_bad_layer_is_refused, COUNT_OF(refusals)) {
    Error error = {0};
    TrialSpec spec = {.model = refusals[_i].model,
                      .labels = refusals[_i].labels,
                      .input = {2, 25, 25, 3},
                      .batch = 2,
                      .bits = 14};
    ck_assert_ptr_null(trial_try(spec, &error));
    ck_assert_int_eq(error.kind, ERROR_INPUT);
    assert_contains(error.message, refusals[_i].message);
}
