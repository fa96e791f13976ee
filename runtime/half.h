// IEEE half precision, as arrays, TIFF files and other programs' weights hold it.
#pragma once

#include <stdint.h>
#include <string.h>

// Exact.
static inline float half_to_float(uint16_t half) {
    uint32_t bits = (uint32_t)(half & 0x7FFF) << 13 | ((half & 0x7C00) == 0x7C00 ? 0xFFU << 23 : 0);
    float magnitude = 0;
    memcpy(&magnitude, &bits, sizeof bits);
    return magnitude * (half >> 15 ? -0x1p112F : 0x1p112F);
}
