// Built-in data. A sample is a function of the generator's settings, its split and its index.
#pragma once

#include "data/column.h"
#include "runtime/random.h"

// One sample's random words, taken in order.
typedef struct {
    RandomKey key;
    uint64_t sample, taken;
    RandomBits bits;
} Draws;

static inline uint32_t draw_word(Draws *draws) {
    if (draws->taken % 4 == 0)
        draws->bits = random_bits(draws->key, draws->sample, draws->taken / 4);
    return draws->bits.word[draws->taken++ % 4];
}

static inline float draw_between(Draws *draws, float low, float high) {
    return low + (high - low) * random_uniform(draw_word(draws));
}

// Nearly normal, with mean 0 and deviation 1: the sum of a word's four bytes.
static inline float draw_noise(Draws *draws) {
    uint32_t word = draw_word(draws);
    uint32_t pairs = (word & 0x00FF00FFU) + (word >> 8 & 0x00FF00FFU);
    return (float)((int)((pairs & 0xFFFFU) + (pairs >> 16)) - 510) * (1 / 147.8F);
}

static inline float clamp_unit(float value) {
    value = value > 0 ? value : 0;
    return value < 1 ? value : 1;
}

static inline uint8_t to_byte(float value) {
    return (uint8_t)clamp_int((int)(value * 255 + 0.5F), 0, 255);
}

// Where a sample is drawn. `label` is a byte for each pixel, or else one float.
typedef struct {
    Shape shape;
    int classes;
    void *input, *label;
    float *plane; // room for a float for each pixel
} Canvas;

typedef struct {
    const char *name;
    Shape shape; // the default
    ValueType type;
    bool per_pixel;
    int classes, most_classes;
    int pixels; // in the default training set
    void (*draw)(Draws *draws, Canvas canvas);
} Generator;

extern const Generator cells_generator, shapes_generator, signals_generator;
