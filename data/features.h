// From a table's rows to inputs: categories become one-hot columns, and gaps are filled.
#pragma once

#include "data/loader.h"

void features_allocate(Loader *loader, int count, bool named);

// Takes the features from a checkpoint's fitted values, if it was trained on a table.
bool features_restore(Loader *loader);

// Finds the categories, and the values that fill gaps, in the training rows.
bool features_fit(Loader *loader, const Samples *train);

// Encodes the rows of tables among the inputs, and gives them the shape of the settings.
bool features_encode(Loader *loader, Column *inputs);

// What `shape=` makes of `values` numbers; without the key, a row of features.
bool given_shape(Loader *loader, const char *file, size_t values, Shape *shape);
