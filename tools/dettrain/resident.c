#include "tools/dettrain/resident.h"

#include <stdlib.h>

enum { MOST_BYTES = 256 << 20, SHARE_OF_SPARE_MEMORY = 4, FLOATS_PER_UPLOAD = 1 << 20 };

ResidentData resident_plan(const Dataset *data, size_t spare_bytes) {
    const DatasetInfo *info = dataset_info(data);
    size_t floats = shape_size(info->training.input) + shape_size(info->training.label);
    size_t bytes = info->counts[SPLIT_TRAIN] * floats * sizeof(float);
    bool small = bytes <= min_size(MOST_BYTES, spare_bytes / SHARE_OF_SPARE_MEMORY);
    return (ResidentData){.bytes = small && !dataset_is_augmented(data) ? bytes : 0};
}

bool resident_upload(ResidentData *resident, Dataset *data, Device *device, Error *error) {
    if (!resident->bytes)
        return true;
    const DatasetInfo *info = dataset_info(data);
    int total = info->counts[SPLIT_TRAIN];
    size_t input_size = shape_size(info->training.input);
    size_t label_size = shape_size(info->training.label);
    resident->inputs = device->allocate(device, resident->bytes);
    if (!resident->inputs)
        return fail(error, "%s has no room for the training data", device->name);
    resident->labels = resident->inputs + total * input_size;

    int together = (int)max_size(1, FLOATS_PER_UPLOAD / (input_size + label_size));
    Batch part = {.inputs = allocate(together, (input_size + label_size) * sizeof(float))};
    part.labels = part.inputs + together * input_size;
    bool uploaded = true;
    for (int first = 0; first < total && uploaded; first += together) {
        int count = min_int(together, total - first);
        dataset_samples(data, SPLIT_TRAIN, first, count, part);
        uploaded = device->upload(device, resident->inputs + first * input_size, part.inputs,
                                  count * input_size * sizeof(float), error) &&
                   device->upload(device, resident->labels + first * label_size, part.labels,
                                  count * label_size * sizeof(float), error);
    }
    free(part.inputs);
    return uploaded;
}

void resident_release(ResidentData *resident, Device *device) {
    if (resident->inputs)
        device->release(device, resident->inputs, resident->bytes);
    *resident = (ResidentData){0};
}
