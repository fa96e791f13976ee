// Image files that no encoder would write.
#pragma once

#include "tests/data/fixtures.h"

#include <stdio.h>
#include <tiffio.h>

// `bytes` is the chunk's type and then its data.
void put_png_chunk(FILE *file, const void *bytes, size_t size);

// A deflated page of 8-bit grey, with its strips or tiles still to be written.
TIFF *start_tiff(const char *name, uint32_t height, uint32_t width);
