// What a row of the model's raw outputs says: one sample's, or one pixel's.
#pragma once

#include "ops/metrics/metrics.h"

// How many classes a row chooses among; 0 for real numbers and for multi-label outputs.
int class_count(MetricShape meaning);
const char *class_name(MetricShape meaning, int index);

// For rows that choose. The first of equals wins.
int predicted_class(MetricShape meaning, const float *outputs);

// A probability for each class or multi-label output, or else the outputs as they are.
int score_count(MetricShape meaning);
void scores_of(MetricShape meaning, const float *outputs, float *scores);
