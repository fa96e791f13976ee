// Small files that claim, or expand to, far more than the limits. The command must refuse each
// within a second of processor time and 512 MiB of address space, half of which it reserves for
// data.
#include "tests/faults/forgery.h"
#include "tests/faults/images.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <zlib.h>

enum { MEMORY_CAP = 512 << 20, MIB = 1 << 20, MOST_TRIES = 5 };

static double seconds_of_children(void) {
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

static const char *quickly(int status, const char *words) {
    struct rlimit usual;
    getrlimit(RLIMIT_AS, &usual);
    if (!is_sanitized())
        setrlimit(RLIMIT_AS, &(struct rlimit){MEMORY_CAP, usual.rlim_max});
    Outcome outcome;
    double seconds;
    // Even CPU time can triple for a while on a busy host.
    int tries = is_sanitized() ? 1 : MOST_TRIES;
    do {
        double start = seconds_of_children();
        outcome = dettrain("%s --threads 1 --device cpu", words);
        seconds = seconds_of_children() - start;
    } while (seconds >= 1 && --tries);
    setrlimit(RLIMIT_AS, &usual);
    ck_assert_msg(seconds < 1 || is_sanitized(), "%.2f s: %.999s", seconds, outcome.err);
    return outcome_of_failure(outcome, status);
}

static void assert_refused(const char *words, const char *cause) {
    const char *message = quickly(2, words);
    ck_assert_msg(strstr(message, cause), "\"%s\" is not in \"%.999s\"", cause, message);
}

static const char *plan_with_data(const char *keys) {
    test_text_file("m.cfg", pool_format(test_pool(),
                                        "[data]\n%s\n[train]\nsteps=1\n[model]\nflatten\n"
                                        "z = dense units=2\nsoftmax_xent z label\n",
                                        keys));
    return "plan m.cfg";
}

// Copies of `format`, with each # replaced by the count from 0, and each + by the count from 1.
static const char *repeated(const char *format, int count) {
    char *text = pool_allocate(test_pool(), count + 1, strlen(format) + 16);
    char *end = text;
    for (int i = 0; i < count; i++)
        for (const char *at = format; *at; at++)
            end += *at == '#'   ? sprintf(end, "%d", i)
                   : *at == '+' ? sprintf(end, "%d", i + 1)
                                : (*end = *at, 1);
    return text;
}

// Each of the blocks t0 to t16 uses the next twice, so `leaf` is used 131,072 times.
static const char *plan_with_tower(const char *blocks, const char *leaf) {
    test_text_file("m.cfg",
                   pool_format(test_pool(), "[train]\nsteps=1\n%s[block t17]\n%s\n%s[model]\nt0\n",
                               repeated("[block t#]\na = t+\nb = t+\n", 17), leaf, blocks));
    return "plan m.cfg";
}

TEST(blocks_that_use_themselves) {
    assert_refused(plan_with_tower("", "t17"), "block 't17' uses itself");
    assert_refused(plan_with_tower("", "relu\nt0"), "block 't0' uses itself");
}

TEST(blocks_that_multiply) {
    Pool *pool = test_pool();
    assert_refused(plan_with_tower("", "relu\nrelu\nrelu"), "more than 100000 layers");
    // Chains of blocks, parameters, substitutions and inputs are work that adds no layers.
    const char *chain =
        pool_format(pool, "%s[block c12]\nrelu\n", repeated("[block c#]\nc+\n", 12));
    assert_refused(plan_with_tower(chain, "c0"), "blocks expand to");
    const char *parameters = pool_format(pool, "[block p %s]\nrelu\n", repeated("k#=1 ", 2000));
    assert_refused(plan_with_tower(parameters, "p"), "blocks expand to");
    const char *blanks = pool_format(pool, "[block p %s e=,]\nrelu x=%s\n", repeated("k#=1 ", 200),
                                     repeated("$e", 8000));
    assert_refused(plan_with_tower(blanks, "p"), "needs a value");
    assert_refused(plan_with_tower("", pool_format(pool, "relu %s", repeated("k#=1 ", 256))),
                   "blocks expand to");
    assert_refused(
        plan_with_tower("", pool_format(pool, "x = relu\nconcat %s", repeated("x ", 64))),
        "blocks expand to");
}

static const char *const overflowing_models[][3] = {
    {"size = 16777216", "relu", "at most 268435456 values"},
    {"size = 16384\nsamples = 16777216", "relu", "set TMPDIR"},
    {"", "conv filters=16777216 size=1", "limit"},
    {"", "conv filters=4294967298 size=1", "expected a whole number"},
    {"", "conv filters=2 size=4294967299", "size="},
    {"", "flatten\ndense units=16777216\ndense units=16777216", "2^32 weights"},
    {"", "upsample scale=64\nupsample scale=64\nupsample scale=64\nupsample scale=64", "limit"},
};

REPEATED_TEST(sizes_that_overflow_in_a_model_file, COUNT_OF(overflowing_models)) {
    const char *const *row = overflowing_models[_i];
    test_text_file("m.cfg",
                   pool_format(test_pool(),
                               "[data]\ngenerate = shapes\n%s\n[train]\nsteps=1\n[model]\n%s\n"
                               "z = flatten\nsoftmax_xent z label\n",
                               *row[0] ? row[0] : "samples = 2", row[1]));
    assert_refused("plan m.cfg", row[2]);
}

TEST(a_huge_window_is_planned_without_tables) {
    test_text_file("m.cfg", "[data]\ngenerate = shapes\nsamples = 2\n[train]\nsteps = 1\n[model]\n"
                            "conv filters=16 size=1\nconv filters=16 size=2049\nz = globalpool\n"
                            "softmax_xent z label\n");
    quickly(0, "plan m.cfg");
}

TEST(planning_does_not_try_each_tap_at_each_position) {
    test_text_file("m.cfg",
                   "[data]\ngenerate = signals\nsize = 400000\nsamples = 1\nval_samples = 0\n"
                   "[train]\nbatch = 1\nsteps = 1\n[model]\nconv filters=2 size=1\n"
                   "conv filters=2 size=2000\nz = globalpool\nsoftmax_xent z label\n");
    quickly(0, "plan m.cfg");
}

static const char *const overflowing_arrays[][3] = {
    {"<f8", "4294967297,", "past the limit"},
    {"<f8", "2,4294967296,4294967296", "past the limit"},
    {"<f8", "99999999999999999999,2", "past the limit"},
    {"<f8", "2,-1", "empty"},
    {"<f4", "1073741824,1048576", "set TMPDIR"},
    {"<f8", "1,4096,4096,4", "truncated"},
    {"<f8", "F1,4096,4096,4", "truncated"},
};

REPEATED_TEST(sizes_that_overflow_in_an_array, COUNT_OF(overflowing_arrays)) {
    const char *const *row = overflowing_arrays[_i];
    size_t size = 0;
    write_npy("x.npy", row[0], row[1], "12345678", 8);
    const char *bytes = file_bytes("x.npy", &size);
    write_gzip("x.npy.gz", bytes, size);
    write_npz((const char *[]){"x.npy", "x.npy"}, 2);
    assert_refused(plan_with_data("train = x.npy"), row[2]);
    assert_refused(plan_with_data("train = x.npy.gz"), row[2]);
    assert_refused(plan_with_data("train = a.npz"), row[2]);
}

TEST(sizes_that_overflow_in_an_idx_file) {
    test_file("x", "\0\0\x0E\4\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF",
              20);
    assert_refused(plan_with_data("train = x"), "past the limit");
}

// `start` and then 4 GiB of `filler`, as gzip members end to end.
static void write_gzip_bomb(const char *name, const char *start, size_t start_size, char filler) {
    size_t size = 0;
    write_gzip("member", memset(pool_allocate(test_pool(), MIB, 1), filler, MIB), MIB);
    const char *member = file_bytes("member", &size);
    write_gzip(name, start, start_size);
    FILE *file = fopen(test_path(name), "ae");
    for (int i = 0; i < 4096; i++)
        fwrite(member, 1, size, file);
    fclose(file);
}

TEST(gzip_files_that_go_on) {
    static const char rows[] = "a,label\n1,0\n";
    const char *words = plan_with_data("train = x.gz");
    write_gzip_bomb("x.gz", rows, strlen(rows), '7');
    assert_refused(words, "longer than the limit");
    write_gzip_bomb("x.gz", rows, strlen(rows), ',');
    assert_refused(words, "longer than the limit");
    write_gzip_bomb("x.gz", rows, strlen(rows), '\n');
    assert_refused(words, "empty lines");
    write_gzip_bomb("x.gz", "\0\0\x08\1\0\0\0\2", 8, 0);
    assert_refused(words, "more bytes than the header declares");
}

TEST(an_archive_member_that_goes_on) {
    size_t size = MIB / 2;
    write_npy("x.npy", "<f4", "2,2", pool_allocate(test_pool(), size, 1), size);
    write_npz((const char *[]){"x.npy", "x.npy"}, 2);
    assert_refused(plan_with_data("train = a.npz"), "more bytes than the header declares");
}

static FILE *start_png(uint32_t side, int bits, bool paletted) {
    FILE *file = fopen(test_text_file("d/0/a.png", "\x89PNG\r\n\x1A\n"), "ae");
    char header[17] = "IHDR";
    memcpy(header + 4, (uint32_t[]){htobe32(side), htobe32(side)}, 8);
    header[12] = (char)bits;
    header[13] = paletted ? 3 : 0;
    put_png_chunk(file, header, sizeof header);
    if (paletted)
        put_png_chunk(file, "PLTEabcdef", 10);
    return file;
}

// A chunk of `start` and then `count` deflated zeros.
static const void *deflated_chunk(const char *start, size_t start_size, size_t count,
                                  size_t *size) {
    uLongf room = compressBound(count);
    unsigned char *chunk = pool_allocate(test_pool(), start_size + room, 1);
    memcpy(chunk, start, start_size);
    ck_assert_int_eq(
        compress(chunk + start_size, &room, pool_allocate(test_pool(), count, 1), count), Z_OK);
    *size = start_size + room;
    return chunk;
}

static void finish_png(FILE *file, size_t pixel_bytes) {
    size_t size = 0;
    const void *chunk = deflated_chunk("IDAT", 4, pixel_bytes, &size);
    put_png_chunk(file, chunk, size);
    put_png_chunk(file, "IEND", 4);
    fclose(file);
}

TEST(png_files_that_expand) {
    const char *words = plan_with_data("train = d\nclasses = 2");
    finish_png(start_png(1U << 30, 8, false), MIB);
    assert_refused(words, "past the limit");
    finish_png(start_png(16384, 1, true), MIB); // within it until the palette is applied
    assert_refused(words, "16384x16384x3 is past the limit");

    // 6 GB of text beside one pixel is never unpacked.
    size_t size = 0;
    const void *text = deflated_chunk("zTXtkey\0\0", 9, 7 * MIB, &size);
    FILE *file = start_png(1, 8, false);
    for (int i = 0; i < 900; i++)
        put_png_chunk(file, text, size);
    finish_png(file, 2);
    quickly(0, words);
}

TEST(tiff_files_that_expand) {
    const char *words = plan_with_data("train = d\nclasses = 2");
    size_t size = 0;
    void *zeros = (void *)deflated_chunk("", 0, 16 * MIB, &size);
    TIFF *tiff = start_tiff("d/0/a.tif", 1U << 20, 1U << 20);
    TIFFWriteRawStrip(tiff, 0, zeros, (tmsize_t)size);
    TIFFClose(tiff);
    assert_refused(words, "past the limit");

    // One row of pixels, in tiles that are a million rows tall.
    tiff = start_tiff("d/0/a.tif", 1, 16 * 256);
    TIFFSetField(tiff, TIFFTAG_TILEWIDTH, 16);
    TIFFSetField(tiff, TIFFTAG_TILELENGTH, MIB);
    for (int i = 0; i < 256; i++)
        TIFFWriteRawTile(tiff, i, zeros, (tmsize_t)size);
    TIFFClose(tiff);
    assert_refused(words, "past the limit");
}

TEST(a_jpeg_file_of_many_scans) {
    size_t size = 0;
    write_jpeg("d/0/a.jpg", 1, true);
    const char *bytes = file_bytes("d/0/a.jpg", &size);
    // The first scan ends where the next one's Huffman table begins. This one repeats it.
    const char *scan = memmem(bytes, size, "\xFF\xDA", 2);
    const char *end = memmem(scan, bytes + size - scan, "\xFF\xC4", 2);
    char *copy = pool_copy(test_pool(), scan, end - scan);
    copy[9] = 0; // all of the bits, so that no refinement is due
    FILE *file = fopen(test_file("d/0/a.jpg", bytes, scan - bytes), "ae");
    for (int i = 0; i < 1000; i++)
        fwrite(copy, 1, end - scan, file);
    fclose(file);
    assert_refused(plan_with_data("train = d\nclasses = 2"), "limit of 100 scans");
}

static const char *const forgeries[][3] = {
    {"units=9", "units=9999999", "has another shape"},
    {"\"input_shape\":\"12x12x1", "\"input_shape\":\"8388608x256x1", "no valid input_shape"},
    {"\"shape\":[9,144]", "\"shape\":[4294967296,4294967296]", "malformed"},
    {"\"data_offsets\":[0,", "\"data_offsets\":[9223372036854775807,", "malformed"},
    {"val_samples = 12", "val_samples = 16777216\\nchannels = 1024", "set TMPDIR"},
};

REPEATED_TEST(sizes_that_overflow_in_a_checkpoint, COUNT_OF(forgeries)) {
    test_text_file("m.cfg", tiny_classifier);
    succeeds("m.cfg train.steps=1 --out run");
    forge_checkpoint("run/final.safetensors", "x", forgeries[_i][0], forgeries[_i][1]);
    assert_refused("eval x", forgeries[_i][2]);
}

TEST(a_log_of_many_columns_and_rows) {
    test_text_file("m.cfg", tiny_classifier);
    succeeds("m.cfg train.steps=1 --out run");
    test_text_file("run/metrics.csv", pool_format(test_pool(), "%s%s", repeated("a,", 100000),
                                                  repeated("\n", 100000)));
    assert_refused("summary run", "more than 64 columns");
}
