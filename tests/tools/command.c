#include "tests/tools/command.h"

#include "runtime/files.h"
#include "runtime/text.h"

#include <png.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

const char tiny_unet[] = "[data]\n"
                         "generate = cells\n"
                         "size = 16\n"
                         "samples = 10\n"
                         "val_samples = 3\n"
                         "flip = hv\n"
                         "[train]\n"
                         "batch = 4\n"
                         "steps = 12\n"
                         "optimizer = adamw\n"
                         "lr = 0.01\n"
                         "schedule = cosine\n"
                         "metrics = auc dice\n"
                         "[block unit width]\n"
                         "conv = conv filters=$width size=3 bias=no\n"
                         "bn = batchnorm\n"
                         "relu\n"
                         "[model]\n"
                         "enc = unit width=4\n"
                         "maxpool size=2\n"
                         "bottom = unit width=6\n"
                         "up = deconv filters=4 size=2\n"
                         "concat enc up\n"
                         "logits = conv filters=2 size=1\n"
                         "softmax_xent logits label\n";

const char tiny_classifier[] = "[data]\n"
                               "generate = shapes\n"
                               "size = 12\n"
                               "classes = 3\n"
                               "samples = 30\n"
                               "val_samples = 12\n"
                               "[train]\n"
                               "batch = 8\n"
                               "steps = 12\n"
                               "optimizer = sgd\n"
                               "momentum = 0.9\n"
                               "lr = 0.05\n"
                               "metrics = accuracy auc\n"
                               "[model]\n"
                               "flatten\n"
                               "hidden = dense units=9\n"
                               "relu\n"
                               "logits = dense units=3\n"
                               "softmax_xent logits label\n";

const char *program_name = "dettrain";

extern const char asan_start __asm__("__asan_init") __attribute__((weak));
extern const char tsan_start __asm__("__tsan_init") __attribute__((weak));

bool is_sanitized(void) { return &asan_start || &tsan_start; }

const char *beside_tests(const char *name) {
    char self[4096] = "";
    ck_assert_int_gt(readlink("/proc/self/exe", self, sizeof self - 1), 0);
    return pool_format(test_pool(), "%s/%s", parent_folder(test_pool(), self), name);
}

const char *program_word(void) {
    char *word = (char *)beside_tests(program_name);
    for (char *space = NULL; (space = strchr(word, ' '));)
        *space = '^';
    return word;
}

Process dettrain_start(const char *words) {
    return program_start(pool_format(test_pool(), "%s %s", program_word(), words));
}

Process program_start(const char *words) {
    static int started;
    Pool *pool = test_pool();
    int count = 0;
    const char **given = split_words(pool, words, " ", &count);
    char **arguments = POOL_NEW(pool, char *, count + 1);
    for (int i = 0; i < count; i++) {
        arguments[i] = (char *)given[i];
        for (char *space = NULL; (space = strchr(given[i], '^'));)
            *space = ' ';
    }
    Process process = {.out_path = pool_format(pool, ".out-%d", started),
                       .err_path = pool_format(pool, ".err-%d", started)};
    started++;
    const char *folder = test_path(".");
    process.id = fork();
    if (process.id == 0) {
        if (chdir(folder) == 0 && freopen(process.out_path, "w", stdout) &&
            freopen(process.err_path, "w", stderr))
            execvp(arguments[0], arguments);
        _exit(127);
    }
    ck_assert_int_gt(process.id, 0);
    return process;
}

Outcome dettrain_finish(Process process) {
    int status = 0;
    ck_assert_int_eq(waitpid(process.id, &status, 0), process.id);
    if (WIFSIGNALED(status))
        return (Outcome){128 + WTERMSIG(status), "", ""};
    return (Outcome){WEXITSTATUS(status), contents_of(process.out_path, NULL),
                     contents_of(process.err_path, NULL)};
}

const char *outcome_of_failure(Outcome outcome, int status) {
    ck_assert_msg(outcome.status == status, "status %d, not %d: %.1000s%.1000s", outcome.status,
                  status, outcome.out, outcome.err);
    return outcome.err;
}

const char *outcome_of_success(Outcome outcome) {
    outcome_of_failure(outcome, 0);
    return outcome.out;
}

bool file_exists(const char *name) { return access(test_path(name), F_OK) == 0; }

char *contents_of(const char *name, size_t *size) {
    MappedFile file;
    Error error = {0};
    ck_assert_msg(map_file(&file, test_path(name), &error), "%s", error.message);
    char *bytes = pool_allocate(test_pool(), file.size + 1, 1);
    if (file.size)
        memcpy(bytes, file.bytes, file.size);
    if (size)
        *size = file.size;
    unmap_file(&file);
    return bytes;
}

bool same_bytes(const char *a, const char *b) {
    size_t sizes[2];
    const char *first = contents_of(a, &sizes[0]);
    const char *second = contents_of(b, &sizes[1]);
    return sizes[0] == sizes[1] && memcmp(first, second, sizes[0]) == 0;
}

void assert_same_run(const char *a, const char *b) {
    static const char *const names[] = {"trace.txt", "metrics.csv", "final.safetensors"};
    for (int i = 0; i < COUNT_OF(names); i++)
        ck_assert_msg(same_bytes(pool_format(test_pool(), "%s/%s", a, names[i]),
                                 pool_format(test_pool(), "%s/%s", b, names[i])),
                      "%s differs between %s and %s", names[i], a, b);
}

const char *edited(const char *text, const char *old, const char *replacement) {
    const char *at = strstr(text, old);
    ck_assert_msg(at, "no '%s' to replace", old);
    return pool_format(test_pool(), "%.*s%s%s", (int)(at - text), text, replacement,
                       at + strlen(old));
}

json_t *parsed_json(const char *text) {
    static json_t *all; // keeps them reachable for the leak checker
    json_error_t problem;
    json_t *json = json_loads(text, 0, &problem);
    ck_assert_msg(json, "not JSON: %s", problem.text);
    all = all ? all : json_array();
    json_array_append_new(all, json);
    return json;
}

void write_grey_png(const char *name, int height, int width, const unsigned char *pixels) {
    png_image image = {.version = PNG_IMAGE_VERSION, .width = width, .height = height};
    ck_assert(png_image_write_to_file(&image, test_text_file(name, ""), 0, pixels, 0, NULL));
}

unsigned char *read_grey_png(const char *name, int height, int width) {
    png_image image = {.version = PNG_IMAGE_VERSION};
    ck_assert_msg(png_image_begin_read_from_file(&image, test_path(name)), "%s", image.message);
    ck_assert(image.format == PNG_FORMAT_GRAY);
    ck_assert(image.height == (unsigned)height && image.width == (unsigned)width);
    unsigned char *pixels = pool_allocate(test_pool(), height, width);
    ck_assert(png_image_finish_read(&image, NULL, pixels, 0, NULL));
    return pixels;
}

const char *write_segmentation_data(const char *folder, int count, int height, int width) {
    Pool *pool = test_pool();
    TestRandom random = {1};
    unsigned char *image = pool_allocate(pool, height, width);
    unsigned char *mask = pool_allocate(pool, height, width);
    for (int number = 1; number <= count; number++) {
        for (int i = 0; i < height * width; i++) {
            image[i] = draw_int(&random, 0, 255);
            mask[i] = image[i] > 140 ? 255 : 7;
        }
        write_grey_png(pool_format(pool, "%s/images/%d.png", folder, number), height, width, image);
        write_grey_png(pool_format(pool, "%s/masks/%d.png", folder, number), height, width, mask);
    }
    return edited(tiny_unet, "generate = cells\nsize = 16\nsamples = 10\nval_samples = 3",
                  "train = d/images\ntrain_labels = d/masks\nval_split = 0.25\ncrop = 8");
}

void flip_bit(const char *name, long offset) {
    size_t size = 0;
    char *bytes = contents_of(name, &size);
    bytes[offset < 0 ? (long)size + offset : offset] ^= 1;
    test_file(name, bytes, size);
}
