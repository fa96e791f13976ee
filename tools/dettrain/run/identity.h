// What determines a run, as a checkpoint's metadata holds it, and how two runs differ in that.
#pragma once

#include "runtime/json.h"

// One text for each fact, under names such as "train.lr", "layer enc1.conv1" and "the val data".
// The step and the checksum are left out.
json_t *identity_of(json_t *metadata);

typedef struct {
    const char **lines;
    int count;
} Differences;

// Lines such as "train.lr: 0.01 in A, but 0.02 in B". A long list is cut short. `ignored` names a
// fact that may differ, or is null.
Differences compare_identities(Pool *pool, json_t *metadata_a, const char *where_a,
                               json_t *metadata_b, const char *where_b, const char *ignored);

// Each on an indented line of its own, after a line break.
const char *differences_text(Pool *pool, Differences differences);
