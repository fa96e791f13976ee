#include "tools/dettrain/report/findings.h"

#include "runtime/text.h"

enum { LONGEST_THUMBNAIL = 256, MASK_EXAMPLES = 4, BINNED_ROWS = 1 << 18, SHOWN_NUMBERS = 6 };

static const float widest_log_odds = 16;
static const uint32_t ignored_colour = 0xFFFFFF;

uint32_t class_colour(int index) {
    static const uint32_t colours[] = {0xE69F00, 0x3D8FD1, 0x1FA67A, 0xD55E00, 0xCC79A7, 0x8E6BD8,
                                       0x8C6D3F, 0x56C4D9, 0x9BB52E, 0xE0475B, 0x8A929C};
    return index == 0 ? 0x39465E : colours[(index - 1) % COUNT_OF(colours)];
}

typedef int ClassReader(MetricShape meaning, const float *row);

// Classes get their colours if there is a reader, and otherwise values are stretched to full range.
static Picture thumbnail(const Findings *findings, const float *values, Shape shape,
                         ClassReader *reader) {
    int stride = divide_up(max_int(shape.height, shape.width), LONGEST_THUMBNAIL);
    Picture picture = {divide_up(shape.height, stride), divide_up(shape.width, stride),
                       reader || shape.channels == 3 ? 3 : 1, false, NULL};
    unsigned char *next = picture.pixels = pool_allocate(
        &findings->experiment->pool, (size_t)picture.height * picture.width, picture.channels);
    float low = values[0];
    float high = values[0];
    for (size_t i = 0; i < shape_size(shape); i += picture.channels == 3 ? 1 : shape.channels) {
        low = fminf(low, values[i]);
        high = fmaxf(high, values[i]);
    }
    double scale = high > low ? UINT8_MAX / ((double)high - low) : 0;
    for (size_t y = 0; y < (size_t)shape.height; y += stride)
        for (size_t x = 0; x < (size_t)shape.width; x += stride) {
            const float *pixel = values + (y * shape.width + x) * shape.channels;
            int which = reader ? reader(findings->meaning, pixel) : 0;
            uint32_t colour = which < 0 ? ignored_colour : class_colour(which);
            for (int i = 0; i < picture.channels; i++)
                *next++ = reader ? colour >> (16 - 8 * i)
                                 : (unsigned char)(((double)pixel[i] - low) * scale);
        }
    return picture;
}

static const char *numbers_text(Pool *pool, const float *values, int count) {
    const char *words[SHOWN_NUMBERS + 1] = {[SHOWN_NUMBERS] = "..."};
    for (int i = 0; i < min_int(count, SHOWN_NUMBERS); i++)
        words[i] = pool_format(pool, "%.3g", (double)values[i]);
    return join_words(pool, words, min_int(count, SHOWN_NUMBERS + 1), " ");
}

static void describe_row(Findings *findings, const float *label, const float *outputs,
                         Example *example) {
    Pool *pool = &findings->experiment->pool;
    MetricShape meaning = findings->meaning;
    scores_of(meaning, outputs, findings->scores);
    if (!class_count(meaning)) {
        example->label_text = numbers_text(pool, label, meaning.label_channels);
        example->prediction_text = numbers_text(pool, findings->scores, score_count(meaning));
        return;
    }
    int actual = labelled_class(meaning, label);
    int predicted = predicted_class(meaning, outputs);
    example->label_text = actual < 0 ? "ignored" : class_name(meaning, actual);
    example->prediction_text = pool_format(pool, "%s (%.0f%%)", class_name(meaning, predicted),
                                           100.0 * findings->scores[predicted]);
    example->wrong = actual >= 0 && actual != predicted;
}

static void add_example(Findings *findings, const Predictions *batch, int index) {
    Experiment *experiment = findings->experiment;
    const float *label = batch->labels + index * shape_size(batch->shape.label);
    const float *outputs = batch->outputs + index * shape_size(batch->output);
    Example *example = &findings->examples[findings->example_count++];
    const char *name = findings->split == SPLIT_VAL ? sample_name(&experiment->pool, experiment,
                                                                  SPLIT_VAL, batch->first + index)
                                                    : "a training sample";
    // The folders are the author's own business, and a report is for publishing.
    example->name = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    if (batch->shape.input.axes)
        example->input = thumbnail(findings, batch->inputs + index * shape_size(batch->shape.input),
                                   batch->shape.input, NULL);
    if (!batch->output.axes) {
        describe_row(findings, label, outputs, example);
        return;
    }
    bool chooses = class_count(findings->meaning) > 0;
    example->label =
        thumbnail(findings, label, batch->shape.label, chooses ? labelled_class : NULL);
    example->prediction =
        thumbnail(findings, outputs, batch->output, chooses ? predicted_class : NULL);
}

static void add_to_bins(Findings *findings, const float *outputs, int actual) {
    scores_of(findings->meaning, outputs, findings->scores);
    for (int i = 0; i < findings->classes; i++) {
        float odds = logf(findings->scores[i]) - log1pf(-findings->scores[i]);
        float place = (fmaxf(-1, fminf(1, odds / widest_log_odds)) + 1) / 2;
        findings->bins[i][i == actual][(int)(place * (SCORE_BINS - 1))]++;
    }
}

static bool gather(void *context, const Predictions *batch, Error *error) {
    (void)error;
    Findings *findings = context;
    MetricShape meaning = findings->meaning;
    int wanted = batch->output.axes ? MASK_EXAMPLES : MOST_EXAMPLES;
    int spacing = max_int(1, findings->experiment->info->counts[SPLIT_VAL] / wanted);
    for (int i = 0; i < batch->count; i++)
        if ((batch->first + i) % spacing == 0 && findings->example_count < wanted)
            add_example(findings, batch, i);
    size_t rows = findings->classes ? (size_t)batch->count * shape_pixels(batch->output) : 0;
    for (size_t row = 0; row < rows; row++) {
        const float *outputs = batch->outputs + row * meaning.output_channels;
        int actual = labelled_class(meaning, batch->labels + row * meaning.label_channels);
        if (actual < 0)
            continue;
        findings->confusion[actual][predicted_class(meaning, outputs)]++;
        if (findings->bins && ++findings->rows == findings->row_stride) {
            findings->rows = 0;
            add_to_bins(findings, outputs, actual);
        }
    }
    return true;
}

Visitor findings_begin(Findings *findings, Experiment *experiment) {
    MetricShape meaning = output_meaning(experiment);
    int samples = experiment->info->counts[SPLIT_VAL];
    int classes = class_count(meaning) <= MOST_SHOWN_CLASSES ? class_count(meaning) : 0;
    size_t rows = 0;
    for (int i = 0; i < samples; i++)
        rows += shape_pixels(dataset_sample_shape(experiment->data, SPLIT_VAL, i).label);
    *findings = (Findings){
        .experiment = experiment,
        .meaning = meaning,
        .split = samples ? SPLIT_VAL : SPLIT_TRAIN,
        .classes = classes,
        .row_stride = rows / BINNED_ROWS | 1, // odd, so that it does not keep to a few columns
        .scores = POOL_NEW(&experiment->pool, float, max_int(classes, score_count(meaning)))};
    if (classes && classes <= MOST_CURVES)
        findings->bins = pool_allocate(&experiment->pool, classes, sizeof *findings->bins);
    return (Visitor){gather, findings};
}
