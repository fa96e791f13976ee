// Shuffling, augmentation, resizing and normalisation, against references in double precision.
#include "runtime/random.h"
#include "runtime/threads.h"
#include "tests/data/fixtures.h"

#include <math.h>

// Sample i has the input i.
static Dataset *counting_data(int count, const char *settings) {
    const char *text = "x,label\n";
    for (int i = 0; i < count; i++)
        text = pool_format(test_pool(), "%s%d,%d\n", text, i, i % 5 == 0);
    test_text_file("t.csv", text);
    return open_data("train=t.csv %s", settings);
}

REPEATED_TEST(every_epoch_has_every_sample_once, 12) {
    TestRandom random = {_i};
    int count = draw_int(&random, 12, 40);
    int size = draw_int(&random, 1, 60);
    Dataset *dataset = counting_data(count, "");
    int seen[40] = {0};
    int in_place = 0;
    for (int step = 0; step < count; step++) {
        Batch batch = training_batch(dataset, 1, step, size);
        for (int slot = 0; slot < size; slot++) {
            int sample = (int)batch.inputs[slot];
            int drawn = step * size + slot;
            ck_assert(seen[sample]++ == drawn / count && batch.labels[slot] == (sample % 5 == 0));
            in_place += sample == drawn % count;
        }
    }
    ck_assert_int_lt(in_place, count * size / 2);
}

TEST(unshuffled_batches_run_on_in_order) {
    assert_values(training_batch(counting_data(5, "shuffle=no"), 1, 1, 4).inputs, 4, 0, 1, 2);
}

TEST(a_batch_depends_on_the_seed_and_step_alone) {
    const char *settings = "generate=cells size=40 channels=3 samples=7 crop=24 flip=hv rot90=yes "
                           "rotate=30 zoom=0.2 shift=3 normalize=standard";
    size_t size = (size_t)9 * 24 * 24;
    Dataset *dataset = open_data("%s", settings);
    Batch batches[6];
    for (int step = 0; step < 6; step++)
        batches[step] = training_batch(dataset, 5, step, 9);
    threads_use(3);
    Dataset *on_disk = open_with((DatasetOptions){.memory = 1}, settings);
    assert_same_data(dataset, on_disk);
    for (int step = 5; step >= 0; step--) {
        ck_assert_float_ne(*training_batch(on_disk, 6, step, 9).inputs, *batches[step].inputs);
        Batch batch = training_batch(on_disk, 5, step, 9);
        assert_floats(batch.inputs, batches[step].inputs, 3 * size);
        assert_floats(batch.labels, batches[step].labels, size);
    }
}

// One image whose mask is its first channel's top four bits.
static Picture write_pair(TestRandom *random, int height, int width, int channels, int bits) {
    Picture picture = random_picture(random, height, width, channels, bits);
    int *classes = POOL_NEW(test_pool(), int, (size_t)height *width);
    for (int i = 0; i < height * width; i++)
        classes[i] = picture.levels[i * channels] >> (bits - 4);
    write_png("image.png", picture, false);
    write_png("mask.png", grey_picture(height, width, classes), false);
    return picture;
}

static int reflect(int position, int length) {
    while (position < 0 || position >= length)
        position = position < 0 ? -position : 2 * length - 2 - position;
    return position;
}

// What docs/data.md says that a slot draws.
typedef struct {
    Picture picture;
    int crop, top, left, turns;
    bool flip_h, flip_v;
} Reference;

static double cropped_level(Reference reference, int y, int x, int channel) {
    int last = reference.crop - 1;
    for (int turn = 0; turn < reference.turns; turn++) { // as numpy.rot90
        int row = x;
        x = last - y;
        y = row;
    }
    Picture picture = reference.picture;
    y = reflect(reference.top + (reference.flip_v ? last - y : y), picture.height);
    x = reflect(reference.left + (reference.flip_h ? last - x : x), picture.width);
    return picture.levels[(y * picture.width + x) * picture.channels + channel];
}

static double interpolate(Reference reference, double y, double x, int channel) {
    double sum = 0;
    for (int row = (int)floor(y); row < y + 1; row++)
        for (int column = (int)floor(x); column < x + 1; column++)
            sum += (1 - fabs(y - row)) * (1 - fabs(x - column)) *
                   cropped_level(reference, row, column, channel);
    return sum / ((1 << reference.picture.bits) - 1);
}

static void check_slot(Reference reference, double angle, double zoom, const float *inputs,
                       const float *labels) {
    double centre = (reference.crop - 1) / 2.0;
    for (int y = 0; y < reference.crop; y++)
        for (int x = 0; x < reference.crop; x++, labels++) {
            double at_x = centre + (cos(angle) * (x - centre) - sin(angle) * (y - centre)) / zoom;
            double at_y = centre + (sin(angle) * (x - centre) + cos(angle) * (y - centre)) / zoom;
            for (int channel = 0; channel < reference.picture.channels; channel++)
                if (fabs(*inputs++ - interpolate(reference, at_y, at_x, channel)) > 2e-5)
                    ck_abort_msg("input at %d, %d", y, x);
            bool near_tie = fabs(at_x - round(at_x)) > 0.4999 || fabs(at_y - round(at_y)) > 0.4999;
            int level = (int)cropped_level(reference, (int)round(at_y), (int)round(at_x), 0);
            if (!near_tie && (int)*labels != level >> (reference.picture.bits - 4))
                ck_abort_msg("label at %d, %d", y, x);
        }
}

REPEATED_TEST(augmentation_follows_the_manual, 24) {
    TestRandom random = {_i};
    int crop = draw_int(&random, 2, 13);
    int height = crop + draw_int(&random, 0, 6);
    int width = crop + draw_int(&random, 0, 6);
    int shift = draw_int(&random, 0, 3);
    bool warped = _i % 3;
    Picture picture = write_pair(&random, height, width, _i % 2 ? 3 : 1, _i % 4 < 2 ? 8 : 16);
    Dataset *dataset = open_data(
        "train=image.png train_labels=mask.png classes=16 crop=%d shift=%d flip=hv rot90=yes %s",
        crop, shift, warped ? "rotate=180 zoom=0.5 2" : "");
    Batch batch = training_batch(dataset, 7, _i, 8);
    for (size_t slot = 0; slot < 8; slot++) {
        RandomBits view = random_bits(random_key(7, "augment"), _i, 2 * slot);
        RandomBits warp = random_bits(random_key(7, "augment"), _i, 2 * slot + 1);
        Reference reference = {
            picture,
            crop,
            (int)random_below(view.word[0], height - crop + 2 * shift + 1) - shift,
            (int)random_below(view.word[1], width - crop + 2 * shift + 1) - shift,
            (int)(view.word[3] >> 30),
            view.word[2] >> 31,
            view.word[2] >> 30 & 1};
        check_slot(reference, warped ? (2 * random_uniform(warp.word[0]) - 1) * M_PI : 0,
                   warped ? 0.5 + 1.5 * random_uniform(warp.word[1]) : 1,
                   batch.inputs + slot * crop * crop * picture.channels,
                   batch.labels + slot * crop * crop);
    }
    assert_picture(dataset, 0, picture);
}

static double triangle(int target, int source, int to, int from) {
    double scale = (double)from / to;
    return fmax(0, 1 - fabs(source + 0.5 - (target + 0.5) * scale) / fmax(1, scale));
}

static double resized_value(Picture picture, Shape to, int y, int x, int channel) {
    double sum = 0;
    double total = 0;
    for (int i = 0; i < picture.height * picture.width; i++) {
        double weight = triangle(y, i / picture.width, to.height, picture.height) *
                        triangle(x, i % picture.width, to.width, picture.width);
        sum += weight * picture.levels[i * picture.channels + channel];
        total += weight;
    }
    return sum / total / ((1 << picture.bits) - 1);
}

REPEATED_TEST(images_are_resized_smoothly_and_masks_to_the_nearest, 20) {
    TestRandom random = {_i};
    int sizes[4];
    for (int i = 0; i < 4; i++)
        sizes[i] = draw_int(&random, 1, 20);
    Picture picture = write_pair(&random, sizes[0], sizes[1], _i % 2 ? 3 : 1, _i % 4 < 2 ? 8 : 16);
    Shape to = {2, sizes[2], sizes[3], picture.channels};
    Dataset *dataset = open_data("train=image.png train_labels=mask.png classes=16 size=%dx%d",
                                 to.height, to.width);
    ck_assert_int_eq(dataset_sample_origin(dataset, SPLIT_TRAIN, 0).original.width, picture.width);
    Batch batch = whole_sample(dataset, SPLIT_TRAIN, 0);
    for (int y = 0; y < to.height; y++)
        for (int x = 0; x < to.width; x++) {
            for (int channel = 0; channel < to.channels; channel++)
                ck_assert_double_eq_tol(*batch.inputs++, resized_value(picture, to, y, x, channel),
                                        1e-6);
            int pixel = (int)((y + 0.5) * picture.height / to.height) * picture.width +
                        (int)((x + 0.5) * picture.width / to.width);
            ck_assert_int_eq((int)*batch.labels++,
                             picture.levels[pixel * picture.channels] >> (picture.bits - 4));
        }
}

TEST(standardizing_is_accurate_and_sees_the_training_part_alone) {
    enum { COUNT = 4000, LENGTH = 300 }; // more than one chunk
    TestRandom random = {3};
    float *values = draw_normals(&random, (size_t)COUNT * LENGTH * 2);
    for (int i = 0; i < COUNT * LENGTH * 2; i++)
        values[i] = i % 2 ? 7 : values[i] + (i < COUNT * LENGTH * 2 / 10 * 9 ? 10000.F : 10100.F);
    write_npy("x.npy", "<f4", "4000, 300, 2", values, sizeof(float) * COUNT * LENGTH * 2);
    write_npy("y.npy", "|u1", "4000,", (uint8_t[COUNT]){1}, COUNT);
    const char *settings =
        "train=x.npy train_labels=y.npy val_split=0.1 split=tail normalize=standard";
    Dataset *dataset = open_data("%s", settings);
    Batch batch = training_batch(dataset, 1, 0, 3600);
    double sums[3] = {0};
    for (int i = 0; i < 3600 * LENGTH * 2; i += 2) {
        sums[0] += batch.inputs[i];
        sums[1] += (double)batch.inputs[i] * batch.inputs[i];
        sums[2] += fabsf(batch.inputs[i + 1]);
    }
    ck_assert_double_eq_tol(sums[0] / (3600 * LENGTH), 0, 1e-3);
    ck_assert_double_eq_tol(sums[1] / (3600 * LENGTH), 1, 1e-5);
    ck_assert_double_eq(sums[2], 0);
    ck_assert_double_eq_tol(*whole_sample(dataset, SPLIT_VAL, 0).inputs, 100, 6);
    threads_use(3);
    assert_same_data(dataset, open_data("%s", settings));
}

TEST(imagenet_statistics_make_grey_images_colour) {
    write_png("a/0/a.png", grey_picture(1, 1, (int[]){51}), false);
    Dataset *dataset = open_data("train=a classes=2 normalize=imagenet");
    assert_values(whole_sample(dataset, SPLIT_TRAIN, 0).inputs, (0.2F - 0.485F) / 0.229F,
                  (0.2F - 0.456F) / 0.224F, (0.2F - 0.406F) / 0.225F);
}

REPEATED_TEST(a_random_split_is_stratified_and_loses_nothing, 8) {
    Dataset *dataset =
        counting_data(100, pool_format(test_pool(), "val_split=0.25 split_seed=%d", _i));
    ck_assert_int_eq(dataset_info(dataset)->counts[SPLIT_VAL], 25);
    int seen[100] = {0};
    float positives = 0;
    for (Split split = SPLIT_TRAIN; split <= SPLIT_VAL; split++)
        for (int i = 0; i < dataset_info(dataset)->counts[split]; i++) {
            Batch sample = whole_sample(dataset, split, i);
            seen[(int)*sample.inputs]++;
            positives += split == SPLIT_VAL ? *sample.labels : 0;
        }
    for (int i = 0; i < 100; i++)
        ck_assert_int_eq(seen[i], 1);
    ck_assert_float_eq(positives, 5);
    Dataset *other = counting_data(100, "val_split=0.25 split_seed=99");
    ck_assert_str_ne(dataset_info(dataset)->digests[SPLIT_VAL].hex,
                     dataset_info(other)->digests[SPLIT_VAL].hex);
}

TEST(a_tail_split_takes_the_last_samples) {
    Dataset *dataset = counting_data(10, "val_split=0.35 split=tail");
    ck_assert_int_eq(dataset_info(dataset)->counts[SPLIT_TRAIN], 6);
    ck_assert_float_eq(*whole_sample(dataset, SPLIT_VAL, 0).inputs, 6);
    test_text_file("sorted.csv", "x,label\n1,a\n2,a\n3,b\n4,b\n");
    const char *message = refusal("train=sorted.csv val_split=0.5 split=tail");
    assert_contains(message, "hold all of class b");
}
