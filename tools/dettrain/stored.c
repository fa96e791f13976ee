// The parts of experiment.h that go to and from checkpoints.
#include "runtime/text.h"
#include "tools/dettrain/experiment.h"
#include "tools/dettrain/run/folder.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

json_t *experiment_metadata(Experiment *experiment) {
    Pool *pool = &experiment->pool;
    const Settings *data = &experiment->file.data;
    const Settings *train = &experiment->file.train;
    const DatasetInfo *info = experiment->info;
    const char *settings =
        pool_format(pool, "[data]\n%s[train]\n%s%s",
                    settings_text(pool, data->canonical, data->canonical_count),
                    settings_text(pool, train->canonical, train->canonical_count),
                    graph_canonical_text(pool, experiment->graph));
    json_t *metadata =
        json_pack("{s:o, s:o, s:s, s:s}", "settings", json_text(settings), "fitted",
                  json_text(info->fitted), "input_shape", shape_text(info->training.input).text,
                  "label_shape", shape_text(info->training.label).text);
    for (Split split = 0; split < SPLIT_COUNT; split++)
        if (info->counts[split])
            json_object_set_new(metadata, pool_format(pool, "%s_data", split_name(split)),
                                json_string(info->digests[split].hex));
    return metadata;
}

bool experiment_snapshot(Experiment *experiment, int64_t step, TensorFile *file, Error *error) {
    const char *folder = getenv("TMPDIR");
    char *path = path_in(&experiment->pool, folder && *folder ? folder : "/tmp", "dettrain-XXXXXX");
    int descriptor = mkstemp(path);
    if (descriptor < 0)
        return fail(error, "cannot write %s: %s", path, strerror(errno));
    unlink(path);
    FILE *stream = allocated(fdopen(descriptor, "w"));
    Snapshot snapshot = {experiment->graph, &experiment->state, &experiment->train.optimizer, step,
                         experiment_metadata(experiment)};
    bool made = checkpoint_write(stream, path, &snapshot, error) &&
                tensor_file_from_descriptor(file, descriptor, path, error);
    json_decref(snapshot.metadata);
    fclose(stream);
    return made;
}

static bool names_split(Pool *pool, const Arguments *arguments, Split split) {
    const char *override = pool_format(pool, "data.%s=", split_name(split));
    for (int i = 0; i < arguments->override_count; i++)
        if (strncmp(arguments->overrides[i], override, strlen(override)) == 0)
            return true;
    return false;
}

static void adopt(Settings *to, Settings *from, const char *key) {
    const Setting *setting = settings_find(from, key);
    if (setting)
        settings_override(to, *setting);
}

// A split that the command line names takes none of its paths from the run. Someone who evaluates
// data of their own need not have the run's.
static bool adopt_paths(Experiment *experiment, const char *run_file, const Arguments *arguments,
                        bool evaluating, Error *error) {
    Pool *pool = &experiment->pool;
    ModelFile run;
    if (!model_file_read(pool, run_file, &run, error))
        return false;
    bool optional = evaluating && (names_split(pool, arguments, SPLIT_VAL) ||
                                   names_split(pool, arguments, SPLIT_TEST));
    for (Split split = 0; split < SPLIT_COUNT; split++) {
        const char *path = settings_path(&run.data, split_name(split));
        if (names_split(pool, arguments, split) || (optional && path && access(path, F_OK) != 0))
            continue;
        adopt(&experiment->file.data, &run.data, split_name(split));
        adopt(&experiment->file.data, &run.data, pool_format(pool, "%s_labels", split_name(split)));
    }
    adopt(&experiment->file.train, &run.train, "init");
    return true;
}

static bool read_stored_settings(Experiment *experiment, const TensorFile *checkpoint,
                                 const Arguments *arguments, bool evaluating, Error *error) {
    Pool *pool = &experiment->pool;
    const char *settings = tensor_file_metadata(checkpoint, "settings");
    if (!settings)
        return fail_input(error, "%s: the checkpoint has no settings", checkpoint->path);
    const char *run_file = pool_format(pool, "%s/model.cfg", parent_folder(pool, checkpoint->path));
    return model_file_parse(pool, pool_format(pool, "%s (settings)", checkpoint->path), settings,
                            &experiment->file, error) &&
           (!is_regular_file(run_file) ||
            adopt_paths(experiment, run_file, arguments, evaluating, error));
}

bool experiment_for_replay(Experiment *experiment, const TensorFile *checkpoint,
                           const Arguments *arguments, Error *error) {
    return read_stored_settings(experiment, checkpoint, arguments, false, error) &&
           experiment_from_parsed_file(experiment, arguments, error);
}

static bool read_stored_shape(Pool *pool, const TensorFile *checkpoint, const char *key,
                              Shape *shape, Error *error) {
    const char *text = tensor_file_metadata(checkpoint, key);
    Settings stored = {.pool = pool};
    settings_override(&stored, (Setting){.key = key, .value = text ? text : ""});
    int extents[3] = {0};
    int axes = settings_extents(&stored, key, 1, MOST_CHANNELS, extents, COUNT_OF(extents)) - 1;
    if (axes < 0 ||
        (double)extents[0] * max_int(1, extents[1]) * max_int(1, extents[2]) >= INT32_MAX)
        return fail_input(error, "%s: the checkpoint has no valid %s", checkpoint->path, key);
    *shape = (Shape){axes, axes == 2 ? extents[0] : 1, axes ? extents[axes - 1] : 1, extents[axes]};
    return true;
}

static bool load_for_evaluation(Experiment *experiment, const Arguments *arguments, Error *error) {
    Pool *pool = &experiment->pool;
    const Checkpoint *checkpoint = &experiment->checkpoint;
    const TensorFile *file = &checkpoint->file;
    const char *fitted = tensor_file_metadata(file, "fitted");
    SampleShape shape;
    experiment->unlabelled = arguments->file_count > 1;
    if (!read_stored_settings(experiment, file, arguments, true, error) ||
        !read_stored_shape(pool, file, "input_shape", &shape.input, error) ||
        !read_stored_shape(pool, file, "label_shape", &shape.label, error) ||
        !experiment_open_data(experiment, arguments, fitted ? fitted : "", error))
        return false;
    if (!experiment->info->counts[SPLIT_VAL] && !experiment->info->counts[SPLIT_TEST])
        return fail_input(error, "%s: there is no val or test data; give data.test=PATH",
                          file->path);
    OpContext context = experiment_op_context(experiment, pool, experiment->train.batch, error);
    experiment->graph = graph_build(&experiment->file, shape.input, shape.label, &context);
    // The settings alone could ask for gigabytes that the file does not hold.
    if (!experiment->graph || !checkpoint_restore(checkpoint, experiment->graph, NULL, NULL, error))
        return false;
    experiment->state = state_plan(experiment->device, experiment->graph, KEEP_WEIGHTS_ONLY, 0);
    return state_allocate(&experiment->state, experiment->graph, error) &&
           checkpoint_restore(checkpoint, experiment->graph, &experiment->state, NULL, error);
}

typedef struct {
    const Checkpoint *checkpoint;
    Error error;
} Integrity;

static void *check_integrity(void *context) {
    Integrity *integrity = context;
    checkpoint_check(integrity->checkpoint, &integrity->error);
    return NULL;
}

// For a few images the checksum takes the longest, so it runs beside the rest. If it is wrong, that
// explains any other error.
bool experiment_for_evaluation(Experiment *experiment, const Arguments *arguments, Error *error) {
    const char *path = checkpoint_of(&experiment->pool, arguments->files[0], error);
    if (!path || !checkpoint_open_unchecked(&experiment->checkpoint, path, error))
        return false;
    Integrity integrity = {.checkpoint = &experiment->checkpoint};
    pthread_t thread;
    bool apart = pthread_create(&thread, NULL, check_integrity, &integrity) == 0;
    load_for_evaluation(experiment, arguments, error);
    if (apart)
        pthread_join(thread, NULL);
    else
        check_integrity(&integrity);
    if (integrity.error.kind)
        *error = integrity.error;
    return !error->kind;
}
