// Resizing, done once as samples are read.
#pragma once

#include "data/loader.h"

// Both return the raster itself if it has that size already, and else put the values in `out`.
// Smoothing is bilinear, with a filter that widens when shrinking.
Raster resize_smoothly(Raster from, Shape to, Scratch *out);
Raster resize_to_nearest(Raster from, Shape to, Scratch *out);

// The size that samples of this shape are to have.
bool resized_shape(const Loader *loader, Shape from, const char *file, Shape *to, Error *error);

// Brings every sample of a column that has spatial axes to the size of the settings.
bool resize_column(Loader *loader, Column *column, bool smoothly);
