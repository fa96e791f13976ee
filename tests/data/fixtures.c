#include "tests/data/fixtures.h"

#include "runtime/files.h"
#include "runtime/text.h"

#include <jpeglib.h>
#include <png.h>
#include <stdarg.h>
#include <zip.h>
#include <zlib.h>

Settings *data_settings(const char *text) {
    Settings *settings = POOL_NEW(test_pool(), Settings, 1);
    *settings = (Settings){.pool = test_pool(), .owner = "[data]", .place = {"model.cfg", 1}};
    int count = 0;
    const char **words = split_words(test_pool(), text, " ", &count);
    Setting setting = {.place = {"model.cfg", 1},
                       .folder = parent_folder(test_pool(), test_path("x"))};
    for (int i = 0; i < count; i++) {
        const char *equals = strchr(words[i], '=');
        if (equals) {
            setting.key = pool_format(test_pool(), "%.*s", (int)(equals - words[i]), words[i]);
            setting.place.line++;
        }
        setting.value =
            equals ? equals + 1 : pool_format(test_pool(), "%s %s", setting.value, words[i]);
        settings_override(settings, setting);
    }
    return settings;
}

// Tests leave their datasets open, so this list keeps leak checkers from counting them.
static Dataset **opened;
static int opened_count;

Dataset *open_with(DatasetOptions options, const char *text) {
    Error error = {0};
    options.quiet = true;
    Dataset *dataset = dataset_open(data_settings(text), options, &error);
    ck_assert_msg(dataset, "%s: %s", text, error.message);
    return *POOL_PUSH(test_pool(), opened, opened_count) = dataset;
}

Dataset *open_data(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return open_with((DatasetOptions){0}, text);
}

const char *refusal(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Error *error = POOL_NEW(test_pool(), Error, 1);
    ck_assert_msg(!dataset_open(data_settings(text), (DatasetOptions){.quiet = true}, error),
                  "%s was accepted", text);
    ck_assert_int_eq(error->kind, ERROR_INPUT);
    return error->message;
}

Batch new_batch(SampleShape shape, int count) {
    return (Batch){POOL_NEW(test_pool(), float, count *shape_size(shape.input)),
                   POOL_NEW(test_pool(), float, count *shape_size(shape.label))};
}

Batch whole_sample(Dataset *dataset, Split split, int index) {
    ck_assert_int_lt(index, dataset_info(dataset)->counts[split]);
    Batch batch = new_batch(dataset_sample_shape(dataset, split, index), 1);
    dataset_samples(dataset, split, index, 1, batch);
    return batch;
}

Batch training_batch(Dataset *dataset, uint64_t seed, int64_t step, int size) {
    Batch batch = new_batch(dataset_info(dataset)->training, size);
    dataset_training_batch(dataset, seed, step, size, batch);
    return batch;
}

void assert_floats(const float *actual, const float *expected, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (actual[i] != expected[i])
            ck_abort_msg("value %zu is %.9g, not %.9g", i, (double)actual[i], (double)expected[i]);
}

void assert_same_data(Dataset *a, Dataset *b) {
    ck_assert_str_eq(dataset_info(a)->fitted, dataset_info(b)->fitted);
    ck_assert_str_eq(dataset_info(a)->digests[SPLIT_TRAIN].hex,
                     dataset_info(b)->digests[SPLIT_TRAIN].hex);
}

Picture random_picture(TestRandom *random, int height, int width, int channels, int bits) {
    int *levels = POOL_NEW(test_pool(), int, (size_t)height *width *channels);
    for (int i = 0; i < height * width * channels; i++)
        levels[i] = draw_int(random, 0, (1 << bits) - 1);
    return (Picture){height, width, channels, bits, levels, NULL};
}

Picture grey_picture(int height, int width, const int *levels) {
    return (Picture){height, width, 1, 8, levels, NULL};
}

void assert_picture(Dataset *dataset, int index, Picture picture) {
    Shape shape = {2, picture.height, picture.width, picture.palette ? 3 : picture.channels};
    ck_assert(shape_equal(dataset_sample_shape(dataset, SPLIT_TRAIN, index).input, shape));
    float *expected = POOL_NEW(test_pool(), float, shape_size(shape));
    double top = picture.palette ? 255 : (1 << picture.bits) - 1;
    for (size_t i = 0; i < shape_size(shape); i++) {
        int level =
            picture.palette ? picture.palette[picture.levels[i / 3]][i % 3] : picture.levels[i];
        expected[i] = (float)(level / top);
    }
    assert_floats(whole_sample(dataset, SPLIT_TRAIN, index).inputs, expected, shape_size(shape));
}

void write_png(const char *name, Picture picture, bool interlaced) {
    static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGBA};
    FILE *file = fopen(test_file(name, "", 0), "we");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, picture.width, picture.height, picture.bits,
                 picture.palette ? PNG_COLOR_TYPE_PALETTE : types[picture.channels - 1], interlaced,
                 0, 0);
    if (picture.palette)
        png_set_PLTE(png, info, (png_const_colorp)picture.palette, min_int(16, 1 << picture.bits));
    png_set_gAMA(png, info, 0.8); // must change nothing
    int length = picture.width * picture.channels;
    png_bytep *rows = POOL_NEW(test_pool(), png_bytep, picture.height);
    for (int y = 0; y < picture.height; y++) {
        png_bytep next = rows[y] = pool_allocate(test_pool(), length, 2);
        for (int i = y * length; i < (y + 1) * length; i++) {
            if (picture.bits == 16)
                *next++ = picture.levels[i] >> 8;
            *next++ = picture.levels[i];
        }
    }
    png_set_rows(png, info, rows);
    png_write_png(png, info, PNG_TRANSFORM_PACKING, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(file);
}

void write_jpeg(const char *name, int orientation, bool progressive) {
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors;
    FILE *file = fopen(test_file(name, "", 0), "we");
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = 24;
    jpeg.image_height = 16;
    jpeg.input_components = 1;
    jpeg.in_color_space = JCS_GRAYSCALE;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    if (progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    JOCTET exif[] = "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0?\0\0\0\0\0";
    exif[25] = orientation;
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif);
    for (int y = 0; y < 16; y++) {
        JSAMPLE row[24];
        for (int x = 0; x < 24; x++)
            row[x] = 10 + y / 8 * 30 + x / 8 * 10;
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){row}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    fclose(file);
}

// A shape that starts with F is in Fortran order.
void write_npy(const char *name, const char *type, const char *shape, const void *values,
               size_t size) {
    bool fortran = *shape == 'F';
    const char *dictionary =
        pool_format(test_pool(), "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", type,
                    fortran ? "True" : "False", shape + fortran);
    char *bytes = pool_allocate(test_pool(), 129 + size, 1);
    snprintf(bytes, 129, "\x93NUMPY\1%c%c%c%-117s\n", 0, 118, 0, dictionary);
    memcpy(bytes + 128, values, size);
    test_file(name, bytes, 128 + size);
}

void write_npz(const char *const *members, int count) {
    zip_t *archive = zip_open(test_path("a.npz"), ZIP_CREATE | ZIP_TRUNCATE, NULL);
    for (int i = 0; i < count; i += 2) {
        size_t size = 0;
        const char *bytes = file_bytes(members[i + 1], &size);
        ck_assert_int_ge(
            zip_file_add(archive, members[i], zip_source_buffer(archive, bytes, size, 0), 0), 0);
    }
    ck_assert_int_eq(zip_close(archive), 0);
}

void write_gzip(const char *name, const void *bytes, size_t size) {
    gzFile file = gzopen(test_path(name), "wb");
    ck_assert_int_eq(gzwrite(file, bytes, size), size);
    ck_assert_int_eq(gzclose(file), Z_OK);
}

const char *file_bytes(const char *name, size_t *size) {
    Error error = {0};
    const char *bytes = read_file(test_pool(), test_path(name), 1 << 20, size, &error);
    ck_assert_msg(bytes, "%s", error.message);
    return bytes;
}
