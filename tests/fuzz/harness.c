#include "tests/fuzz/harness.h"

#include "runtime/files.h"
#include "runtime/text.h"

#include <ctype.h>
#include <ftw.h>
#include <math.h>
#include <png.h>
#include <unistd.h>

// The store spills to disk past the first of these.
enum { STORE_BYTES = 1 << 14, LARGEST_SAMPLE_READ = 1 << 16, BATCH = 2 };

static char folder[4096];

void require_at(bool holds, const char *condition, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: not so: %s\n", file, line, condition);
    abort();
}

void require_verdict(bool accepted, const Error *error) {
    if (accepted ? error->kind != ERROR_NONE : error->kind != ERROR_INPUT || !*error->message)
        require_at(false, error->message, __FILE__, __LINE__);
}

void put_file(const char *name, const void *bytes, size_t size) {
    unlink(name);
    FILE *file = fopen(name, "we");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void) { nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS); }

int LLVMFuzzerInitialize(int *count, char ***words) {
    (void)count, (void)words;
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/dettrain-fuzz-XXXXXX", temporary ? temporary : "/tmp");
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && atexit(remove_folder) == 0);
    // For list files to name, and for checkpoints to be applied to.
    static const unsigned char pixels[16] = {0, 255, 0, 255, 255};
    for (char name[] = "a.png"; *name <= 'c'; ++*name) {
        png_image image = {.version = PNG_IMAGE_VERSION, .width = 4, .height = 4};
        REQUIRE(png_image_write_to_file(&image, name, 0, pixels, 0, NULL));
    }
    return 0;
}

// One mutation in four replaces a number in the text with one near a limit.
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    size_t start = size ? rand_r(&seed) % size : 0;
    while (start < size && !isdigit(bytes[start]))
        start++;
    size_t end = start;
    while (end < size && isdigit(bytes[end]))
        end++;
    char number[24];
    int bits = rand_r(&seed) % 4 ? 26 : 64;
    int shift = rand_r(&seed) % bits;
    size_t length = sprintf(number, "%llu", (1ULL << shift) + rand_r(&seed) % 3 - 1);
    if (start == size || size + length > capacity || rand_r(&seed) % 4)
        return LLVMFuzzerMutate(bytes, size, capacity);
    memmove(bytes + start + length, bytes + end, size - end);
    memcpy(bytes + start, number, length);
    return size - (end - start) + length;
}

// No key may name a file or ask for much work.
static Settings read_keys(Pool *pool, const char *line) {
    static const char *const keys[] = {
        "label",  "columns",  "categorical", "missing",        "header",        "decimal",
        "shape",  "channels", "classes",     "channels_first", "val_split",     "split",
        "ignore", "flip",     "normalize",   "lookalikes",     "mask_threshold"};
    Settings settings = {.pool = pool, .owner = "[data]"};
    int count = 0;
    const char **words = split_words(pool, line, ";", &count);
    for (int i = 0; i < count; i++) {
        char *value = pool_format(pool, "%s", words[i]);
        const char *key = strsep(&value, "=");
        if (value && find_word(key, keys, COUNT_OF(keys)) >= 0)
            settings_override(&settings, (Setting){.key = key, .value = value});
    }
    return settings;
}

static void read_samples(Pool *pool, Dataset *dataset) {
    const DatasetInfo *info = dataset_info(dataset);
    size_t inputs = BATCH * shape_size(info->training.input);
    size_t labels = BATCH * shape_size(info->training.label);
    REQUIRE(inputs > 0 && labels > 0 && info->counts[SPLIT_TRAIN] > 0);
    if (inputs + labels > LARGEST_SAMPLE_READ)
        return;
    Batch batch = {POOL_NEW(pool, float, inputs), POOL_NEW(pool, float, labels)};
    dataset_training_batch(dataset, 1, 0, BATCH, batch);
    for (size_t i = 0; i < inputs; i++)
        REQUIRE(!isnan(batch.inputs[i]));
    for (size_t i = 0; i < labels; i++)
        REQUIRE(isfinite(batch.labels[i]) && (!info->classes || batch.labels[i] < info->classes));
}

// As `predict` does, with what training fitted.
static void reopen(Pool *pool, const char *line, const char *path, DatasetOptions options) {
    Error error = {0};
    Settings settings = read_keys(pool, line);
    Dataset *dataset = dataset_open_inputs(&settings, options, &path, 1, &error);
    require_verdict(dataset, &error);
    dataset_close(dataset);
}

void fuzz_dataset(const uint8_t *bytes, size_t size, const char *extension) {
    static const char mark[] = "<labels>";
    const uint8_t *end = bytes + size;
    const uint8_t *newline = memchr(bytes, '\n', size);
    if (!newline)
        return;
    Pool pool = {0};
    const char *line = pool_format(&pool, "%.*s", (int)(newline - bytes), bytes);
    Settings settings = read_keys(&pool, line);
    const uint8_t *inputs = newline + 1;
    const uint8_t *labels = memmem(inputs, end - inputs, mark, strlen(mark));
    const char *path = pool_format(&pool, "x.%s", strstr(line, "zip") ? "npz" : extension);
    put_file(path, inputs, (labels ? labels : end) - inputs);
    settings_override(&settings, (Setting){.key = "train", .value = path});
    if (labels) {
        const char *labels_path = pool_format(&pool, "y.%s", extension);
        put_file(labels_path, labels + strlen(mark), end - labels - strlen(mark));
        settings_override(&settings, (Setting){.key = "train_labels", .value = labels_path});
    }
    Error error = {0};
    DatasetOptions options = {
        .real_labels = strstr(line, "real"), .quiet = true, .memory = STORE_BYTES};
    Dataset *dataset = dataset_open(&settings, options, &error);
    require_verdict(dataset, &error);
    if (dataset) {
        read_samples(&pool, dataset);
        options.fitted = dataset_info(dataset)->fitted;
        reopen(&pool, line, path, options);
    }
    dataset_close(dataset);
    pool_release(&pool);
}
