// dettrain eval
#include "tools/dettrain/commands.h"
#include "tools/dettrain/evaluation.h"

static void note_other_data(Experiment *experiment, Split split) {
    const char *key = pool_format(&experiment->pool, "%s_data", split_name(split));
    const char *stored = tensor_file_metadata(&experiment->checkpoint.file, key);
    if (stored && strcmp(stored, experiment->info->digests[split].hex) != 0)
        experiment_note(experiment, "note: this is not the %s data that the run had",
                        split_name(split));
}

// The JSON has each split under its name, and repeats one at the top level: the test data if the
// command line names it or there is no other, and otherwise the validation data.
static bool evaluate_all(Experiment *experiment, json_t *json, Error *error) {
    const Setting *test = settings_find(&experiment->file.data, "test");
    Split leading = (test && !test->place.line) || !experiment->info->counts[SPLIT_VAL] ? SPLIT_TEST
                                                                                        : SPLIT_VAL;
    experiment_note_device(experiment);
    for (Split split = SPLIT_VAL; split <= SPLIT_TEST; split++) {
        Scores scores;
        if (!experiment->info->counts[split])
            continue;
        note_other_data(experiment, split);
        if (!evaluate_split(experiment, split, (Visitor){0}, &scores, error))
            return false;
        if (!json) {
            print_scores(experiment, &scores);
            continue;
        }
        json_t *values = scores_json(experiment, &scores);
        if (split == leading) {
            json_object_set_new(json, "split", json_string(split_name(split)));
            json_object_update(json, values);
        }
        json_object_set_new(json, split_name(split), values);
    }
    return true;
}

bool command_eval(const Arguments *arguments, Error *error) {
    Experiment experiment = {0};
    json_t *json = has_option(arguments, OPTION_JSON) ? json_object() : NULL;
    bool done = experiment_for_evaluation(&experiment, arguments, error) &&
                evaluate_all(&experiment, json, error);
    if (done && json)
        json_print(json_incref(json));
    json_decref(json);
    experiment_close(&experiment);
    return done;
}
