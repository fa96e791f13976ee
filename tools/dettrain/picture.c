#include "tools/dettrain/picture.h"

#include "runtime/memory.h"

#include <png.h>

void *encode_png(Picture picture, size_t *size) {
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = picture.width,
                       .height = picture.height,
                       .format = picture.wide            ? PNG_FORMAT_LINEAR_Y
                                 : picture.channels == 3 ? PNG_FORMAT_RGB
                                                         : PNG_FORMAT_GRAY,
                       .flags = PNG_IMAGE_FLAG_FAST};
    *size = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *bytes = reallocate(NULL, *size, 1);
    // With room for the worst case, it fails only for lack of memory.
    allocated(png_image_write_to_memory(&image, bytes, size, 0, picture.pixels, 0, NULL) ? bytes
                                                                                         : NULL);
    return bytes;
}
