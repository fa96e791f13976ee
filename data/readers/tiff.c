// TIFF, read by strips or tiles, since libtiff's RGBA interface cuts everything to 8 bits.
#include "data/numbers.h"
#include "data/readers/image.h"
#include "runtime/files.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

// libtiff before 4.5 has one handler for all files.
static _Thread_local char complaint[256];

__attribute__((format(printf, 2, 0))) static void remember(const char *module, const char *format,
                                                           va_list arguments) {
    (void)module;
    // libtiff 4.5 crashes if it goes on after some failed allocations.
    if (errno == ENOMEM)
        out_of_memory();
    if (!*complaint)
        vsnprintf(complaint, sizeof complaint, format, arguments);
}

// Codecs warn when they make up pixels. Other warnings are about tags, which matter only if one is
// dropped for lack of memory.
__attribute__((format(printf, 2, 0))) static void
remember_codec(const char *module, const char *format, va_list arguments) {
    if (strstr(format, "memory") ||
        (module &&
         (strstr(module, "JPEGLib") || (strstr(module, "Decode") && !strstr(module, "PreDecode")))))
        remember(module, format, arguments);
}

static void set_handlers(void) {
    TIFFSetErrorHandler(remember);
    TIFFSetWarningHandler(remember_codec);
}

static bool damaged(const char *path, Error *error) {
    if (errno && errno != EINVAL) // which is from seeking to a bad offset
        return fail(error, "%s: %s", path, strerror(errno));
    return fail_input(error, "%s: damaged, truncated or unsupported TIFF: %s", path,
                      *complaint ? complaint : "data is missing");
}

static TIFF *open_tiff(const char *path, Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_handlers);
    *complaint = '\0';
    errno = 0;
    TIFF *tiff = TIFFOpen(path, "rm");
    if (!tiff)
        damaged(path, error);
    return tiff;
}

static uint16_t short_field(TIFF *tiff, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag) {
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static long number_after(const char *text, const char *key) {
    const char *found = text ? strstr(text, key) : NULL;
    return found ? strtol(found + strlen(key), NULL, 10) : 0;
}

// ImageJ and OME store channels as pages, and ImageJ gives a stack over 4 GB only its first page.
static bool check_description(TIFF *tiff, const char *path, int *pages, Error *error) {
    const char *text = NULL;
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    *pages = (int)number_after(text, "\nimages=");
    int channels = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    return (number_after(text, "\nchannels=") <= channels &&
            number_after(text, " SizeC=\"") <= channels) ||
           fail_input(error,
                      "%s: a hyperstack, whose pages are channels and not samples; save the "
                      "channels together in each page, or as an array",
                      path);
}

const uint64_t *tiff_pages(Pool *pool, const char *path, int *count, Error *error) {
    static const uint64_t first_page = 0;
    *count = 1;
    if (!has_tiff_extension(path))
        return &first_page;
    FILE *file = open_regular_file(path, O_RDONLY, error);
    if (!file)
        return NULL;
    int first = getc(file);
    bool read = !ferror(file) || fail(error, "%s: %s", path, strerror(errno));
    fclose(file);
    if (!read)
        return NULL;
    if (first != 'I' && first != 'M')
        return &first_page;
    TIFF *tiff = open_tiff(path, error);
    if (!tiff)
        return NULL;
    int promised = 0;
    bool valid = check_description(tiff, path, &promised, error);
    uint64_t *pages = NULL;
    *count = 0;
    do {
        if (!*count ||
            !(long_field(tiff, TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)))
            *POOL_PUSH(pool, pages, *count) = TIFFCurrentDirOffset(tiff);
    } while (valid && !TIFFLastDirectory(tiff) &&
             (valid = TIFFReadDirectory(tiff) || damaged(path, error)));
    TIFFClose(tiff);
    if (valid && *count < promised)
        valid = fail_input(error, "%s: has %d of the %d pages that it declares; save it as BigTIFF",
                           path, *count, promised);
    return valid ? pages : NULL;
}

typedef struct {
    TIFF *tiff;
    Image *image;
    int bits, photometric;
    NumberType number;
    int planes;             // 1, or the channels if each is stored apart
    uint32_t height, width; // of a strip or tile
} Layout;

// Values of other than 8, 16, 32 or 64 bits are packed from the top bit down.
static uint32_t packed_value(const uint8_t *row, size_t index, int bits) {
    uint32_t value = 0;
    for (size_t bit = index * bits; bit < (index + 1) * bits; bit++)
        value = value << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
    return value;
}

// Puts `count` values of a block's row into the image, `step` apart from `first` on.
static void place_row(const Layout *layout, const uint8_t *row, size_t count, size_t first,
                      size_t step) {
    const Image *image = layout->image;
    size_t bytes = value_bytes(image->format.type);
    char *out = (char *)image->pixels.bytes + first * bytes;
    bool whole = layout->bits == 8 || layout->bits >= 16;
    if (whole && step == 1 && bytes < 4)
        memcpy(out, row, count * bytes);
    else if (whole && step == 1)
        numbers_to_floats(layout->number, row, count, (float *)out);
    else
        for (size_t i = 0; i < count; i++, out += step * bytes)
            if (whole)
                place_row(layout, row + i * layout->number.bytes, 1, first + i * step, 1);
            else if (layout->bits < 8)
                *(uint8_t *)out = packed_value(row, i, layout->bits) * image->widened;
            else // to the nearest 16-bit level
                *(uint16_t *)out =
                    (packed_value(row, i, layout->bits) * 65535U + (1U << layout->bits) / 2 - 1) /
                    ((1U << layout->bits) - 1);
}

static bool read_block(const Layout *layout, uint32_t top, uint32_t left, int plane) {
    TIFF *tiff = layout->tiff;
    Shape shape = layout->image->format.shape;
    size_t channels = shape.channels / layout->planes;
    size_t row_bytes = (layout->width * channels * layout->bits + 7) / 8;
    size_t rows = min_size(layout->height, shape.height - top);
    tmsize_t size = (tmsize_t)(row_bytes * (TIFFIsTiled(tiff) ? layout->height : rows));
    uint8_t *block = scratch_get(&layout->image->spare, size);
    tmsize_t read =
        TIFFIsTiled(tiff)
            ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), block, size)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), block, size);
    if (read != size || *complaint)
        return false;
    for (size_t y = 0; y < rows; y++)
        place_row(layout, block + y * row_bytes,
                  min_size(layout->width, shape.width - left) * channels,
                  ((top + y) * shape.width + left) * shape.channels + plane, layout->planes);
    return true;
}

static bool read_blocks(Layout *layout) {
    TIFF *tiff = layout->tiff;
    Shape shape = layout->image->format.shape;
    bool tiled = TIFFIsTiled(tiff);
    layout->planes =
        short_field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? shape.channels : 1;
    layout->height = tiled ? long_field(tiff, TIFFTAG_TILELENGTH)
                           : min_size(long_field(tiff, TIFFTAG_ROWSPERSTRIP), shape.height);
    layout->width = tiled ? long_field(tiff, TIFFTAG_TILEWIDTH) : (uint32_t)shape.width;
    double values = (double)layout->height * layout->width * shape.channels;
    // Tiles are decoded whole, however far they reach past the image.
    double blocks =
        ceil((double)shape.height / layout->height) * ceil((double)shape.width / layout->width);
    *complaint = '\0';
    if (values < 1 || values > MOST_VALUES || values * blocks > 2.0 * MOST_VALUES) {
        snprintf(complaint, sizeof complaint, "tiles of %ux%u are past the limit for its size",
                 layout->height, layout->width);
        return false;
    }
    for (int plane = 0; plane < layout->planes; plane++)
        for (uint32_t top = 0; top < (uint32_t)shape.height; top += layout->height)
            for (uint32_t left = 0; left < (uint32_t)shape.width; left += layout->width)
                if (!read_block(layout, top, left, plane))
                    return false;
    return true;
}

static bool read_palette(const Layout *layout) {
    uint16_t *levels[3];
    if (!TIFFGetField(layout->tiff, TIFFTAG_COLORMAP, &levels[0], &levels[1], &levels[2]))
        return false;
    Image *image = layout->image;
    image->colours = 1 << layout->bits;
    for (int i = 0; i < image->colours; i++)
        for (int channel = 0; channel < 4; channel++)
            image->palette[i][channel] = channel < 3 ? levels[channel][i] >> 8 : 255;
    return true;
}

static bool read_colour_model(const Layout *layout, int channels, ValueType type) {
    Image *image = layout->image;
    uint16_t extras = 0;
    const uint16_t *kinds = NULL;
    TIFFGetFieldDefaulted(layout->tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    image->alpha = extras == 1 && channels > 1 && kinds[0] != EXTRASAMPLE_UNSPECIFIED;
    if (layout->bits < 8 && layout->photometric != PHOTOMETRIC_PALETTE)
        image->widened = 255 / ((1 << layout->bits) - 1);
    switch (layout->photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_RGB:
        return true;
    case PHOTOMETRIC_MINISWHITE:
        return channels == 1 && type != VALUES_F32;
    case PHOTOMETRIC_PALETTE:
        return channels == 1 && type == VALUES_U8 && read_palette(layout);
    case PHOTOMETRIC_SEPARATED:
        return channels == 4 && type == VALUES_U8;
    case PHOTOMETRIC_YCBCR:
        return image->lossy && TIFFSetField(layout->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    default:
        return false;
    }
}

static bool read_page(TIFF *tiff, const char *path, Image *image, Error *error) {
    Layout layout = {tiff, image, .bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE),
                     .photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC)};
    int format = short_field(tiff, TIFFTAG_SAMPLEFORMAT);
    int channels = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    layout.number = (NumberType){"?uifu?"[min_int(format, 5)], layout.bits / 8};
    bool pixels = layout.number.kind == 'u' && layout.bits <= 16;
    ValueType type = !pixels ? VALUES_F32 : layout.bits <= 8 ? VALUES_U8 : VALUES_U16;
    bool known = pixels ? layout.bits > 8 || (layout.bits && 8 % layout.bits == 0)
                        : layout.bits % 8 == 0 && number_type_supported(layout.number);
    image->lossy = short_field(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG;
    image->orientation = short_field(tiff, TIFFTAG_ORIENTATION);
    if (!known || long_field(tiff, TIFFTAG_IMAGEDEPTH) > 1 ||
        !read_colour_model(&layout, channels, type))
        return fail_input(error,
                          "%s: unsupported TIFF: %d channels of %d bits, sample format %d, "
                          "photometric interpretation %d",
                          path, channels, layout.bits, format, layout.photometric);
    if (!image_allocate(image, long_field(tiff, TIFFTAG_IMAGELENGTH),
                        long_field(tiff, TIFFTAG_IMAGEWIDTH), channels, type, path, error))
        return false;
    if (!read_blocks(&layout))
        return damaged(path, error);
    if (layout.photometric == PHOTOMETRIC_MINISWHITE)
        for (size_t i = 0; i < format_bytes(image->format); i++)
            ((uint8_t *)image->pixels.bytes)[i] ^= 255;
    if (layout.photometric == PHOTOMETRIC_SEPARATED)
        cmyk_to_rgb(image, false);
    return true;
}

bool tiff_decode(const char *path, uint64_t page, Image *image, Error *error) {
    TIFF *tiff = open_tiff(path, error);
    if (!tiff)
        return false;
    bool read = false;
    if (!page && !TIFFLastDirectory(tiff))
        fail_input(error, "%s: a TIFF stack needs a name that ends in .tif", path);
    else if (page && page != TIFFCurrentDirOffset(tiff) && !TIFFSetSubDirectory(tiff, page))
        damaged(path, error);
    else
        read = read_page(tiff, path, image, error);
    TIFFClose(tiff);
    return read;
}
