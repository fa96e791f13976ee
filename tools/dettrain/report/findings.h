// What the report shows of an evaluation, gathered as its batches pass.
#pragma once

#include "tools/dettrain/evaluation.h"
#include "tools/dettrain/outputs.h"
#include "tools/dettrain/picture.h"

enum { MOST_SHOWN_CLASSES = 24, MOST_CURVES = 12, SCORE_BINS = 1024, MOST_EXAMPLES = 12 };

// Pictures have no pixels where there is nothing to draw, and then there is a text.
typedef struct {
    const char *name;
    Picture input, label, prediction;
    const char *label_text, *prediction_text;
    bool wrong;
} Example;

typedef struct {
    Experiment *experiment;
    MetricShape meaning;
    Split split;
    int classes; // 0 if rows choose no class, or there are too many to show
    uint64_t confusion[MOST_SHOWN_CLASSES][MOST_SHOWN_CLASSES]; // by label, then prediction
    // For each class, the rows outside it and those in it, by log odds. Large sets are thinned.
    uint32_t (*bins)[2][SCORE_BINS];
    size_t rows, row_stride;
    float *scores;
    Example examples[MOST_EXAMPLES];
    int example_count;
} Findings;

// For row_measure. Everything lasts as long as the experiment.
Visitor findings_begin(Findings *findings, Experiment *experiment);

// 0xRRGGBB. Class 0 is dark, since it is usually the background.
uint32_t class_colour(int index);
