// Digests, and opening data for a checkpoint: to evaluate it, or without labels to predict.
#include "tests/data/fixtures.h"

static const char TABLE[] =
    "id,size,colour,kind\n1,2,red,cat\n2,,blue,dog\n3,4,red,dog\n4,9,blue,cat\n";
static const char SETTINGS[] =
    "label=kind columns=size colour categorical=colour missing=mean normalize=standard";

static Dataset *open_fitted(Dataset *trained, const char *settings) {
    return open_with((DatasetOptions){.fitted = dataset_info(trained)->fitted}, settings);
}

static Dataset *open_inputs(Dataset *trained, const char *settings, const char *first,
                            const char *second, Error *error) {
    const char *paths[] = {test_path(first), second ? test_path(second) : NULL};
    DatasetOptions options = {.fitted = dataset_info(trained)->fitted, .quiet = true};
    return dataset_open_inputs(data_settings(settings), options, paths, second ? 2 : 1, error);
}

TEST(the_digest_follows_the_manual) {
    write_png("a/1/a.png", grey_picture(1, 2, (int[]){3, 200}), false);
    Sha256Stream *stream = sha256_begin();
    sha256_add(stream, (int32_t[]){2, 1, 2, 1, 1}, 20);
    sha256_add(stream, (uint8_t[]){3, 200}, 2);
    sha256_add(stream, (int32_t[]){0, 1, 1, 1, 2}, 20);
    sha256_add(stream, (int16_t[]){1}, 2);
    Sha256 chunk = sha256_end(stream);
    Sha256 expected = sha256_of(chunk.hex, 64);
    ck_assert_str_eq(dataset_info(open_data("train=a classes=2"))->digests[SPLIT_TRAIN].hex,
                     expected.hex);
}

TEST(a_changed_sample_changes_its_split_alone) {
    test_text_file("a.csv", "x,label\n1,0\n2,1\n");
    test_text_file("input.csv", "x,label\n1,0\n2.0000002,1\n");
    test_text_file("label.csv", "x,label\n1,0\n2,0\n");
    Dataset *dataset = open_data("train=a.csv val=input.csv test=label.csv");
    const Sha256 *digests = dataset_info(dataset)->digests;
    ck_assert_str_ne(digests[SPLIT_TRAIN].hex, digests[SPLIT_VAL].hex);
    ck_assert_str_ne(digests[SPLIT_TRAIN].hex, digests[SPLIT_TEST].hex);
    assert_same_data(dataset, open_data("train=a.csv"));
}

TEST(evaluation_fits_nothing_and_needs_no_training_data) {
    test_text_file("train.csv", TABLE);
    test_text_file("val.csv", "kind,colour,size\ndog,green,\ndog,red,100\n");
    Dataset *trained = open_data("train=train.csv val=val.csv %s", SETTINGS);
    Dataset *again =
        open_fitted(trained, pool_format(test_pool(), "train=gone.csv test=val.csv %s", SETTINGS));
    ck_assert_int_eq(dataset_info(again)->counts[SPLIT_TRAIN], 0);
    ck_assert_str_eq(dataset_info(again)->fitted, dataset_info(trained)->fitted);
    ck_assert_str_eq(dataset_info(again)->digests[SPLIT_TEST].hex,
                     dataset_info(trained)->digests[SPLIT_VAL].hex);
    assert_values(whole_sample(again, SPLIT_TEST, 0).inputs, 0, -1, -1);
    assert_floats(whole_sample(again, SPLIT_TEST, 1).inputs,
                  whole_sample(trained, SPLIT_VAL, 1).inputs, 3);
    assert_values(whole_sample(again, SPLIT_TEST, 1).labels, 1);
}

TEST(evaluation_cuts_the_same_split_unless_it_is_given_one) {
    test_text_file("train.csv", TABLE);
    const char *settings = pool_format(test_pool(), "train=train.csv val_split=0.5 %s", SETTINGS);
    Dataset *trained = open_data("%s", settings);
    ck_assert_str_eq(dataset_info(open_fitted(trained, settings))->digests[SPLIT_VAL].hex,
                     dataset_info(trained)->digests[SPLIT_VAL].hex);
    settings = pool_format(test_pool(), "%s val=train.csv", settings);
    ck_assert_int_eq(dataset_info(open_fitted(trained, settings))->counts[SPLIT_VAL], 4);
}

TEST(files_of_any_size_stand_in_for_generated_data) {
    write_png("image.png", grey_picture(1, 2, (int[]){0, 255}), false);
    write_png("mask.png", grey_picture(1, 2, (int[]){1, 0}), false);
    Dataset *trained = open_data("generate=cells size=16 samples=2");
    Dataset *again =
        open_fitted(trained, "generate=cells size=16 samples=2 val=image.png val_labels=mask.png");
    assert_values(whole_sample(again, SPLIT_VAL, 0).inputs, 0, 1);
    assert_values(whole_sample(again, SPLIT_VAL, 0).labels, 1, 0);
}

TEST(unlabelled_tables_are_matched_by_name_or_position) {
    test_text_file("train.csv", TABLE);
    test_text_file("new.csv", "colour,size\n\nblue,9\n");
    Dataset *trained = open_data("train=train.csv %s", SETTINGS);
    Error error = {0};
    Dataset *inputs = open_inputs(trained, SETTINGS, "new.csv", "train.csv", &error);
    ck_assert_msg(inputs, "%s", error.message);
    ck_assert_int_eq(dataset_info(inputs)->counts[SPLIT_TEST], 5);
    ck_assert_str_eq(dataset_info(inputs)->class_names[1], "dog");
    ck_assert_int_eq(dataset_sample_origin(inputs, SPLIT_TEST, 0).number, 3);
    assert_floats(whole_sample(inputs, SPLIT_TEST, 0).inputs,
                  whole_sample(trained, SPLIT_TRAIN, 3).inputs, 3);
    dataset_close(inputs);

    test_text_file("plain.txt", "-1 5 6\n1 7 8\n");
    test_text_file("short.txt", "3 4\n");
    inputs = open_inputs(open_data("train=plain.txt label=1"), "label=1", "short.txt", "plain.txt",
                         &error);
    ck_assert_msg(inputs, "%s", error.message);
    assert_values(whole_sample(inputs, SPLIT_TEST, 0).inputs, 3, 4);
    assert_values(whole_sample(inputs, SPLIT_TEST, 2).inputs, 7, 8);
    ck_assert_str_eq(dataset_info(inputs)->class_names[0], "-1");
    dataset_close(inputs);
    ck_assert_ptr_null(open_inputs(trained, SETTINGS, "short.txt", NULL, &error));
    assert_contains(error.message, "has no header");
}

TEST(labels_in_a_file_of_their_own_are_not_looked_for_among_inputs) {
    test_text_file("x.csv", "5,6\n7,8\n");
    test_text_file("y.csv", "id,kind\n1,a\n2,b\n");
    Error error = {0};
    Dataset *trained = open_data("train=x.csv train_labels=y.csv label=kind");
    Dataset *inputs = open_inputs(trained, "label=kind", "x.csv", NULL, &error);
    ck_assert_msg(inputs, "%s", error.message);
    assert_values(whole_sample(inputs, SPLIT_TEST, 1).inputs, 7, 8);
    dataset_close(inputs);
}

TEST(unlabelled_images_take_the_training_size_and_channels) {
    TestRandom random = {1};
    write_png("train/a/1.png", random_picture(&random, 4, 4, 3, 8), false);
    write_png("train/b/1.png", random_picture(&random, 4, 4, 3, 8), false);
    write_png("new/deep/x.png", random_picture(&random, 6, 9, 1, 8), false);
    Error error = {0};
    Dataset *inputs =
        open_inputs(open_data("train=train size=2"), "size=2", "new", "train/b/1.png", &error);
    ck_assert_msg(inputs, "%s", error.message);
    ck_assert(shape_equal(dataset_sample_shape(inputs, SPLIT_TEST, 0).input, (Shape){2, 2, 2, 3}));
    SampleOrigin origin = dataset_sample_origin(inputs, SPLIT_TEST, 0);
    ck_assert_str_eq(origin.file, test_path("new/deep/x.png"));
    ck_assert(origin.original.height == 6 && origin.original.width == 9 && !origin.unit);
    ck_assert_int_eq(dataset_info(inputs)->counts[SPLIT_TEST], 2);
    dataset_close(inputs);
}

TEST(damaged_fitted_values_are_refused) {
    static const char *const texts[] = {
        "", "[]", "{\"axes\":0,\"channels\":1}", "{\"axes\":0,\"channels\":1,\"classes\":[1]}",
        "{\"axes\":0,\"channels\":1,\"classes\":[\"0\",\"1\"],\"table\":{\"inputs\":-1}}"};
    test_text_file("a.csv", "x,label\n1,0\n2,1\n");
    for (int i = 0; i < COUNT_OF(texts); i++) {
        Error error = {0};
        ck_assert_ptr_null(
            dataset_open(data_settings("val=a.csv"), (DatasetOptions){.fitted = texts[i]}, &error));
        assert_contains(error.message, "does not fit");
    }
}
