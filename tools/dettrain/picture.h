// Images for masks and for the report.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int height, width;
    int channels; // 1 or 3
    bool wide;    // 16 bits for each value, not 8
    void *pixels;
} Picture;

// The bytes of a PNG file that holds exactly these values. Release them with free().
void *encode_png(Picture picture, size_t *size);
