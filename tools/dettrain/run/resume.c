#include "tools/dettrain/run/resume.h"

#include "tools/dettrain/run/identity.h"
#include "tools/dettrain/run/samples.h"

static bool check_same_run(RunFolder *folder, Experiment *experiment, json_t *stored,
                           json_t *metadata, Error *error) {
    Pool *pool = &folder->pool;
    Differences changes = compare_identities(pool, stored, "then", metadata, "now", NULL);
    return changes.count == 0 ||
           fail_input(error, "cannot resume %s, since the run has changed:%s%s", folder->path,
                      differences_text(pool, changes), samples_compare(experiment, folder->path));
}

// Before its first checkpoint, only run.json says whose a folder is.
static bool check_record(RunFolder *folder, const Record *record, Experiment *experiment,
                         json_t *metadata, bool has_checkpoint, Error *error) {
    if (!record->json)
        return has_checkpoint || fgetc(folder->trace) == EOF ||
               fail_input(error, "%s has no run.json and no checkpoint to resume", folder->path);
    const char *best = experiment->train.best ? experiment->train.best : "";
    return check_same_run(folder, experiment, json_object_get(record->json, "metadata"), metadata,
                          error) &&
           (strcmp(record_text(record, "best"), best) == 0 ||
            fail_input(error, "cannot resume %s, since train.best was '%s', but is now '%s'",
                       folder->path, record_text(record, "best"), best));
}

bool resume_run(RunFolder *folder, const Record *record, Experiment *experiment, json_t *metadata,
                Position *position, Error *error) {
    int count = 0;
    const SavedStep *saved = list_checkpoints(&folder->pool, folder->path, &count, error);
    *position = (Position){0};
    check_record(folder, record, experiment, metadata, count > 0, error);
    for (int i = count - 1; i >= 0 && !position->checkpoint && !error->kind; i--) {
        // The steps since an older checkpoint give the same bytes again, but results stay as found.
        Checkpoint checkpoint;
        Error damage = {0};
        bool replaceable = saved[i].numbered && record->json;
        if (!checkpoint_open(&checkpoint, saved[i].path, &damage)) {
            if (replaceable && damage.kind == ERROR_INPUT)
                experiment_note(experiment, "passing over %s", damage.message);
            else
                *error = damage;
        } else if (check_same_run(folder, experiment, tensor_file_all_metadata(&checkpoint.file),
                                  metadata, error) &&
                   checkpoint_restore(&checkpoint, experiment->graph, &experiment->state,
                                      &experiment->train.optimizer, error)) {
            *position = (Position){checkpoint.step, saved[i].path};
        }
        checkpoint_close(&checkpoint);
    }
    return !error->kind;
}
