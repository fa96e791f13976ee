// samples.txt: a short digest of each sample, so that changed data can be traced to its file.
#pragma once

#include "tools/dettrain/experiment.h"

// Writes nothing for data that is all generated.
bool samples_write(Experiment *experiment, const char *folder, Error *error);

// A line, after a line break, for each split whose samples are not those that the folder lists.
const char *samples_compare(Experiment *experiment, const char *folder);
