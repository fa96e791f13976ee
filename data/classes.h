// The mapping from raw labels to class indices.
#pragma once

#include "data/loader.h"

typedef struct {
    CodeSet set;
    float ignore;
    float of_byte[256];
    bool indexed; // the labels are raw values, and not probabilities or real numbers
} Classes;

// Makes the mapping from the training labels, or takes it from the settings or a checkpoint.
bool classes_fit(Loader *loader, const Column *labels, Classes *classes);

// Refuses a label outside the mapping, or probabilities that are none.
bool classes_check(Loader *loader, const Column *labels, Classes *classes);

// The class index of a code that passed the check, or -1 if it is ignored.
float class_of(const Classes *classes, float code);
