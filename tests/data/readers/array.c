#include "data/numbers.h"
#include "tests/data/fixtures.h"

#include <math.h>

static void write_labels(void) { write_npy("y.npy", "<i8", "2,", (int64_t[]){7, -1}, 16); }

static const struct {
    const char *type;
    const void *values;
} TYPES[] = {
    {"u1", (uint8_t[]){0, 1, 2, 100}},
    {"i1", (int8_t[]){0, 1, 2, -100}},
    {"u2", (uint16_t[]){0, 1, 2, 100}},
    {"i2", (int16_t[]){0, 1, 2, -100}},
    {"u4", (uint32_t[]){0, 1, 2, 100}},
    {"i4", (int32_t[]){0, 1, 2, -100}},
    {"u8", (uint64_t[]){0, 1, 2, 100}},
    {"i8", (int64_t[]){0, 1, 2, -100}},
    {"f4", (float[]){0, 1, 2, -100}},
    {"f8", (double[]){-0.0, 1, 2, -100}},
    {"f2", (uint16_t[]){0, 0x3C00, 0x4000, 0xD640}},
};

REPEATED_TEST(arrays_of_every_type_and_byte_order_give_their_values, 2 * COUNT_OF(TYPES)) {
    const char *type = TYPES[_i / 2].type;
    int bytes = type[1] - '0';
    void *values = pool_copy(test_pool(), TYPES[_i / 2].values, (size_t)4 * bytes);
    if (_i % 2)
        swap_bytes(values, 4, bytes);
    write_npy("x.npy", pool_format(test_pool(), "%c%s", "<>"[_i % 2], type), "2, 2", values,
              (size_t)4 * bytes);
    write_labels();
    Batch batch = training_batch(open_data("train=x.npy train_labels=y.npy shuffle=no"), 1, 0, 2);
    assert_values(batch.inputs, 0, 1, 2, *type == 'u' ? 100 : -100);
    assert_values(batch.labels, 1, 0);
}

REPEATED_TEST(fortran_order_and_channels_first_give_the_same_samples, 12) {
    TestRandom random = {_i};
    int n = _i < 4 ? 3000 : 2; // enough to span several pieces
    int h = draw_int(&random, 5, 9);
    int w = draw_int(&random, 5, 9);
    int c = draw_int(&random, 1, 4);
    bool fortran = _i % 2;
    bool first = _i % 4 >= 2;
    int count = n * h * w * c;
    const float *values = draw_normals(&random, count);
    float *moved = POOL_NEW(test_pool(), float, count);
    for (int i = 0; i < count; i++) {
        int channel = i % c, x = i / c % w, y = i / c / w % h, sample = i / c / w / h;
        int in_c = first ? ((sample * c + channel) * h + y) * w + x : i;
        int in_fortran =
            sample + n * (first ? channel + c * (y + h * x) : y + h * (x + w * channel));
        moved[fortran ? in_fortran : in_c] = values[i];
    }
    write_npy("x.npy", "<f4",
              pool_format(test_pool(), "%s%d, %d, %d, %d", fortran ? "F" : "", n, first ? c : h,
                          first ? h : w, first ? w : c),
              moved, count * sizeof(float));
    write_npy("y.npy", "|b1", pool_format(test_pool(), "%d, 1", n), (uint8_t[3000]){1}, n);
    Dataset *dataset = open_with(
        (DatasetOptions){.memory = 1 << 19},
        pool_format(test_pool(), "train=x.npy train_labels=y.npy shuffle=no channels_first=%d",
                    first));
    ck_assert(shape_equal(dataset_info(dataset)->training.input, (Shape){2, h, w, c}));
    assert_floats(training_batch(dataset, 1, 0, n).inputs, values, count);
}

TEST(idx_files_are_grey_images_plain_or_gzipped) {
    static const uint8_t images[] = {0, 0, 8, 3, 0, 0, 0, 2,  0,   0,
                                     0, 1, 0, 0, 0, 2, 0, 51, 102, 255};
    test_file("images", images, sizeof images);
    write_gzip("images.gz", images, sizeof images);
    test_file("labels", (uint8_t[]){0, 0, 8, 1, 0, 0, 0, 2, 5, 3}, 10);
    Dataset *dataset = open_data("train=images train_labels=labels");
    assert_picture(dataset, 1, grey_picture(1, 2, (int[]){102, 255}));
    assert_same_data(dataset, open_data("train=images.gz train_labels=labels"));
    size_t size = 0;
    char *zipped = (char *)file_bytes("images.gz", &size);
    zipped[size - 6] ^= 1;
    test_file("images.gz", zipped, size);
    const char *message = refusal("train=images.gz train_labels=labels");
    assert_contains(message, "images.gz: the gzip data is damaged");
}

// Pairs of a member's name and the file that it takes.
TEST(archives_give_arrays_by_usual_or_given_names) {
    write_npy("x.npy", "<f4", "2,", (float[]){1, 2}, 8);
    write_npy("z.npy", "<f4", "2,", (float[]){3, 4}, 8);
    write_labels();
    Dataset *plain = open_data("train=x.npy train_labels=y.npy");
    write_npz((const char *[]){"x_test.npy", "z.npy", "X_train.npy", "x.npy", "train_labels.npy",
                               "y.npy", "y_test.npy", "y.npy"},
              8);
    Dataset *dataset = open_data("train=a.npz test=a.npz");
    assert_same_data(plain, dataset);
    assert_values(whole_sample(dataset, SPLIT_TEST, 0).inputs, 3);
    write_npz((const char *[]){"spectra.npy", "x.npy", "kinds.npy", "y.npy"}, 4);
    assert_same_data(plain, open_data("train=a.npz:spectra train_labels=a.npz:kinds"));
    const char *message = refusal("train=a.npz");
    assert_contains(message, "as in train=a.npz:NAME; it has spectra, kinds");
    message = refusal("train=a.npz:spectre");
    assert_contains(message, "did you mean 'spectra'?");
}

TEST(labels_are_classes_texts_masks_probabilities_or_numbers) {
    write_npy("x.npy", "<f4", "2, 1, 2, 1", (float[]){1, 2, 3, 4}, 16);
    const char *settings = "train=x.npy train_labels=y.npy shuffle=no";
    write_npy("y.npy", "<U2", "2,", (uint32_t[]){0xE9, 0x732B, 'a', 0}, 16);
    ck_assert_str_eq(dataset_info(open_data("%s", settings))->class_names[1], "é猫");
    write_npy("y.npy", "<i2", "2, 1, 2", (int16_t[]){-1, 5, 9, 5}, 8);
    assert_values(training_batch(open_data("%s ignore=-1", settings), 1, 0, 2).labels, -1, 0, 1, 0);
    write_npy("y.npy", "<f4", "2, 3", (float[]){0, 1, 0, 0.25F, 0.25F, 0.5F}, 24);
    Dataset *dataset = open_data("%s", settings);
    ck_assert_int_eq(dataset_info(dataset)->classes, 3);
    assert_values(training_batch(dataset, 1, 0, 2).labels, 0, 1, 0, 0.25F, 0.25F, 0.5F);
    write_npy("y.npy", "|u1", "2, 2", (uint8_t[]){1, 1, 0, 0}, 4);
    dataset = open_with((DatasetOptions){.independent_labels = true}, settings);
    assert_values(training_batch(dataset, 1, 0, 2).labels, 1, 1, 0, 0);
    write_npy("y.npy", "<f4", "2, 2", (float[]){-1.5F, 1e20F, 3, 4}, 16);
    dataset = open_with((DatasetOptions){.real_labels = true}, settings);
    assert_values(training_batch(dataset, 1, 0, 2).labels, -1.5F, 1e20F, 3, 4);
    test_text_file("y.csv", "label\nb\na\n");
    assert_values(training_batch(open_data("%s train_labels=y.csv", settings), 1, 0, 2).labels, 1,
                  0);
}

static const struct {
    const char *name, *type, *shape;
    float values[10];
    int count;
    const char *message;
} FAULTS[] = {
    {"x.npy", "<f4", "2, 2", {1, 2, NAN, 4}, 4, "x.npy, sample 2, column 1: the value is NaN"},
    {"x.npy",
     "<f4",
     "2, 1, 2, 1",
     {1, -INFINITY},
     4,
     "sample 1, row 1, column 2: the value is infinite"},
    {"x.npy", "<f4", "2, 2", {0}, 3, "x.npy: the array is truncated"},
    {"x.npy", "<f4", "2, 2", {0}, 5, "more bytes than the header declares"},
    {"x.npy", "<f4", "3, 2", {0}, 6, "has 2 labels, but there are 3 samples"},
    {"x.npy", "<f4", "0, 2", {0}, 0, "the array is empty"},
    {"x.npy", "<f4", "", {0}, 1, "has 0 axes"},
    {"x.npy", "<f4", "2, 1, 1, 1, 1", {0}, 2, "has 5 axes"},
    {"x.npy", "<f4", "2, 99999999999, 99999999999", {0}, 2, "past the limit"},
    {"x.npy", "<f4", "2, 1, 1, 5", {0}, 10, "channels_first=yes"},
    {"x.npy", "|O", "2,", {0}, 2, "Python objects"},
    {"x.npy", "<c8", "2,", {0}, 4, "this type"},
    {"y.npy", "<f4", "2,", {1, 0.5F}, 2, "y.npy, sample 2: the label 0.5 is not a whole number"},
    {"y.npy", "<f4", "2,", {1, 1e30F}, 2, "too large for a class"},
    {"y.npy",
     "<f4",
     "2, 2",
     {1, 0, 1, 1},
     4,
     "sample 2: these 2 labels are no class probabilities"},
    {"y.npy", "<f4", "2, 2, 2", {0}, 8, "fits neither"},
};

REPEATED_TEST(faults_in_arrays_are_named, COUNT_OF(FAULTS)) {
    write_npy("x.npy", "<f4", "2, 2", (float[4]){0}, 16);
    write_labels();
    write_npy(FAULTS[_i].name, FAULTS[_i].type, FAULTS[_i].shape, FAULTS[_i].values,
              FAULTS[_i].count * sizeof(float));
    const char *message = refusal("train=x.npy train_labels=y.npy");
    assert_contains(message, FAULTS[_i].message);
}
