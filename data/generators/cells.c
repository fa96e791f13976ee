// Fluorescence-like images of round cells, among specks and fibres that are just as bright.
#include "data/generators/generator.h"
#include "runtime/maths.h"

enum { AREA_PER_CELL = 1100, AREA_PER_SPECK = 500, AREA_PER_FIBRE = 3500 };

typedef struct {
    float x, y, cosine, sine;
    float length, breadth; // half axes, in pixels
    float edge;            // over how many pixels the outline fades
    float body, core;      // the brightness at the rim, and what the centre adds to it
    bool labelled;
} Blob;

static Blob place_blob(Draws *draws, Shape shape) {
    Blob blob = {0};
    blob.x = draw_between(draws, 0, (float)shape.width);
    blob.y = draw_between(draws, 0, (float)shape.height);
    float turns = draw_between(draws, 0, 1);
    blob.cosine = vec_cos_turns(turns);
    blob.sine = vec_sin_turns(turns);
    return blob;
}

static Blob draw_cell(Draws *draws, Shape shape) {
    Blob blob = place_blob(draws, shape);
    blob.length = draw_between(draws, 6, 13);
    blob.breadth = blob.length * draw_between(draws, 0.6F, 1);
    blob.edge = draw_between(draws, 2, 6);
    blob.body = draw_between(draws, 0.06F, 0.19F);
    blob.core = blob.body * draw_between(draws, -0.8F, 0.8F);
    blob.labelled = true;
    return blob;
}

static Blob draw_speck(Draws *draws, Shape shape) {
    Blob blob = place_blob(draws, shape);
    blob.length = draw_between(draws, 1, 4);
    blob.breadth = blob.length * draw_between(draws, 0.6F, 1);
    blob.edge = 1.5F;
    blob.body = draw_between(draws, -0.15F, 0.4F);
    return blob;
}

static Blob draw_fibre(Draws *draws, Shape shape) {
    Blob blob = place_blob(draws, shape);
    blob.length = draw_between(draws, 18, 40);
    blob.breadth = draw_between(draws, 1, 3);
    blob.edge = 1.5F;
    blob.body = draw_between(draws, 0.06F, 0.25F);
    return blob;
}

static float half_extent(float a, float b) { return sqrtf(a * a + b * b); }

static void paint(Canvas canvas, Blob blob) {
    float outer = 1 + blob.edge / blob.breadth / 2; // the radius at which it has faded out
    float wide = outer * half_extent(blob.length * blob.cosine, blob.breadth * blob.sine);
    float tall = outer * half_extent(blob.length * blob.sine, blob.breadth * blob.cosine);
    int left = max_int(0, (int)(blob.x - wide));
    int right = min_int(canvas.shape.width - 1, (int)(blob.x + wide));
    int bottom = min_int(canvas.shape.height - 1, (int)(blob.y + tall));
    for (int y = max_int(0, (int)(blob.y - tall)); y <= bottom; y++)
        for (int x = left; x <= right; x++) {
            float dx = (float)x - blob.x;
            float dy = (float)y - blob.y;
            float u = (dx * blob.cosine + dy * blob.sine) * (1 / blob.length);
            float v = (dy * blob.cosine - dx * blob.sine) * (1 / blob.breadth);
            float square = u * u + v * v;
            if (square >= outer * outer)
                continue;
            float cover = clamp_unit((outer - sqrtf(square)) * (blob.breadth / blob.edge));
            int pixel = y * canvas.shape.width + x;
            canvas.plane[pixel] += cover * (blob.body + blob.core * clamp_unit(1 - 2 * square));
            ((uint8_t *)canvas.label)[pixel] |= blob.labelled && square < 1;
        }
}

static void scatter(Draws *draws, Canvas canvas, int area, Blob (*draw)(Draws *, Shape)) {
    float expected = (float)shape_pixels(canvas.shape) / (float)area;
    int count = 1 + (int)(expected * draw_between(draws, 0.5F, 1.3F));
    for (int i = 0; i < count; i++)
        paint(canvas, draw(draws, canvas.shape));
}

// The light is a random quadratic surface, and each channel has a gain of its own.
static void expose(Draws *draws, Canvas canvas) {
    Shape shape = canvas.shape;
    float level = draw_between(draws, 0.2F, 0.5F);
    float slopes[5];
    for (int i = 0; i < COUNT_OF(slopes); i++)
        slopes[i] = draw_between(draws, -0.25F, 0.25F);
    float noise = draw_between(draws, 0.04F, 0.08F);
    for (int channel = 0; channel < shape.channels; channel++) {
        float gain = draw_between(draws, 0.7F, 1.2F);
        uint8_t *out = (uint8_t *)canvas.input + channel;
        for (int y = 0, pixel = 0; y < shape.height; y++) {
            float v = (float)y / (float)shape.height - 0.5F;
            float row_level = level + v * (slopes[0] + v * slopes[1]);
            float row_slope = slopes[2] + v * slopes[3];
            for (int x = 0; x < shape.width; x++, pixel++, out += shape.channels) {
                float u = (float)x * (1 / (float)shape.width) - 0.5F;
                float light = row_level + u * (row_slope + u * slopes[4]);
                *out = to_byte(light + gain * canvas.plane[pixel] + noise * draw_noise(draws));
            }
        }
    }
}

static void draw_cells(Draws *draws, Canvas canvas) {
    memset(canvas.plane, 0, shape_pixels(canvas.shape) * sizeof(float));
    memset(canvas.label, 0, shape_pixels(canvas.shape));
    scatter(draws, canvas, AREA_PER_CELL, draw_cell);
    scatter(draws, canvas, AREA_PER_SPECK, draw_speck);
    scatter(draws, canvas, AREA_PER_FIBRE, draw_fibre);
    expose(draws, canvas);
}

const Generator cells_generator = {.name = "cells",
                                   .shape = {2, 128, 128, 1},
                                   .type = VALUES_U8,
                                   .per_pixel = true,
                                   .classes = 2,
                                   .most_classes = 2,
                                   .pixels = 1 << 22,
                                   .draw = draw_cells};
