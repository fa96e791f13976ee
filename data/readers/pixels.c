// From an image's stored channels to a model's input or a mask's labels.
#include "data/codes.h"
#include "data/numbers.h"
#include "data/readers/image.h"

#include <string.h>

void *image_next_buffer(Image *image, Format format) {
    Scratch old = image->pixels;
    image->pixels = image->spare;
    image->spare = old;
    image->format = format;
    return scratch_get(&image->pixels, format_bytes(format));
}

static Format with_channels(Format format, int channels, ValueType type) {
    format.shape.channels = channels;
    return (Format){format.shape, type, format.scaled && type != VALUES_F32};
}

void cmyk_to_rgb(Image *image, bool inverted) {
    const uint8_t *in = image->pixels.bytes;
    uint8_t *out = image_next_buffer(image, with_channels(image->format, 3, VALUES_U8));
    int flip = inverted ? 0 : 255;
    for (int pixel = 0; pixel < shape_pixels(image->format.shape); pixel++, in += 4)
        for (int channel = 0; channel < 3; channel++)
            *out++ = (uint8_t)(((in[channel] ^ flip) * (in[3] ^ flip) + 127) / 255);
}

static void apply_palette(Image *image) {
    if (!image->colours)
        return;
    const uint8_t *indices = image->pixels.bytes;
    uint8_t *out = image_next_buffer(image, with_channels(image->format, 4, VALUES_U8));
    for (size_t pixel = 0; pixel < (size_t)shape_pixels(image->format.shape); pixel++)
        memcpy(out + 4 * pixel, image->palette[indices[pixel]], 4);
    image->colours = 0;
    image->alpha = true;
}

static void keep_first_channels(Image *image, int channels) {
    if (channels == image->format.shape.channels)
        return;
    size_t kept = channels * value_bytes(image->format.type);
    size_t dropped = image->format.shape.channels * value_bytes(image->format.type) - kept;
    const char *in = image->pixels.bytes;
    char *out =
        image_next_buffer(image, with_channels(image->format, channels, image->format.type));
    for (int pixel = 0; pixel < shape_pixels(image->format.shape); pixel++, in += dropped)
        for (size_t byte = 0; byte < kept; byte++)
            *out++ = *in++;
}

static bool has_colour(const Image *image) {
    size_t bytes = value_bytes(image->format.type);
    size_t stride = image->format.shape.channels * bytes;
    const char *pixels = image->pixels.bytes;
    for (size_t i = 0; i < format_bytes(image->format); i += stride)
        for (size_t byte = i; byte < i + 2 * bytes; byte++)
            if (pixels[byte] != pixels[byte + bytes])
                return true;
    return false;
}

static bool has_transparency(const Image *image) {
    int channels = image->format.shape.channels;
    for (size_t i = channels - 1; image->alpha && i < shape_size(image->format.shape);
         i += channels)
        if (raster_value(image_raster(image), i) != 1)
            return true;
    return false;
}

static void drop_alpha_and_false_colour(Image *image) {
    int channels = image->format.shape.channels - image->alpha;
    keep_first_channels(image, channels == 3 && !has_colour(image) ? 1 : channels);
    image->alpha = false;
}

// From grey or RGB, with or without opacity, to any other of the four.
static void mix_channels(Image *image, int channels) {
    Raster from = image_raster(image);
    size_t stored = from.format.shape.channels;
    bool colour = stored >= 3;
    float *out = image_next_buffer(image, with_channels(from.format, channels, VALUES_F32));
    for (size_t i = 0; i < shape_size(from.format.shape); i += stored) {
        float rgb[3];
        for (int channel = 0; channel < 3; channel++)
            rgb[channel] = raster_value(from, colour ? i + channel : i);
        if (channels < 3 && (rgb[0] != rgb[1] || rgb[1] != rgb[2]))
            rgb[0] = 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2];
        for (int channel = 0; channel < (channels < 3 ? 1 : 3); channel++)
            *out++ = rgb[channel];
        if (channels % 2 == 0)
            *out++ = image->alpha ? raster_value(from, i + stored - 1) : 1;
    }
}

Losses image_to_input(Image *image, int channels, bool keep_alpha) {
    apply_palette(image);
    int stored = image->format.shape.channels;
    int colours = stored - image->alpha;
    Losses losses = {0};
    if (keep_alpha && stored == channels)
        return losses;
    if (keep_alpha && (colours == 1 || colours == 3)) {
        mix_channels(image, channels);
        return losses;
    }
    losses.transparency = has_transparency(image);
    drop_alpha_and_false_colour(image);
    losses.colour = channels == 1 && image->format.shape.channels == 3;
    if (losses.colour)
        mix_channels(image, 1);
    return losses;
}

static void apply_threshold(Image *image, int threshold) {
    Raster from = image_raster(image);
    int channels = from.format.shape.channels;
    uint8_t *out = image_next_buffer(image, with_channels(from.format, 1, VALUES_U8));
    memset(out, 0, shape_pixels(from.format.shape));
    for (size_t i = 0; i < shape_size(from.format.shape); i++)
        out[i / channels] |= raster_value(from, i) >= (float)threshold;
}

static void code_colours(Image *image) {
    const uint8_t *in = image->pixels.bytes;
    float *out = image_next_buffer(image, with_channels(image->format, 1, VALUES_F32));
    for (int pixel = 0; pixel < shape_pixels(image->format.shape); pixel++, in += 3)
        out[pixel] = colour_code(in[0], in[1], in[2]);
}

bool image_to_mask(Image *image, bool small_indices, int threshold, const char *path,
                   Error *error) {
    if (image->lossy && !threshold)
        return fail_input(error,
                          "%s: JPEG compression changes a mask's values; use PNG, or for two "
                          "classes set mask_threshold=128",
                          path);
    if (threshold)
        apply_palette(image);
    drop_alpha_and_false_colour(image);
    image->format.scaled = false;
    Format format = image->format;
    size_t count = shape_size(format.shape);
    if (threshold)
        apply_threshold(image, threshold);
    else if (format.shape.channels == 3 && format.type == VALUES_U8)
        code_colours(image);
    else if (format.shape.channels > 1)
        return fail_input(error, "%s: a mask must be grey, paletted or 8-bit RGB", path);
    else if (format.type == VALUES_F32 &&
             find_beyond(image->pixels.bytes, count, LARGEST_CODED_NUMBER) < count)
        return fail_input(error, "%s: a label is beyond %.0f", path, (double)LARGEST_CODED_NUMBER);
    else if (small_indices && image->widened > 1)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)image->pixels.bytes)[i] /= image->widened;
    return true;
}
