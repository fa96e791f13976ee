// Noisy slow waves with one short event at a random place: a smooth bump in class 0, and a ripple
// in class 1.
#include "data/generators/generator.h"
#include "runtime/maths.h"

static void draw_signal(Draws *draws, Canvas canvas) {
    int class = (int)(draws->sample % 2);
    *(float *)canvas.label = (float)class;
    int length = canvas.shape.width;
    float centre = (float)length * draw_between(draws, 0.15F, 0.85F);
    float reach = draw_between(draws, 6, 14);
    float ripple = class ? draw_between(draws, 0.09F, 0.2F) : 0;
    for (int channel = 0; channel < canvas.shape.channels; channel++) {
        float height = draw_between(draws, 0.6F, 1.6F);
        float wave = draw_between(draws, 0.005F, 0.03F);
        float phase = draw_between(draws, 0, 1);
        for (int x = 0; x < length; x++) {
            float offset = (float)x - centre;
            float window = clamp_unit(1 - offset * offset / (reach * reach));
            float event = window > 0 ? height * window * vec_cos_turns(ripple * offset) : 0;
            ((float *)canvas.input)[x * canvas.shape.channels + channel] =
                event + 0.6F * vec_cos_turns(phase + wave * (float)x) + 0.35F * draw_noise(draws);
        }
    }
}

const Generator signals_generator = {.name = "signals",
                                     .shape = {1, 1, 128, 1},
                                     .type = VALUES_F32,
                                     .classes = 2,
                                     .most_classes = 2,
                                     .pixels = 1 << 19,
                                     .draw = draw_signal};
