// run.json: how far a run is, and the machines, commands and times of the processes that made it.
#pragma once

#include "tools/dettrain/experiment.h"

typedef struct {
    json_t *json; // null until it is read or begun
    const char *path;
    double start;
} Record;

// Leaves `json` null if there is no such file.
bool record_read(Record *record, Pool *pool, const char *folder, Error *error);
const char *record_text(const Record *record, const char *key); // "" if absent

// Adds this process, which starts at `step`, and writes the file.
bool record_begin(Record *record, Experiment *experiment, const Arguments *arguments,
                  json_t *metadata, int64_t step, Error *error);

// Notes how this process ended, and writes the file. Takes `results` over; it may be null.
bool record_end(Record *record, const char *status, int64_t step, json_t *results, Error *error);
