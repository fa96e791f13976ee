// One figure in each image, moved, turned and scaled, on a noisy background. Its kind is the class.
#include "data/generators/generator.h"
#include "runtime/maths.h"

enum { FIGURES = 10, MOST_BARS = 10 };

// The distance to a figure's outline, negative inside. A figure lies within about 1 of the origin.
static float figure_distance(int figure, float u, float v) {
    float radius = sqrtf(u * u + v * v);
    float square = vec_max(fabsf(u), fabsf(v));
    float triangle = vec_max(0.87F * fabsf(u) - 0.5F * v, v);
    switch (figure) {
    case 0: // disc
        return radius - 0.9F;
    case 1: // square
        return square - 0.8F;
    case 2: // triangle
        return triangle - 0.55F;
    case 3: // ring
        return fabsf(radius - 0.75F) - 0.17F;
    case 4: // frame
        return fabsf(square - 0.7F) - 0.15F;
    case 5: // plus
        return vec_max(vec_min(fabsf(u), fabsf(v)) - 0.2F, square - 1);
    case 6: // diagonal cross
        return vec_max(0.7F * fabsf(fabsf(u) - fabsf(v)) - 0.2F, radius - 1);
    case 7: // hollow triangle
        return fabsf(triangle - 0.45F) - 0.13F;
    case 8: // two bars
        return vec_max(fabsf(fabsf(v) - 0.5F) - 0.2F, fabsf(u) - 0.9F);
    default: // four dots
        return vec_max(fabsf(fabsf(u) - 0.55F), fabsf(fabsf(v) - 0.55F)) - 0.28F;
    }
}

static void paint(Draws *draws, Canvas canvas, int class) {
    Shape shape = canvas.shape;
    float size = (float)min_int(shape.height, shape.width) * draw_between(draws, 0.22F, 0.34F);
    float centre_x = (float)shape.width * draw_between(draws, 0.35F, 0.65F);
    float centre_y = (float)shape.height * draw_between(draws, 0.35F, 0.65F);
    float turns = draw_between(draws, -0.05F, 0.05F);
    float cosine = vec_cos_turns(turns) / size;
    float sine = vec_sin_turns(turns) / size;
    for (int y = 0, pixel = 0; y < shape.height; y++)
        for (int x = 0; x < shape.width; x++, pixel++) {
            float dx = (float)x + 0.5F - centre_x;
            float dy = (float)y + 0.5F - centre_y;
            float distance =
                figure_distance(class % FIGURES, dx * cosine + dy * sine, dy * cosine - dx * sine);
            canvas.plane[pixel] =
                (float)clamp_int((int)(128 - 256 * size * distance), 0, 256) / 256;
        }
    // Classes from the eleventh on repeat the figures, with a mark on the top edge for each ten.
    int mark = class / FIGURES;
    for (int y = 0; mark && y < divide_up(shape.height, 12); y++)
        for (int x = mark * shape.width / MOST_BARS; x < (mark + 1) * shape.width / MOST_BARS; x++)
            canvas.plane[y * shape.width + x] = 1;
}

static void draw_shape(Draws *draws, Canvas canvas) {
    int class = (int)(draws->sample % canvas.classes);
    *(float *)canvas.label = (float)class;
    paint(draws, canvas, class);
    int channels = canvas.shape.channels;
    for (int channel = 0; channel < channels; channel++) {
        float background = draw_between(draws, 0.05F, 0.3F);
        float contrast = draw_between(draws, 0.3F, 0.7F);
        uint8_t *out = (uint8_t *)canvas.input + channel;
        for (int pixel = 0; pixel < shape_pixels(canvas.shape); pixel++, out += channels)
            *out = to_byte(background + contrast * canvas.plane[pixel] + 0.12F * draw_noise(draws));
    }
}

const Generator shapes_generator = {.name = "shapes",
                                    .shape = {2, 28, 28, 1},
                                    .type = VALUES_U8,
                                    .classes = FIGURES,
                                    .most_classes = FIGURES * MOST_BARS,
                                    .pixels = 1 << 23,
                                    .draw = draw_shape};
