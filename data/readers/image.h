// Decoding image files. Everything here may run on any thread.
#pragma once

#include "data/column.h"

#include <stdio.h>

// Pixels as the file stores them, upright. The values are in `pixels`.
typedef struct {
    Format format;
    Scratch pixels, spare;
    bool alpha;  // the last channel is opacity
    bool lossy;  // JPEG
    int widened; // the factor that made 1-, 2- or 4-bit greys into bytes, or else 1
    int colours; // in the palette; 0 if the values are not indices
    uint8_t palette[256][4];
    int orientation; // EXIF's
} Image;

static inline Raster image_raster(const Image *image) {
    return (Raster){image->format, image->pixels.bytes};
}

// Whether a name ends as an image file's does.
bool has_image_extension(const char *name);
bool has_tiff_extension(const char *name);

// Where each full-size page of a TIFF file starts. Any other file has one page, at 0.
const uint64_t *tiff_pages(Pool *pool, const char *path, int *count, Error *error);

// Reuses the image's buffers. The format goes by the file's contents, whatever its name.
bool image_read(const char *path, uint64_t page, Image *image, Error *error);
void image_release(Image *image);

// What a conversion left out.
typedef struct {
    bool transparency, colour;
} Losses;

// To grey if the image has no colour or `channels` is 1, and without opacity unless `keep_alpha`.
Losses image_to_input(Image *image, int channels, bool keep_alpha);

// To one channel of label codes: palette indices, grey levels or colours. With a threshold, to 0
// or 1.
bool image_to_mask(Image *image, bool small_indices, int threshold, const char *path, Error *error);

// For the decoders.
bool png_decode(FILE *file, const char *path, Image *image, Error *error);
bool jpeg_decode(FILE *file, const char *path, Image *image, Error *error);
bool tiff_decode(const char *path, uint64_t page, Image *image, Error *error);

// Sets the format and makes room, unless the image is past the limits.
bool image_allocate(Image *image, uint32_t height, uint32_t width, int channels, ValueType type,
                    const char *path, Error *error);

// Gives the image a new format and a buffer for it. The old pixels last until the next call.
void *image_next_buffer(Image *image, Format format);
int exif_orientation(const unsigned char *exif, size_t size);
void cmyk_to_rgb(Image *image, bool inverted);
