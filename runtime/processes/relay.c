#include "runtime/processes/relay.h"

#include "runtime/memory.h"
#include "runtime/processes/job.h"

#include <stdlib.h>

typedef struct {
    Recording recording;
    Replay *replay;         // null if it has nothing to do
    const Launch *exchange; // the entry that follows it, or null at the step's end
} Leg;

typedef struct {
    Exchange on_host;
    Request *request;
} Passage;

typedef struct {
    Pool pool;
    Device *device;
    Leg *legs;
    int leg_count;
    Passage *passages; // by the exchanges' numbers
    const void *report;
} Relay;

// The entries that were replaced. A process has one device in its job.
static Device own;

bool is_exchange(const Launch *launch) {
    return launch->kernel == &start_exchange || launch->kernel == &await_exchange;
}

static bool is_staged(const Relay *relay) { return relay->device->target == ON_CUDA; }

static size_t own_rows_offset(const Exchange *exchange) {
    return exchange_bytes(exchange, share_of(exchange->rows, exchange->processes).first);
}

static size_t from_bytes(const Exchange *exchange) {
    return exchange_bytes(exchange, exchange->kind == EXCHANGE_GATHER
                                        ? share_of(exchange->rows, exchange->processes).count
                                        : exchange->rows);
}

static size_t to_bytes(const Exchange *exchange) {
    return exchange->kind == EXCHANGE_SCATTER ? exchange_received_bytes(exchange)
                                              : exchange_bytes(exchange, exchange->rows);
}

// A staged gather is always in place.
static Exchange exchange_on_host(Relay *relay, Exchange exchange) {
    if (!is_staged(relay))
        return exchange;
    exchange.to = pool_allocate(&relay->pool, to_bytes(&exchange), 1);
    exchange.from = exchange.kind == EXCHANGE_SCATTER
                        ? pool_allocate(&relay->pool, from_bytes(&exchange), 1)
                        : NULL;
    return exchange;
}

static bool stage(const Relay *relay, const Exchange *exchange, const Exchange *on_host,
                  Error *error) {
    size_t offset = exchange->kind == EXCHANGE_GATHER ? own_rows_offset(exchange) : 0;
    const void *from = exchange->from ? exchange->from : (char *)exchange->to + offset;
    void *to = on_host->from ? (void *)on_host->from : (char *)on_host->to + offset;
    return own.download(relay->device, to, from, from_bytes(exchange), error);
}

static bool run_exchange(Relay *relay, const Launch *launch, Error *error) {
    const Exchange *exchange = launch->arguments;
    Passage *passage = &relay->passages[exchange->number];
    if (launch->kernel == &await_exchange) {
        job_await(passage->request);
        return !is_staged(relay) || own.upload(relay->device, exchange->to, passage->on_host.to,
                                               to_bytes(exchange), error);
    }
    if (is_staged(relay) && !stage(relay, exchange, &passage->on_host, error))
        return false;
    passage->request = job_start(&passage->on_host);
    return true;
}

// A leg starts with every stream idle, so it keeps only the events that it records itself.
static Recording cut_leg(Pool *pool, const Recording *step, int first, int end) {
    Recording leg = *step;
    Launch *launches = pool_copy(pool, step->launches + first, (end - first) * sizeof(Launch));
    int *renumbered = allocate(step->event_count + 1, sizeof(int));
    leg.launches = launches;
    leg.launch_count = end - first;
    leg.event_count = 0;
    for (Launch *launch = launches; launch < launches + leg.launch_count; launch++) {
        if (launch->wait_event >= 0)
            launch->wait_event = renumbered[launch->wait_event] - 1;
        if (launch->record_event >= 0) {
            renumbered[launch->record_event] = leg.event_count + 1;
            launch->record_event = leg.event_count++;
        }
    }
    free(renumbered);
    if (first > 0)
        leg.feed_bytes = leg.cleared_bytes = 0;
    if (end < step->launch_count)
        leg.report_bytes = 0;
    return leg;
}

static void relay_close(Replay *replay) {
    Relay *relay = (Relay *)replay;
    for (int i = 0; i < relay->leg_count; i++)
        if (relay->legs[i].replay)
            own.replay_close(relay->legs[i].replay);
    pool_release(&relay->pool);
    free(relay);
}

static Replay *relay_open(Device *device, const Recording *step, Error *error) {
    Relay *relay = allocate(1, sizeof *relay);
    int exchanges = traffic_of(step).exchanges;
    relay->device = device;
    relay->legs = POOL_NEW(&relay->pool, Leg, 2 * exchanges + 1);
    relay->passages = POOL_NEW(&relay->pool, Passage, exchanges);
    for (int first = 0, end = 0; end <= step->launch_count; end++) {
        const Launch *launch = end < step->launch_count ? &step->launches[end] : NULL;
        if (launch && !is_exchange(launch))
            continue;
        if (launch && launch->kernel == &start_exchange) {
            const Exchange *exchange = launch->arguments;
            relay->passages[exchange->number].on_host = exchange_on_host(relay, *exchange);
        }
        Leg *leg = &relay->legs[relay->leg_count++];
        *leg = (Leg){cut_leg(&relay->pool, step, first, end), .exchange = launch};
        bool needed = first == 0 || first < end || !launch;
        if (needed && !(leg->replay = own.replay_open(device, &leg->recording, error))) {
            relay_close((Replay *)relay);
            return NULL;
        }
        first = end + 1;
    }
    return (Replay *)relay;
}

static void *relay_feed(Replay *replay) { return own.replay_feed(((Relay *)replay)->legs->replay); }

static bool run_leg(Relay *relay, const Leg *leg, Error *error) {
    if (leg->replay && (!own.replay_submit(leg->replay, error) ||
                        !(relay->report = own.replay_collect(leg->replay, error))))
        return false;
    return !leg->exchange || run_exchange(relay, leg->exchange, error);
}

static bool relay_submit(Replay *replay, Error *error) {
    Relay *relay = (Relay *)replay;
    for (int i = 0; i < relay->leg_count; i++)
        if (!run_leg(relay, &relay->legs[i], error)) {
            job_break();
            return false;
        }
    return true;
}

static const void *relay_collect(Replay *replay, Error *error) {
    (void)error;
    return ((Relay *)replay)->report;
}

static double relay_time_launch(Device *device, const Launch *launch, Error *error) {
    return is_exchange(launch) ? 0 : own.time_launch(device, launch, error);
}

void relay_install(Device *device) {
    own = *device;
    device->depth = 1;
    device->replay_open = relay_open;
    device->replay_close = relay_close;
    device->replay_feed = relay_feed;
    device->replay_submit = relay_submit;
    device->replay_collect = relay_collect;
    device->time_launch = relay_time_launch;
}

Traffic traffic_of(const Recording *recording) {
    Traffic traffic = {0};
    for (int i = 0; i < recording->launch_count; i++) {
        const Launch *launch = &recording->launches[i];
        if (launch->kernel != &start_exchange)
            continue;
        const Exchange *exchange = launch->arguments;
        size_t bytes = exchange_received_bytes(exchange);
        traffic.exchanges++;
        traffic.bytes += bytes;
        traffic.overlapped += exchange->overlapped;
        traffic.overlapped_bytes += exchange->overlapped ? bytes : 0;
        const int facts[] = {exchange->kind, exchange->rows, exchange->row_words};
        for (int j = 0; j < COUNT_OF(facts); j++)
            traffic.signature = (traffic.signature + facts[j]) * 0x9E3779B1U;
    }
    return traffic;
}
