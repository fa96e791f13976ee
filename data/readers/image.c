#include "data/readers/image.h"

#include "data/numbers.h"
#include "runtime/files.h"

#include <errno.h>
#include <float.h>
#include <string.h>
#include <strings.h>

bool has_tiff_extension(const char *name) {
    return has_extension(name, ".tif") || has_extension(name, ".tiff");
}

bool has_image_extension(const char *name) {
    static const char *const extensions[] = {".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
    for (int i = 0; i < COUNT_OF(extensions); i++)
        if (has_extension(name, extensions[i]))
            return true;
    return has_tiff_extension(name);
}

bool image_allocate(Image *image, uint32_t height, uint32_t width, int channels, ValueType type,
                    const char *path, Error *error) {
    // A palette's indices become colours.
    int expanded = image->colours ? 3 : channels;
    double values = (double)height * width * expanded;
    if (values < 1 || values > MOST_VALUES || height > MOST_SIDE || width > MOST_SIDE)
        return fail_input(
            error, "%s: %ux%ux%d is past the limit of %d values for an image, or %d for a side",
            path, height, width, expanded, MOST_VALUES, MOST_SIDE);
    image->format = (Format){{2, (int)height, (int)width, channels}, type, type != VALUES_F32};
    scratch_get(&image->pixels, format_bytes(image->format));
    return true;
}

void image_release(Image *image) {
    scratch_release(&image->pixels);
    scratch_release(&image->spare);
}

static uint32_t exif_number(const unsigned char *exif, size_t offset, int bytes) {
    uint32_t number = 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | exif[offset + (exif[0] == 'I' ? bytes - 1 - i : i)];
    return number;
}

int exif_orientation(const unsigned char *exif, size_t size) {
    enum { ENTRY_BYTES = 12, ORIENTATION_TAG = 0x112, SHORT_TYPE = 3 };
    size_t entry = size >= 8 ? (size_t)exif_number(exif, 4, 4) + 2 : SIZE_MAX;
    for (uint32_t left = entry <= size ? exif_number(exif, entry - 2, 2) : 0;
         left > 0 && entry + ENTRY_BYTES <= size; left--, entry += ENTRY_BYTES)
        if (exif_number(exif, entry, 2) == ORIENTATION_TAG)
            return (int)exif_number(exif, entry + 8,
                                    exif_number(exif, entry + 2, 2) == SHORT_TYPE ? 2 : 4);
    return 1;
}

static void turn_upright(Image *image) {
    int orientation = image->orientation;
    if (orientation < 2 || orientation > 8)
        return;
    Shape from = image->format.shape;
    bool transposed = orientation >= 5;
    bool rows_reversed = 0xD8 >> orientation & 1;     // 3, 4, 6 and 7
    bool columns_reversed = 0x18C >> orientation & 1; // 2, 3, 7 and 8
    Shape to = transposed ? (Shape){2, from.width, from.height, from.channels} : from;
    size_t bytes = from.channels * value_bytes(image->format.type);
    const char *pixels = image->pixels.bytes;
    char *out = image_next_buffer(image, (Format){to, image->format.type, image->format.scaled});
    for (int y = 0; y < to.height; y++)
        for (int x = 0; x < to.width; x++, out += bytes) {
            size_t row = transposed ? x : y;
            size_t column = transposed ? y : x;
            row = rows_reversed ? from.height - 1 - row : row;
            column = columns_reversed ? from.width - 1 - column : column;
            memcpy(out, pixels + (row * from.width + column) * bytes, bytes);
        }
}

static bool check_values(const Image *image, const char *path, Error *error) {
    size_t count = shape_size(image->format.shape);
    size_t bad =
        image->format.type == VALUES_F32 ? find_beyond(image->pixels.bytes, count, FLT_MAX) : count;
    if (image->colours && image->colours < 256)
        for (bad = 0; bad < count && ((const uint8_t *)image->pixels.bytes)[bad] < image->colours;)
            bad++;
    if (bad == count)
        return true;
    Pool pool = {0};
    fail_input(error, "%s, %s: %s", path, value_place(&pool, image->format.shape, bad),
               image->colours ? "an index outside the palette" : "a NaN or an infinity");
    pool_release(&pool);
    return false;
}

bool image_read(const char *path, uint64_t page, Image *image, Error *error) {
    *image = (Image){.pixels = image->pixels, .spare = image->spare, .widened = 1};
    FILE *file = open_regular_file(path, O_RDONLY, error);
    if (!file)
        return false;
    int first = ungetc(getc(file), file);
    bool read = false;
    if (first == 0x89)
        read = png_decode(file, path, image, error);
    else if (first == 0xFF)
        read = jpeg_decode(file, path, image, error);
    else if (first == 'I' || first == 'M')
        read = tiff_decode(path, page, image, error);
    else
        fail_input(error, "%s: %s", path,
                   ferror(file)   ? strerror(errno)
                   : first == EOF ? "the file is empty"
                                  : "not a PNG, JPEG or TIFF image");
    fclose(file);
    if (read)
        turn_upright(image);
    return read && check_values(image, path, error);
}
