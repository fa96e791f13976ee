#include "tests/tools/command.h"

#include <math.h>
#include <stdlib.h>

static const float *npy_values(const char *name, const char *shape, size_t count) {
    size_t size = 0;
    const char *bytes = contents_of(name, &size);
    assert_contains(bytes + 10, shape);
    ck_assert_uint_eq(size, 10 + (unsigned char)bytes[8] + count * sizeof(float));
    return (const float *)(bytes + size) - count;
}

static void train_segmenter(void) {
    test_text_file("m.cfg", write_segmentation_data("d", 4, 10, 10));
    succeeds("m.cfg train.steps=60 train.lr=0.05 --out run");
    ck_assert(rename(test_path("run/final.safetensors"), test_path("c.safetensors")) == 0);
}

REPEATED_TEST(masks_raw_outputs_and_eval_agree_at_any_size, 4) {
    int height = (int[]){12, 13, 6, 1}[_i];
    int width = (int[]){8, 9, 17, 3}[_i];
    size_t pixels = (size_t)height * width;
    train_segmenter();
    write_segmentation_data("new", 3, height, width);
    succeeds("predict c.safetensors new/images --out out/masks");
    succeeds("predict c.safetensors new/images --out raw.npy");
    const float *logits =
        npy_values("raw.npy", pool_format(test_pool(), "(3,%d,%d,2)", height, width), 6 * pixels);
    double loss = 0;
    size_t right = 0;
    for (int i = 1; i <= 3; i++) {
        const unsigned char *mask =
            read_grey_png(pool_format(test_pool(), "out/masks/%d.png", i), height, width);
        const unsigned char *label =
            read_grey_png(pool_format(test_pool(), "new/masks/%d.png", i), height, width);
        for (size_t at = 0; at < pixels; at++, logits += 2) {
            ck_assert_int_eq(mask[at], logits[1] > logits[0] ? 255 : 7);
            loss += log(exp((double)logits[0]) + exp((double)logits[1])) - logits[label[at] == 255];
            right += mask[at] == label[at];
        }
    }
    ck_assert(height == 1 || right > 0.8 * 3 * pixels);
    json_t *scores = parsed_json(
        succeeds("eval c.safetensors data.test=new/images data.test_labels=new/masks --json"));
    ck_assert_double_eq_tol(json_real_value(json_object_get(scores, "loss")), loss / (3 * pixels),
                            1e-5);
}

TEST(padding_is_a_reflection) {
    train_segmenter();
    write_segmentation_data("new", 1, 5, 7);
    const unsigned char *small = read_grey_png("new/images/1.png", 5, 7);
    unsigned char large[6 * 8];
    for (int i = 0; i < 6 * 8; i++)
        large[i] = small[(i / 8 == 5 ? 3 : i / 8) * 7 + (i % 8 == 7 ? 5 : i % 8)];
    write_grey_png("large.png", 6, 8, large);
    succeeds("predict c.safetensors new/images/1.png --out a.npy");
    succeeds("predict c.safetensors large.png --out b.npy");
    const float *cropped = npy_values("a.npy", "(1,5,7,2)", 70);
    const float *whole = npy_values("b.npy", "(1,6,8,2)", 96);
    for (size_t y = 0; y < 5; y++)
        ck_assert_mem_eq(cropped + y * 14, whole + y * 16, 14 * sizeof(float));
    assert_contains(exits(2, "predict c.safetensors large.png new/images --out c.npy"),
                    "one shape");
    ck_assert(!file_exists("c.npy") && !file_exists("c.npy.partial"));
}

TEST(a_mask_has_the_size_of_its_input) {
    train_segmenter();
    write_segmentation_data("new", 1, 15, 21);
    succeeds("predict c.safetensors new/images data.size=5x7 --out a.png");
    succeeds("predict c.safetensors new/images data.size=5x7 --out a.npy");
    const unsigned char *mask = read_grey_png("a.png", 15, 21);
    const float *logits = npy_values("a.npy", "(1,5,7,2)", 70);
    for (int i = 0; i < 15 * 21; i++) {
        const float *pair = logits + 2 * (i / 21 / 3 * 7 + i % 21 / 3);
        ck_assert_int_eq(mask[i], pair[1] > pair[0] ? 255 : 7);
    }
}

TEST(nothing_of_the_users_is_overwritten) {
    train_segmenter();
    const char *before = contents_of("d/masks/2.png", NULL);
    assert_contains(exits(2, "predict c.safetensors d/images --out d/masks"), "exists already");
    assert_contains(exits(2, "predict c.safetensors d/masks/2.png --out d/masks/2.png"),
                    "would replace an input");
    assert_contains(exits(2, "predict c.safetensors d/images d/masks --out new"), "both give");
    assert_contains(exits(2, "predict c.safetensors d/images --out one.png"), "must be a folder");
    assert_contains(exits(2, "predict c.safetensors d/images --out x.csv"), "gives masks");
    assert_contains(exits(2, "predict c.safetensors d/images"), "needs --out");
    ck_assert_mem_eq(contents_of("d/masks/2.png", NULL), before, 60);
}

TEST(names_stay_text_in_the_csv_and_the_report) {
    static const char *const classes[] = {"<img src=x onerror=a()>", "=SUM(1,\"2\")"};
    unsigned char pixels[16];
    for (int i = 0; i < 8; i++) {
        memset(pixels, i % 2 * 200 + i, sizeof pixels);
        write_grey_png(pool_format(test_pool(), "t/%s/<b>%d.png", classes[i % 2], i), 4, 4, pixels);
    }
    write_grey_png("@cmd.png", 4, 4, pixels);
    write_grey_png("wide.png", 2, 3, pixels);
    test_text_file("m.cfg", "[data]\ntrain=t\nval_split=0.25\n[train]\nsteps=40\nbatch=4\nlr=0.1\n"
                            "metrics=accuracy\n[model]\nflatten\nout = dense units=2\n"
                            "softmax_xent out label\n");
    succeeds("m.cfg --out <i>");
    succeeds("predict <i> @cmd.png --out p.csv");
    succeeds("predict <i> @cmd.png --out p.npy");
    const char *start =
        "file,sample,class,score_<img src=x onerror=a()>,\"score_=SUM(1,\"\"2\"\")\"\n"
        "'@cmd.png,1,\"'=SUM(1,\"\"2\"\")\",";
    const char *csv = contents_of("p.csv", NULL);
    assert_contains(csv, start);
    const float *logits = npy_values("p.npy", "(1,2)", 2);
    ck_assert_double_eq_tol(
        strtod(csv + strlen(start), NULL) * (1 + exp((double)logits[1] - logits[0])), 1, 1e-5);
    const char *page = contents_of("<i>/report.html", NULL);
    assert_contains(page, "&#60;img src=x onerror=a()&#62;");
    assert_contains(page, "&#60;b&#62;");
    assert_contains(page, "<title>&#60;i&#62;</title>");
    ck_assert(!strstr(page, "<img src=x"));
    assert_contains(exits(2, "predict <i> wide.png --out p.csv"), "data.size");
}

TEST(a_table_gives_a_row_for_each_line) {
    test_text_file("t.csv", "x,y\n-2,-1\n-1,-1\n1,5\n2,5\n");
    test_text_file("new.csv", "x\n3\n-3\n");
    test_text_file("m.cfg", "[data]\ntrain=t.csv\nlabel=y\n[train]\nsteps=30\nbatch=4\nlr=0.1\n"
                            "[model]\nout = dense units=2\nsoftmax_xent out label\n");
    succeeds("m.cfg --out run");
    succeeds("predict run new.csv --out out");
    const char *csv = contents_of("out/predictions.csv", NULL);
    assert_contains(csv, "\nnew.csv,2,5,");
    assert_contains(csv, "\nnew.csv,3,-1,");
    assert_contains(exits(2, "predict run new.csv --out ./new.csv"), "would replace an input");
}

TEST(reordered_columns_are_matched_or_refused) {
    test_text_file("t.csv", "a,b,y\n-2,0,0\n2,5,1\n");
    test_text_file("swapped.csv", "b,a\n0,-2\n5,2\n");
    test_text_file("m.cfg", "[data]\ntrain=t.csv\n[train]\nsteps=1\n"
                            "[model]\nout = dense units=2\nsoftmax_xent out label\n");
    succeeds("m.cfg data.label=last --out placed");
    succeeds("predict placed t.csv --out in_order.npy");
    succeeds("predict placed swapped.csv --out swapped.npy");
    ck_assert(same_bytes("in_order.npy", "swapped.npy"));

    ck_assert_int_eq(remove(test_path("placed/model.cfg")), 0);
    assert_contains(exits(2, "predict placed swapped.csv --out alone.npy"), "no headings");
    succeeds("predict placed swapped.csv data.train=t.csv --out by_heading.npy");
    ck_assert(same_bytes("in_order.npy", "by_heading.npy"));
    succeeds("predict placed t.csv data.columns=1-2 --out by_position.npy");
    ck_assert(same_bytes("in_order.npy", "by_position.npy"));
}
