#include "runtime/threads.h"
#include "tests/data/fixtures.h"

#include <math.h>

static const char *const GENERATORS[] = {"cells size=32", "shapes channels=3",
                                         "signals channels=2"};

REPEATED_TEST(generated_data_depends_on_its_settings_alone, COUNT_OF(GENERATORS)) {
    Dataset *one = open_data("generate=%s samples=40 val_samples=40", GENERATORS[_i]);
    threads_use(3);
    assert_same_data(one, open_data("generate=%s samples=40", GENERATORS[_i]));
    const Sha256 *digests = dataset_info(one)->digests;
    ck_assert_str_ne(digests[SPLIT_TRAIN].hex, digests[SPLIT_VAL].hex);
}

// Published checkpoints depend on these bytes, so a change to a generator must be a deliberate one.
REPEATED_TEST(generated_data_keeps_its_bytes, COUNT_OF(GENERATORS)) {
    static const char *const starts[] = {"e2e280494578", "6e44286a7326", "d97eba770af1"};
    Dataset *dataset = open_data("generate=%s samples=40", GENERATORS[_i]);
    assert_contains(dataset_info(dataset)->digests[SPLIT_TRAIN].hex, starts[_i]);
}

// Even a threshold chosen for each image with its mask in hand is far below a network's 0.9.
TEST(no_threshold_finds_the_cells) {
    Dataset *dataset = open_data("generate=cells samples=1 val_samples=32");
    double dice_sum = 0;
    double cell_pixels = 0;
    for (int image = 0; image < 32; image++) {
        Batch sample = whole_sample(dataset, SPLIT_VAL, image);
        int counts[256][2] = {0};
        int cells = 0;
        for (int i = 0; i < 128 * 128; i++) {
            counts[lrintf(sample.inputs[i] * 255)][(int)sample.labels[i]]++;
            cells += (int)sample.labels[i];
        }
        double best = 0;
        for (int level = 255, hits = 0, chosen = 0; level >= 0; level--) {
            hits += counts[level][1];
            chosen += counts[level][0] + counts[level][1];
            best = fmax(best, 2.0 * hits / (chosen + cells));
        }
        dice_sum += best;
        cell_pixels += cells;
    }
    ck_assert_double_lt(dice_sum / 32, 0.6);
    ck_assert_double_eq_tol(cell_pixels / (32 * 128 * 128), 0.2, 0.1);
}

TEST(generators_take_a_size_channels_and_classes) {
    Dataset *dataset = open_data("generate=shapes size=20x12 channels=3 classes=25 samples=50");
    const DatasetInfo *info = dataset_info(dataset);
    ck_assert(shape_equal(info->training.input, (Shape){2, 20, 12, 3}));
    ck_assert_int_eq(info->classes, 25);
    ck_assert_float_eq(*whole_sample(dataset, SPLIT_TRAIN, 49).labels, 24);
    info = dataset_info(open_data("generate=signals size=50 samples=4"));
    ck_assert(shape_equal(info->training.input, (Shape){1, 1, 50, 1}));
}
