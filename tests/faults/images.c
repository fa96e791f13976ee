#include "tests/faults/images.h"

#include <endian.h>
#include <zlib.h>

void put_png_chunk(FILE *file, const void *bytes, size_t size) {
    uint32_t length = htobe32(size - 4);
    uint32_t checksum = htobe32(crc32(0, bytes, size));
    fwrite(&length, sizeof length, 1, file);
    fwrite(bytes, 1, size, file);
    fwrite(&checksum, sizeof checksum, 1, file);
}

TIFF *start_tiff(const char *name, uint32_t height, uint32_t width) {
    TIFF *tiff = TIFFOpen(test_text_file(name, ""), "w");
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, height);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, width);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    return tiff;
}
