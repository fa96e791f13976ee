// safetensors files, and checkpoints as `inspect`, `predict` and `init` read them.
#include "tests/fuzz/harness.h"
#include "tools/dettrain/commands.h"
#include "tools/dettrain/experiment.h"

#include <ctype.h>

enum { LENGTH_BYTES = 8, CHECKSUM_OFFSET = 37, CHECKSUM_DIGITS = 64, MOST_PREDICTED_VALUES = 4096 };

static const char path[] = "x.safetensors";

// Anyone can compute the length and the checksum, so they must not stop the search. If the header
// ends in a newline, they are put right.
static void put_sealed(const uint8_t *bytes, size_t size) {
    Pool pool = {0};
    uint8_t *copy = pool_copy(&pool, bytes, size);
    const uint8_t *newline = size > CHECKSUM_OFFSET + CHECKSUM_DIGITS
                                 ? memchr(copy + LENGTH_BYTES, '\n', size - LENGTH_BYTES)
                                 : NULL;
    if (newline) {
        memcpy(copy, &(uint64_t){newline + 1 - copy - LENGTH_BYTES}, LENGTH_BYTES);
        memset(copy + CHECKSUM_OFFSET, '0', CHECKSUM_DIGITS);
        memcpy(copy + CHECKSUM_OFFSET, sha256_of(copy, size).hex, CHECKSUM_DIGITS);
    }
    put_file(path, copy, size);
    pool_release(&pool);
}

static void start_from(Experiment *experiment) {
    Error error = {0};
    InitialWeights weights = {0};
    bool opened =
        initial_weights_open(&weights, experiment->graph, &(FineTuneOptions){.init = path},
                             &experiment->file.train, &error);
    require_verdict(
        opened && initial_weights_load(&weights, experiment->graph, &experiment->state, &error),
        &error);
    initial_weights_close(&weights);
}

static bool is_light(const Experiment *experiment) {
    size_t values = shape_size(dataset_sample_shape(experiment->data, SPLIT_TEST, 0).input);
    for (int i = 0; i < experiment->graph->layer_count; i++)
        values += shape_size(experiment->graph->layers[i]->shape);
    return values <= MOST_PREDICTED_VALUES;
}

// Resizing to thousands of pixels a side is within the limits, and only slow.
static bool asks_for_large_images(const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size;
    for (const uint8_t *at = bytes; (at = memmem(at, end - at, "size", strlen("size")));)
        for (int digits = 0; ++at < end && *at != '\\';)
            if ((digits = isdigit(*at) ? digits + 1 : 0) > 2 || (*at == 'e' && isdigit(at[-1])))
                return true;
    return false;
}

static void load_for(const char *input) {
    Error error = {0};
    Experiment experiment = {0};
    Arguments arguments = {.files = (const char *[]){path, input},
                           .file_count = 2,
                           .device = DEVICE_CPU,
                           .given = OPTION_QUIET};
    bool loaded = experiment_for_evaluation(&experiment, &arguments, &error);
    require_verdict(loaded, &error);
    bool light = loaded && is_light(&experiment);
    if (loaded)
        start_from(&experiment);
    experiment_close(&experiment);
    if (!light)
        return;
    // Weights may overflow, which is a failure and not bad input.
    arguments.out = input[0] == 'a' ? "out.png" : "out.csv";
    if (!command_predict(&arguments, &error)) {
        arguments.out = "out.csv";
        command_predict(&arguments, &(Error){0});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char table[] = "a,b\n1,x\n,y\n";
    put_sealed(bytes, size);
    Error error = {0};
    Arguments arguments = {
        .files = (const char *[]){path}, .file_count = 1, .given = size % 2 ? OPTION_JSON : 0};
    bool read = command_inspect(&arguments, &error);
    require_verdict(read, &error);
    if (!read || asks_for_large_images(bytes, size))
        return 0;
    put_file("x.csv", table, strlen(table));
    load_for(memmem(bytes, size, "table", strlen("table")) ? "x.csv" : "a.png");
    return 0;
}
