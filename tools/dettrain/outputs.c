#include "tools/dettrain/outputs.h"

#include "runtime/maths.h"

int class_count(MetricShape meaning) {
    if (meaning.independent && meaning.label_channels > 1)
        return 0;
    return meaning.classes ? meaning.classes : meaning.independent ? 2 : 0;
}

const char *class_name(MetricShape meaning, int index) {
    return meaning.classes ? meaning.class_names[index] : index ? "1" : "0";
}

static int first_largest(const float *values, int count) {
    int best = 0;
    for (int i = 1; i < count; i++)
        best = values[i] > values[best] ? i : best;
    return best;
}

// Spare outputs have no label value, so they are passed over.
int predicted_class(MetricShape meaning, const float *outputs) {
    return meaning.output_channels == 1
               ? outputs[0] > 0
               : first_largest(outputs, min_int(meaning.classes, meaning.output_channels));
}

int score_count(MetricShape meaning) {
    int classes = class_count(meaning);
    if (classes && meaning.output_channels == 1)
        return 2;
    return classes ? min_int(classes, meaning.output_channels) : meaning.output_channels;
}

void scores_of(MetricShape meaning, const float *outputs, float *scores) {
    int count = score_count(meaning);
    if (count > meaning.output_channels) {
        scores[0] = vec_sigmoid(-outputs[0]);
        scores[1] = vec_sigmoid(outputs[0]);
    } else if (meaning.independent || !meaning.classes) {
        for (int i = 0; i < count; i++)
            scores[i] = meaning.independent ? vec_sigmoid(outputs[i]) : outputs[i];
    } else {
        float top = outputs[first_largest(outputs, meaning.output_channels)];
        double total = 0;
        for (int i = 0; i < meaning.output_channels; i++)
            total += vec_exp(outputs[i] - top);
        for (int i = 0; i < count; i++)
            scores[i] = (float)(vec_exp(outputs[i] - top) / total);
    }
}
