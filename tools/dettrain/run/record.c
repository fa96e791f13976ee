#include "tools/dettrain/run/record.h"

#include "runtime/clock.h"
#include "runtime/processes/job.h"
#include "tools/dettrain/run/folder.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

bool record_read(Record *record, Pool *pool, const char *folder, Error *error) {
    *record = (Record){.path = path_in(pool, folder, "run.json")};
    if (!exists_in(folder, "run.json"))
        return true;
    MappedFile file;
    if (!map_file(&file, record->path, error))
        return false;
    record->json = json_loadb((const char *)file.bytes, file.size, 0, NULL);
    unmap_file(&file);
    return json_is_array(json_object_get(record->json, "processes")) ||
           fail_input(error, "%s is damaged or not a run's; move it away", record->path);
}

const char *record_text(const Record *record, const char *key) {
    const char *text = json_string_value(json_object_get(record->json, key));
    return text ? text : "";
}

static bool write_record(Record *record, const char *status, int64_t step, Error *error) {
    json_object_set_new(record->json, "status", json_string(status));
    json_object_set_new(record->json, "step", json_integer(step));
    AtomicFile file;
    if (!atomic_file_open(&file, record->path, error))
        return false;
    json_dumpf(record->json, file.stream, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    fputc('\n', file.stream);
    return atomic_file_commit(&file, error);
}

static json_t *describe_process(const Experiment *experiment, const Arguments *arguments,
                                int64_t step) {
    char started[32];
    struct tm calendar;
    struct utsname system = {0};
    uname(&system);
    strftime(started, sizeof started, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &calendar));
    char *directory = getcwd(NULL, 0);
    json_t *process =
        json_pack("{s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:I}", "started", started, "version",
                  VERSION, "command", json_text(arguments->typed), "directory",
                  json_text(directory ? directory : ""), "host", json_text(system.nodename),
                  "kernel", json_text(system.release), "machine", json_text(system.machine),
                  "device", json_text(experiment->device->name), "from_step", (json_int_t)step);
    json_t *hosts = experiment->processes.count > 1 ? json_array() : NULL;
    for (int rank = 0; hosts && rank < experiment->processes.count; rank++)
        json_array_append_new(hosts, json_text(job_host(rank)));
    if (hosts)
        json_object_set_new(process, "hosts", hosts);
    free(directory);
    return process;
}

bool record_begin(Record *record, Experiment *experiment, const Arguments *arguments,
                  json_t *metadata, int64_t step, Error *error) {
    record->start = seconds_now();
    if (!record->json)
        record->json = json_pack("{s:n, s:n, s:I, s:s*, s:O, s:[]}", "status", "step", "steps",
                                 (json_int_t)experiment->train.steps, "best",
                                 experiment->train.best, "metadata", metadata, "processes");
    json_array_append_new(json_object_get(record->json, "processes"),
                          describe_process(experiment, arguments, step));
    return write_record(record, "running", step, error);
}

bool record_end(Record *record, const char *status, int64_t step, json_t *results, Error *error) {
    json_t *processes = json_object_get(record->json, "processes");
    json_object_update_new(json_array_get(processes, json_array_size(processes) - 1),
                           json_pack("{s:I, s:f, s:s}", "to_step", (json_int_t)step, "seconds",
                                     rint((seconds_now() - record->start) * 1000) / 1000, "status",
                                     status));
    if (results)
        json_object_update_new(record->json, results);
    return write_record(record, status, step, error);
}
