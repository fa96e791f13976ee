// PNG, with the values as stored: no gamma, colour profile or background is applied.
#include "data/readers/image.h"

#include <errno.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *path;
    Error *error;
    FILE *file;
} Reading;

static void stop(png_structp png, const char *message) {
    const Reading *reading = png_get_error_ptr(png);
    if (ferror(reading->file))
        fail(reading->error, "%s: %s", reading->path, strerror(errno));
    fail_input(reading->error, "%s: damaged PNG: %s", reading->path,
               feof(reading->file) ? "the file is truncated" : message);
    png_longjmp(png, 1);
}

// Warnings concern chunks that we do not use.
static void ignore(png_structp png, const char *message) { (void)png, (void)message; }

// libpng would pass over a chunk that it had no memory for, and so lose the orientation.
static void *allocate_or_exit(png_structp png, size_t bytes) {
    return (void)png, reallocate(NULL, 1, bytes);
}

static void release(png_structp png, void *memory) { (void)png, free(memory); }

static void read_palette(png_structp png, png_infop info, Image *image) {
    png_colorp colours = NULL;
    png_bytep opacities = NULL;
    int opacity_count = 0;
    png_get_PLTE(png, info, &colours, &image->colours);
    png_get_tRNS(png, info, &opacities, &opacity_count, NULL);
    for (int i = 0; i < image->colours; i++)
        memcpy(image->palette[i],
               (uint8_t[]){colours[i].red, colours[i].green, colours[i].blue,
                           i < opacity_count ? opacities[i] : 255},
               4);
    png_set_packing(png);
}

static bool read_pixels(png_structp png, png_infop info, Image *image, const Reading *reading) {
    png_init_io(png, reading->file);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Compressed text and profiles could expand to gigabytes.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
    png_read_info(png, info);
    uint32_t height = png_get_image_height(png, info);
    uint32_t width = png_get_image_width(png, info);
    int depth = png_get_bit_depth(png, info);
    ValueType type = depth == 16 ? VALUES_U16 : VALUES_U8;
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
        read_palette(png, info, image);
    } else {
        image->widened = depth < 8 ? 255 / ((1 << depth) - 1) : 1;
        png_set_expand(png);
    }
    // The limits are checked before libpng allocates its rows, and again with the final channels.
    if (!image_allocate(image, height, width, png_get_channels(png, info), type, reading->path,
                        reading->error))
        return false;
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    image->alpha = png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA;
    if (!image_allocate(image, height, width, png_get_channels(png, info), type, reading->path,
                        reading->error))
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < height; y++)
            png_read_row(png, (png_bytep)image->pixels.bytes + y * png_get_rowbytes(png, info),
                         NULL);
    png_read_end(png, info);
    png_bytep exif = NULL;
    png_uint_32 size = 0;
    if (png_get_eXIf_1(png, info, &size, &exif))
        image->orientation = exif_orientation(exif, size);
    return true;
}

static bool catch_errors(png_structp png, png_infop info, Image *image, const Reading *reading) {
    if (setjmp(png_jmpbuf(png)))
        return false;
    return read_pixels(png, info, image, reading);
}

bool png_decode(FILE *file, const char *path, Image *image, Error *error) {
    Reading reading = {path, error, file};
    png_structp png = allocated(png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &reading, stop,
                                                         ignore, NULL, allocate_or_exit, release));
    png_infop info = allocated(png_create_info_struct(png));
    bool read = catch_errors(png, info, image, &reading);
    png_destroy_read_struct(&png, &info, NULL);
    return read;
}
