#include "tests/data/fixtures.h"

#include <stdio.h>

#include <math.h>
#include <tiffio.h>
#include <zlib.h>

static const uint8_t PALETTE[16][3] = {
    {9, 8, 7}, {255, 0, 0}, {0, 128, 0}, {1, 2, 3}, [15] = {4, 5, 6}};

static const int PNG_KINDS[][3] = { // channels, bits, paletted
    {1, 1, 0}, {1, 2, 0},  {1, 4, 0}, {1, 8, 0},  {1, 16, 0}, {2, 8, 0}, {2, 16, 0},
    {3, 8, 0}, {3, 16, 0}, {4, 8, 0}, {4, 16, 0}, {1, 1, 1},  {1, 2, 1}, {1, 4, 1}};

REPEATED_TEST(every_kind_of_png_gives_its_values, 2 * COUNT_OF(PNG_KINDS)) {
    TestRandom random = {_i};
    const int *kind = PNG_KINDS[_i / 2];
    Picture picture = random_picture(&random, 5 + _i % 7, 3 + _i, kind[0], kind[1]);
    picture.palette = kind[2] ? PALETTE : NULL;
    write_png("set/0/a.png", picture, _i % 2);
    assert_picture(open_data("train=set classes=2 channels=%s",
                             (const char *[]){"", "2", "", "4"}[kind[0] - 1]),
                   0, picture);
}

typedef struct {
    const char *mode;
    int tile, compression;
    bool planes;
} TiffLayout;

// One strip or tile of one plane, packed from the top bit down unless its values are whole bytes.
static uint8_t *tiff_block(Picture picture, int top, int left, int height, int width, int plane,
                           size_t *size) {
    int channels = plane < 0 ? picture.channels : 1;
    size_t row_bytes = ((size_t)width * channels * picture.bits + 7) / 8;
    uint8_t *block = pool_allocate(test_pool(), height, row_bytes);
    *size = height * row_bytes;
    for (int y = 0; y < min_int(height, picture.height - top); y++)
        for (int i = 0; i < min_int(width, picture.width - left) * channels; i++) {
            int level =
                picture
                    .levels[((top + y) * picture.width + left + i / channels) * picture.channels +
                            (plane < 0 ? i % channels : plane)];
            level = picture.bits == 16 ? __builtin_bswap16(level) : level;
            for (int bit = 0, at = i * picture.bits; bit < picture.bits; bit++, at++)
                block[y * row_bytes + at / 8] |= (level >> (picture.bits - 1 - bit) & 1)
                                                 << (7 - at % 8);
        }
    return block;
}

static void describe_page(TIFF *tiff, Picture picture) {
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, picture.width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, picture.height);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, picture.channels);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, picture.bits);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC,
                 picture.channels == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
}

static void write_page(TIFF *tiff, Picture picture, TiffLayout layout) {
    describe_page(tiff, picture);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, layout.compression);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG,
                 layout.planes ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    int height = layout.tile ? layout.tile : 4;
    int width = layout.tile ? layout.tile : picture.width;
    TIFFSetField(tiff, layout.tile ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, height);
    if (layout.tile)
        TIFFSetField(tiff, TIFFTAG_TILEWIDTH, width);
    for (int plane = 0, index = 0; plane < (layout.planes ? picture.channels : 1); plane++)
        for (int top = 0; top < picture.height; top += height)
            for (int left = 0; left < picture.width; left += width) {
                size_t size = 0;
                int rows = layout.tile ? height : min_int(height, picture.height - top);
                uint8_t *block =
                    tiff_block(picture, top, left, rows, width, layout.planes ? plane : -1, &size);
                ck_assert_int_eq((layout.tile ? TIFFWriteEncodedTile
                                              : TIFFWriteEncodedStrip)(tiff, index++, block, size),
                                 size);
            }
    ck_assert(TIFFWriteDirectory(tiff));
}

static void write_tiff(const char *name, const Picture *pages, int count, TiffLayout layout) {
    TIFF *tiff = TIFFOpen(test_file(name, "", 0), layout.mode);
    for (int i = 0; i < count; i++)
        write_page(tiff, pages[i], layout);
    TIFFClose(tiff);
}

static const TiffLayout TIFF_LAYOUTS[] = {{"wl", 0, COMPRESSION_NONE, false},
                                          {"wb", 0, COMPRESSION_LZW, true},
                                          {"w8", 16, COMPRESSION_ADOBE_DEFLATE, false},
                                          {"wb", 16, COMPRESSION_PACKBITS, true}};

REPEATED_TEST(every_tiff_layout_gives_its_pages, 6 * COUNT_OF(TIFF_LAYOUTS)) {
    static const int kinds[][2] = {{1, 1}, {1, 4}, {1, 8}, {3, 8}, {3, 16}, {5, 16}};
    TestRandom random = {_i};
    Picture pages[3];
    for (int i = 0; i < 3; i++)
        pages[i] = random_picture(&random, 18 + i, 35 - i, kinds[_i % 6][0], kinds[_i % 6][1]);
    write_tiff("set/0/a.tif", pages, 3, TIFF_LAYOUTS[_i / 6]);
    Dataset *dataset = open_data("train=set classes=2 crop=4");
    for (int i = 0; i < 3; i++)
        assert_picture(dataset, i, pages[i]);
    ck_assert_int_eq(dataset_sample_origin(dataset, SPLIT_TRAIN, 2).number, 3);
}

TEST(twelve_bit_tiffs_span_zero_to_one) {
    write_tiff("set/0/a.tif", &(Picture){1, 3, 1, 12, (int[]){0, 1365, 4095}, NULL}, 1,
               TIFF_LAYOUTS[0]);
    assert_values(whole_sample(open_data("train=set classes=2"), SPLIT_TRAIN, 0).inputs, 0, 1 / 3.F,
                  1);
}

static void write_float_tiff(float last) {
    TIFF *tiff = TIFFOpen(test_file("set/0/a.tif", "", 0), "wb");
    describe_page(tiff, (Picture){2, 2, 1, 32, NULL, NULL});
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
    TIFFWriteEncodedStrip(tiff, 0, (float[]){-3.5F, 1e9F, 0, last}, 16);
    TIFFClose(tiff);
}

TEST(float_tiffs_are_taken_as_they_are) {
    write_float_tiff(2);
    assert_values(whole_sample(open_data("train=set classes=2"), SPLIT_TRAIN, 0).inputs, -3.5F,
                  1e9F, 0, 2);
    write_float_tiff(NAN);
    const char *message = refusal("train=set classes=2");
    assert_contains(message, "a.tif, row 2, column 2: a NaN");
}

TEST(stacks_pair_page_by_page) {
    Picture pages[] = {grey_picture(1, 2, (int[]){0, 9}), grey_picture(1, 2, (int[]){9, 9})};
    write_tiff("volume.tif", pages, 2, TIFF_LAYOUTS[0]);
    write_tiff("labels.tif", pages, 2, TIFF_LAYOUTS[1]);
    write_tiff("short.tif", pages, 1, TIFF_LAYOUTS[1]);
    assert_values(
        whole_sample(open_data("train=volume.tif train_labels=labels.tif"), SPLIT_TRAIN, 1).labels,
        1, 1);
    const char *message = refusal("train=volume.tif train_labels=short.tif");
    assert_contains(message, "volume.tif has 2 pages, but its mask");
}

REPEATED_TEST(jpegs_are_turned_upright, 8) {
    static const int blocks[8][6] = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                     {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                     {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
    int width = _i < 4 ? 24 : 16;
    int levels[24 * 16];
    for (int i = 0; i < COUNT_OF(levels); i++)
        levels[i] = 10 * blocks[_i][i / width / 8 * (width / 8) + i % width / 8];
    write_jpeg("set/0/named as.png", _i + 1, _i % 2);
    assert_picture(open_data("train=set classes=2"), 0, grey_picture(40 - width, width, levels));
}

TEST(jpeg_masks_need_a_threshold) {
    write_jpeg("a.jpg", 1, false);
    const char *message = refusal("train=a.jpg train_labels=a.jpg");
    assert_contains(message, "JPEG compression changes a mask's values");
    const float *labels =
        whole_sample(open_data("train=a.jpg train_labels=a.jpg mask_threshold=30"), SPLIT_TRAIN, 0)
            .labels;
    assert_values(labels + 15, 0, 1);
}

// Some bytes of a TIFF, such as those of tags that we do not use, may be missing without harm.
REPEATED_TEST(a_truncated_image_is_never_misread, 3) {
    static const char *const names[] = {"set/0/a.png", "set/0/a.jpg", "set/0/a.tif"};
    TestRandom random = {1};
    Picture pages[] = {random_picture(&random, 6, 6, 1, 8), random_picture(&random, 6, 6, 1, 8)};
    if (_i == 0)
        write_png(names[_i], pages[0], false);
    else if (_i == 1)
        write_jpeg(names[_i], 1, true);
    else
        write_tiff(names[_i], pages, 2, TIFF_LAYOUTS[1]);
    Dataset *whole = open_data("train=set classes=2");
    size_t size = 0;
    const char *bytes = file_bytes(names[_i], &size);
    for (size_t kept = 0; kept < size; kept++) {
        test_file(names[_i], bytes, kept);
        Error error = {0};
        Dataset *dataset = dataset_open(data_settings("train=set classes=2"),
                                        (DatasetOptions){.quiet = true}, &error);
        if (dataset)
            assert_same_data(dataset, whole);
        else
            assert_contains(error.message, names[_i]);
        ck_assert(!dataset || _i == 2);
        dataset_close(dataset);
    }
}

TEST(an_image_past_the_limit_is_refused_from_its_header) {
    write_png("set/0/a.png", grey_picture(1, 1, (int[]){0}), false);
    size_t size = 0;
    uint8_t *bytes = (uint8_t *)file_bytes("set/0/a.png", &size);
    bytes[17] = bytes[21] = 1;
    uint32_t checksum = __builtin_bswap32(crc32(0, bytes + 12, 17));
    memcpy(bytes + 29, &checksum, 4);
    test_file("set/0/a.png", bytes, size);
    const char *message = refusal("train=set classes=2");
    assert_contains(message, "a.png: 65537x65537x1 is past the limit");
}

TEST(the_same_picture_saved_in_other_ways_is_the_same_data) {
    static const uint8_t greys[16][3] = {{255, 255, 255}, {17, 17, 17}};
    write_png("grey/0/a.png", grey_picture(1, 2, (int[]){17, 255}), false);
    const Picture others[] = {{1, 2, 1, 4, (int[]){1, 15}, NULL},
                              {1, 2, 1, 16, (int[]){17 * 257, 65535}, NULL},
                              {1, 2, 2, 8, (int[]){17, 255, 255, 255}, NULL},
                              {1, 2, 4, 8, (int[]){17, 17, 17, 255, 255, 255, 255, 255}, NULL},
                              {1, 2, 1, 8, (int[]){1, 0}, greys}};
    Dataset *grey = open_data("train=grey classes=2");
    for (int i = 0; i < COUNT_OF(others); i++) {
        write_png("other/0/b.png", others[i], true);
        assert_same_data(grey, open_data("train=other classes=2"));
    }
    write_npy("x.npy", "<f8", "1, 1, 2, 1", (double[]){17 / 255.0, 1}, 16);
    write_npy("y.npy", "<i8", "1,", (int64_t[]){0}, 8);
    assert_same_data(grey, open_data("train=x.npy train_labels=y.npy classes=2"));
}

TEST(grey_and_colour_images_mix) {
    write_png("set/0/a.png", grey_picture(1, 1, (int[]){51}), false);
    write_png("set/1/a.png", (Picture){1, 1, 4, 8, (int[]){255, 0, 0, 7}, NULL}, false);
    assert_values(training_batch(open_data("train=set shuffle=no"), 1, 0, 2).inputs, 0.2F, 0.2F,
                  0.2F, 1, 0, 0);
    assert_values(training_batch(open_data("train=set shuffle=no channels=1"), 1, 0, 2).inputs,
                  0.2F, 0.299F);
    assert_values(whole_sample(open_data("train=set channels=4"), SPLIT_TRAIN, 0).inputs, 0.2F,
                  0.2F, 0.2F, 1);
}
