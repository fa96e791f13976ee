// A small training set that is not augmented stays on a GPU, and a step is sent only its indices.
#pragma once

#include "data/dataset.h"
#include "graph/step.h"

// Sets the size if the data should stay on the device, which has `spare_bytes` to give.
ResidentData resident_plan(const Dataset *data, size_t spare_bytes);

// Each does nothing if the plan was to leave the data on the host.
bool resident_upload(ResidentData *resident, Dataset *data, Device *device, Error *error);
void resident_release(ResidentData *resident, Device *device);
