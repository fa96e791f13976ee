// Exact areas under the ROC and precision-recall curves. Every score is kept, in four bytes, and
// sorted once, so the order in which scores arrive has no effect.
#pragma once

#include "runtime/memory.h"

typedef struct {
    uint32_t *keys; // ordered as their scores are
    size_t count, capacity;
} ScoreList;

// A zeroed Curve is empty.
typedef struct {
    ScoreList sides[2]; // negatives, positives
    bool sorted;
} Curve;

void curve_add(Curve *curve, float score, bool positive);
void curve_release(Curve *curve);

// Both are NaN unless there are positives and negatives.
typedef struct {
    double roc;              // ties count half
    double precision_recall; // average precision: a sum of steps, not of trapezoids
} CurveAreas;

// `mirrored` swaps the sides and negates the scores, which gives the other class of two.
CurveAreas curve_areas(Curve *curve, bool mirrored);
