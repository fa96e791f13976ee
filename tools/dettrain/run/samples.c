#include "tools/dettrain/run/samples.h"

#include "tools/dettrain/inference.h"
#include "tools/dettrain/run/folder.h"
#include "tools/dettrain/run/history.h"

#include <inttypes.h>
#include <stdlib.h>

bool samples_write(Experiment *experiment, const char *folder, Error *error) {
    Settings *data = &experiment->file.data;
    AtomicFile file;
    if (!settings_find(data, "train") && !settings_find(data, "val") &&
        !settings_find(data, "test"))
        return true;
    if (!atomic_file_open(&file, path_in(&experiment->pool, folder, "samples.txt"), error))
        return false;
    for (Split split = 0; split < SPLIT_COUNT; split++) {
        uint32_t *digests = dataset_sample_digests(experiment->data, split);
        for (int i = 0; i < experiment->info->counts[split]; i++)
            fprintf(file.stream, "%s %08" PRIx32 "\n", split_name(split), digests[i]);
        free(digests);
    }
    return atomic_file_commit(&file, error);
}

static const char *compare_split(Experiment *experiment, Split split, char **lines, size_t count) {
    Pool *pool = &experiment->pool;
    const char *name = split_name(split);
    uint32_t *digests = dataset_sample_digests(experiment->data, split);
    int here = experiment->info->counts[split];
    int listed = 0;
    int changed = 0;
    int first = 0;
    for (size_t i = 0; i < count; i++) {
        if (strncmp(lines[i], name, strlen(name)) != 0)
            continue;
        if (listed < here && strtoul(lines[i] + strlen(name), NULL, 16) != digests[listed])
            first = changed++ ? first : listed;
        listed++;
    }
    free(digests);
    const char *text = "";
    if (listed != here)
        text = pool_format(pool, "\n  the run had %d %s samples, but there are %d here", listed,
                           name, here);
    if (changed)
        text = pool_format(
            pool, "%s\n  %d of %d %s samples differ, in the input or its label; the first is %s",
            text, changed, here, name, sample_name(pool, experiment, split, first));
    return text;
}

const char *samples_compare(Experiment *experiment, const char *folder) {
    Pool pool = {0};
    size_t count = 0;
    char **lines = read_lines(&pool, folder, "samples.txt", &count, &(Error){0});
    const char *text = "";
    for (Split split = 0; split < SPLIT_COUNT && count; split++)
        text = pool_format(&experiment->pool, "%s%s", text,
                           compare_split(experiment, split, lines, count));
    pool_release(&pool);
    return text;
}
