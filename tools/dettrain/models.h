// The model files that come with the program. They are found from its own place, so an installation
// can be moved.
#pragma once

#include "runtime/memory.h"

const char **bundled_model_names(Pool *pool, int *count);

// `word` is a model file or a bundled model's name. Null if it is the path of a missing file that a
// bundled model is named after.
const char *model_path(Pool *pool, const char *word, Error *error);
