#include "tools/dettrain/orders.h"

#include "runtime/processes/job.h"
#include "runtime/processes/relay.h"
#include "tools/dettrain/inference.h"
#include "tools/dettrain/run/identity.h"
#include "tools/dettrain/run/stop.h"

#include <stdlib.h>

enum { BYTES_PER_BROADCAST = 16 << 20, MOST_NAMED = 3 };

// Followers send zeros for the order, so the maximum of each word delivers it.
typedef struct {
    uint32_t order, value, signal;
} Message;

static Message exchange_message(Processes processes, Message message) {
    message.signal = stop_signal();
    job_await_idly(job_start(&(Exchange){EXCHANGE_MAXIMUM, processes, 1,
                                         sizeof message / sizeof(uint32_t), .to = &message}));
    return message;
}

static bool leads(Processes processes) { return processes.count > 1 && processes.rank == 0; }

void give_order(Processes processes, Order order, int64_t value) {
    if (leads(processes) && !job_is_broken())
        stop_relay((int)exchange_message(processes, (Message){order, (uint32_t)value, 0}).signal);
}

// What a process says of itself once it has started, or has failed to.
static json_t *own_report(Experiment *experiment, const Error *failure) {
    if (failure->kind)
        return json_pack("{s:i, s:o}", "status", failure->kind, "error",
                         json_text(failure->message));
    return json_pack("{s:o, s:o}", "metadata", experiment_metadata(experiment), "build",
                     json_sprintf("%s/%x", VERSION,
                                  traffic_of(&experiment->training->program.recording).signature));
}

static json_t *gather_reports(Experiment *experiment, int count, const Error *failure) {
    json_t *own = own_report(experiment, failure);
    char *text = allocated(json_dumps(own, 0));
    size_t stride = 0;
    char *texts = job_gather_texts(text, &stride);
    json_t *reports = json_array();
    for (int rank = 0; rank < count; rank++)
        json_array_append_new(reports, allocated(json_loads(texts + rank * stride, 0, NULL)));
    free(texts);
    free(text);
    json_decref(own);
    return reports;
}

static const char *process_name(Pool *pool, int rank) {
    return pool_format(pool, "process %d on %s", rank, job_host(rank));
}

// Empty if the two can train together.
static const char *disagreement(Pool *pool, const json_t *first, const json_t *other, int rank) {
    const char *name = process_name(pool, rank);
    if (json_object_get(other, "error"))
        return pool_format(pool, "\n  %s cannot start: %s", name,
                           json_string_value(json_object_get(other, "error")));
    Differences changes = compare_identities(pool, json_object_get(first, "metadata"),
                                             "in process 0", json_object_get(other, "metadata"),
                                             pool_format(pool, "in %s", name), NULL);
    if (changes.count)
        return differences_text(pool, changes);
    return json_equal(first, other)
               ? ""
               : pool_format(pool, "\n  %s runs another version of dettrain", name);
}

bool check_followers(Experiment *experiment, Error *error) {
    Processes processes = experiment->processes;
    if (!leads(processes))
        return true;
    Pool *pool = &experiment->pool;
    give_order(processes, ORDER_REPORT, 0);
    json_t *reports = gather_reports(experiment, processes.count, error);
    const char *listed = "";
    int differing = 0;
    for (int rank = 1; rank < processes.count; rank++) {
        const char *lines =
            disagreement(pool, json_array_get(reports, 0), json_array_get(reports, rank), rank);
        if (*lines && differing++ < MOST_NAMED)
            listed = pool_format(pool, "%s%s", listed, lines);
    }
    json_decref(reports);
    return !differing ||
           fail_input(error,
                      "%d of the %d processes cannot train with the first (for separate runs, "
                      "add --alone):%s",
                      differing, processes.count, listed);
}

static bool broadcast_section(Experiment *experiment, int section, char *buffer, Error *error) {
    Device *device = experiment->device;
    const State *state = &experiment->state;
    char *values = state->memory + state_section_offset(state, section);
    bool sends = experiment->processes.rank == 0;
    for (size_t at = 0, end = state->floats * sizeof(float); at < end; at += BYTES_PER_BROADCAST) {
        size_t bytes = min_size(BYTES_PER_BROADCAST, end - at);
        if (sends && !device->download(device, buffer, values + at, bytes, error))
            return false;
        job_broadcast(buffer, (int)bytes);
        if (!sends && !device->upload(device, values + at, buffer, bytes, error))
            return false;
    }
    return true;
}

static bool broadcast_state(Experiment *experiment, Error *error) {
    char *buffer = allocate(BYTES_PER_BROADCAST, 1);
    bool moved = broadcast_section(experiment, SECTION_WEIGHTS, buffer, error);
    for (int i = 0; moved && i < optimizer_moments(&experiment->train.optimizer); i++)
        moved = broadcast_section(experiment, SECTION_MOMENTS + i, buffer, error);
    free(buffer);
    if (!moved)
        job_break();
    return moved;
}

bool send_state(Experiment *experiment, Error *error) {
    give_order(experiment->processes, ORDER_STATE, 0);
    return !leads(experiment->processes) || broadcast_state(experiment, error);
}

static bool ignore_batch(void *context, const Predictions *batch, Error *error) {
    (void)context, (void)batch, (void)error;
    return true;
}

static bool carry_out(Experiment *experiment, Step *step, Message message, Error *error) {
    StepResult result;
    if (message.order == ORDER_STATE)
        return broadcast_state(experiment, error);
    if (message.order == ORDER_INFER)
        return infer_split(experiment, message.value, (Visitor){ignore_batch, NULL}, NULL, error);
    return experiment_submit_step(experiment, step, message.value, error) &&
           step_collect(step, &result, error);
}

bool follow_orders(const Arguments *arguments, Error *error) {
    Processes processes = arguments->processes;
    Experiment experiment = {0};
    Step step = {0};
    Error failure = {0};
    stop_listen();
    if (experiment_from_model_file(&experiment, arguments, &failure)) {
        experiment_plan_training(&experiment, &step);
        experiment_start_training(&experiment, &step, &failure);
    }
    stop_defer();
    while (!error->kind) {
        Message message = exchange_message(processes, (Message){0});
        if (message.order == ORDER_END)
            break;
        if (message.order == ORDER_REPORT)
            json_decref(gather_reports(&experiment, processes.count, &failure));
        else if (!carry_out(&experiment, &step, message, error)) {
            error_append(error, " (in %s)", process_name(&experiment.pool, processes.rank));
            job_break();
        }
    }
    step_close(&step);
    experiment_close(&experiment);
    return !error->kind;
}
