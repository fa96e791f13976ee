// The parts of images that no library reads for us: TIFF's strips and tiles, and EXIF.
#include "data/readers/image.h"
#include "tests/fuzz/harness.h"

#include <tiffio.h>

enum { MOST_FUZZED_VALUES = 1 << 16 };

// A larger page may be within the limits, and only slow.
static bool is_small(const char *path) {
    TIFF *tiff = TIFFOpen(path, "r");
    if (!tiff)
        return false;
    static const uint32_t tags[] = {TIFFTAG_IMAGEWIDTH, TIFFTAG_IMAGELENGTH, TIFFTAG_TILEWIDTH,
                                    TIFFTAG_TILELENGTH};
    uint16_t channels = 1;
    TIFFGetField(tiff, TIFFTAG_SAMPLESPERPIXEL, &channels);
    uint32_t sides[COUNT_OF(tags)] = {0};
    for (int i = 0; i < COUNT_OF(tags); i++)
        TIFFGetField(tiff, tags[i], &sides[i]);
    TIFFClose(tiff);
    return ((double)sides[0] * sides[1] + (double)sides[2] * sides[3]) * channels <=
           MOST_FUZZED_VALUES;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char path[] = "x.tif";
    exif_orientation(bytes, size);
    put_file(path, bytes, size);
    if (!is_small(path))
        return 0;
    Pool pool = {0};
    int count = 0;
    tiff_pages(&pool, path, &count, &(Error){0});
    for (int use = 0; use <= 6; use++) {
        Image image = {0};
        Error error = {0};
        bool read = image_read(path, 0, &image, &error);
        require_verdict(read, &error);
        if (read && use <= 4)
            image_to_input(&image, use, use == 2 || use == 4);
        else if (read)
            require_verdict(image_to_mask(&image, true, use == 5 ? 0 : 128, path, &error), &error);
        image_release(&image);
    }
    pool_release(&pool);
    return 0;
}
