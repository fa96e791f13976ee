// Arrays of samples: the first axis counts them.
#pragma once

#include "data/loader.h"
#include "data/readers/stream.h"

bool read_array_inputs(Loader *loader, ByteStream *stream, Column *inputs);

// `input` is the shape of the inputs, by which a mask is told from a row of probabilities.
bool read_array_labels(Loader *loader, ByteStream *stream, Shape input, Column *labels);
