// Folders of images and masks, class folders and list files.
#include "runtime/threads.h"
#include "tests/data/fixtures.h"

#include <unistd.h>

static void write_dot(const char *name, int level) {
    write_png(name, grey_picture(1, 1, &level), false);
}

// Three images of one pixel, at levels 0, 51 and 255, whose classes are 1, 0 and 1.
static void assert_dots(const char *settings) {
    Dataset *dataset = open_data("%s shuffle=no", settings);
    ck_assert_int_eq(dataset_info(dataset)->counts[SPLIT_TRAIN], 3);
    Batch batch = training_batch(dataset, 1, 0, 3);
    assert_values(batch.inputs, 0, 0.2F, 1);
    assert_values(batch.labels, 1, 0, 1);
}

static void write_dots(const char *before, const char *after, bool masks) {
    static const int dots[][3] = {{10, 255, 255}, {1, 0, 255}, {9, 51, 0}};
    for (int i = 0; i < 3; i++)
        write_dot(pool_format(test_pool(), "%s%d%s", before, dots[i][0], after),
                  dots[i][1 + masks]);
}

static const char *const NAMINGS[][4] = {
    {"i/", ".png", "m/", ".png"},
    {"i/é a", ".JPG", "m/é A", "_mask.PNG"},
    {"i/img_", ".png", "m/mask_", ".tif"},
    {"i/image", ".png", "m/label", ".png"},
    {"i/", ".jpg", "m/", ".jpg.png"},
    {"i/city/", "_leftImg8bit.png", "m/city/", "_gtFine_labelIds.png"},
    {"i/", "/image.png", "m/", "/mask.png"},
    {"i/", ".png", "i/", "-seg.png"},
};

REPEATED_TEST(masks_pair_by_name_in_natural_order, COUNT_OF(NAMINGS)) {
    const char *const *naming = NAMINGS[_i];
    write_dots(naming[0], naming[1], false);
    write_dots(naming[2], naming[3], true);
    static const char *const litter[] = {"i/.DS_Store", "i/._1.png", "i/Thumbs.db",
                                         "i/__MACOSX/1.png", "i/notes.txt"};
    for (int i = 0; i < COUNT_OF(litter); i++)
        test_text_file(litter[i], "litter");
    assert_dots(pool_format(test_pool(), "train=i/ train_labels=%c", naming[2][0]));
}

static const char *const LISTS[][3] = {
    {"train=l.txt", "a b/1.png 7\na b/9.png\t3\n\na b/10.png  7"},
    {"train=l.txt", "\xEF\xBB\xBF"
                    "file,kind\r\na b\\1.png,dog\r\na b\\9.png,cat\r\na b\\10.png,dog\r\n"},
    {"train=l.txt", "a b/1.png golden retriever\na b/9.png cat\na b/10.png golden retriever\n"},
    {"train=l.txt", "a b/1.png m/1.png\na b/9.png m/9.png\na b/10.png m/10.png\n"},
    {"train=l.txt label=kind", "n;kind;file\n1;b;a b/1.png\n2;a;a b/9.png\n3;b;a b/10.png\n"},
    {"train=l.txt train_labels=m", "a b/1.png\na b/9.png\na b/10.png\n"},
    {"train=a b train_labels=l.txt", "id,label\n10,1\n1,1\n9,0\n"},
    {"train=a b train_labels=l.txt", "a b/10.png,y\na b/9.png,x\na b/1.png,y\n"},
};

REPEATED_TEST(lists_give_classes_or_masks, COUNT_OF(LISTS)) {
    write_dots("a b/", ".png", false);
    write_dots("m/", ".png", true);
    test_text_file("l.txt", LISTS[_i][1]);
    assert_dots(LISTS[_i][0]);
}

TEST(class_folders_are_in_natural_order) {
    write_dot("train/n10/a.png", 0);
    write_dot("train/N9/deeper/a.png", 0);
    write_dot("val/n10/a.png", 0);
    Dataset *dataset = open_data("train=train val=val");
    ck_assert_str_eq(dataset_info(dataset)->class_names[0], "N9");
    assert_values(whole_sample(dataset, SPLIT_VAL, 0).labels, 1);
    write_dot("val/n11/a.png", 0);
    const char *message = refusal("train=train val=val");
    assert_contains(
        message, "val/n11/a.png: the label n11 is not among the training data's classes (N9, n10)");
}

static const float *mask_labels(Picture mask, const char *settings) {
    write_png("image.png", grey_picture(1, 3, (int[]){1, 2, 3}), false);
    write_png("mask.png", mask, false);
    return whole_sample(open_data("train=image.png train_labels=mask.png %s", settings),
                        SPLIT_TRAIN, 0)
        .labels;
}

TEST(mask_values_become_classes) {
    static const uint8_t palette[16][3] = {{9, 9, 9}, {1, 0, 0}, {5, 5, 5}};
    assert_values(mask_labels(grey_picture(1, 3, (int[]){255, 0, 255}), ""), 1, 0, 1);
    assert_values(mask_labels(grey_picture(1, 3, (int[]){255, 0, 4}), ""), 2, 0, 1);
    assert_values(mask_labels(grey_picture(1, 3, (int[]){255, 0, 4}), "ignore=255"), -1, 0, 1);
    assert_values(mask_labels(grey_picture(1, 3, (int[]){255, 0, 4}), "ignore=255 classes=5"), -1,
                  0, 4);
    assert_values(mask_labels((Picture){1, 3, 1, 4, (int[]){2, 0, 1}, palette}, "classes=3"), 2, 0,
                  1);
    assert_values(mask_labels((Picture){1, 3, 1, 1, (int[]){1, 0, 1}, NULL}, "classes=2"), 1, 0, 1);
    assert_values(mask_labels((Picture){1, 3, 1, 16, (int[]){300, 0, 299}, NULL}, "classes=301"),
                  300, 0, 299);
    Picture colours = {1, 3, 3, 8, (int[]){128, 0, 0, 0, 0, 0, 224, 224, 192}, NULL};
    assert_values(mask_labels(colours, "ignore=224,224,192"), 1, 0, -1);
}

TEST(real_valued_masks_are_scaled_as_images_are) {
    write_png("a.png", grey_picture(1, 2, (int[]){51, 255}), false);
    Dataset *dataset =
        open_with((DatasetOptions){.real_labels = true}, "train=a.png train_labels=a.png");
    assert_values(whole_sample(dataset, SPLIT_TRAIN, 0).labels, 0.2F, 1);
    ck_assert_int_eq(dataset_info(dataset)->classes, 0);
}

static const struct {
    const char *name; // of a file to add
    int width;
    const char *settings, *message;
} FAULTS[] = {
    {"i/11.png", 1, "", "i/11.png has no mask in"},
    {"m/9.png", 2, "", "m/9.png: the mask is 1x2, but its image"},
    {"m/9.tif", 1, "", "i/9.png could pair with both"},
    {"i/9.tif", 1, "", "i/9.tif both pair with"},
    {"i/9.bmp", 1, "", "only PNG, JPEG and TIFF"},
    {"other.png", 1, "classes=2", "m/1.png, row 1, column 1: the label 255 is outside 0 to 1"},
    {"other.png", 1, "train_labels=", "i/1.png has no label"},
    {"top/images/1.png", 1, "train=top train_labels=", "hardly classes"},
    {"i/a/1.png", 2, "train=i/a train_labels=i/a/1.png", "fewer than two classes"},
};

REPEATED_TEST(faults_in_folders_are_named, COUNT_OF(FAULTS)) {
    write_dots("i/", ".png", false);
    write_dots("m/", ".png", true);
    write_dot("top/masks/1.png", 0);
    write_png(FAULTS[_i].name, grey_picture(1, FAULTS[_i].width, (int[]){0, 0}), false);
    const char *message = refusal("train=i train_labels=m %s", FAULTS[_i].settings);
    assert_contains(message, FAULTS[_i].message);
}

TEST(mixed_sizes_need_a_size_or_a_crop_for_training_only) {
    write_dots("same/0/", ".png", false);
    write_dots("mixed/0/", ".png", false);
    write_png("mixed/1/a.png", grey_picture(1, 2, (int[]){0, 0}), false);
    const char *message = refusal("train=mixed");
    assert_contains(message, "a.png is 1x2x1, but");
    ck_assert_int_eq(
        dataset_sample_shape(open_data("train=same val=mixed classes=2"), SPLIT_VAL, 3).input.width,
        2);
}

TEST(smoothed_masks_are_not_taken_for_many_classes) {
    TestRandom random = {1};
    write_png("a.png", random_picture(&random, 20, 20, 1, 8), false);
    const char *message = refusal("train=a.png train_labels=a.png");
    assert_contains(message, "mask_threshold=128");
}

TEST(the_first_fault_is_reported_whatever_the_threads) {
    for (int i = 0; i < 60; i++)
        write_dot(pool_format(test_pool(), "set/0/%d.png", i), i);
    for (int i = 19; i < 60; i += 2)
        test_text_file(pool_format(test_pool(), "set/0/%d.png", i), "<html>");
    threads_use(3);
    const char *message = refusal("train=set");
    assert_contains(message, "/19.png: not a PNG");
}

TEST(a_link_back_to_its_folder_is_refused) {
    write_dot("set/0/a.png", 0);
    ck_assert_int_eq(symlink("..", test_path("set/0/loop")), 0);
    const char *message = refusal("train=set");
    assert_contains(message, "a link to a folder that contains it");
}
