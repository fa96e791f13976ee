// report.html: one page that needs no other file and runs no script.
#pragma once

#include "tools/dettrain/report/findings.h"

typedef struct {
    Experiment *experiment;
    const char *folder, *checkpoint;
    json_t *metadata;
    Sha256 sha256; // of the checkpoint
    int64_t step;
    const Scores *validation;
    const Findings *findings; // null if the run is not finished
} Report;

// The curves come from the folder's logs.
bool report_write(const Report *report, Error *error);
