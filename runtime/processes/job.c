#include "runtime/processes/job.h"

#include "runtime/clock.h"
#include "runtime/memory.h"
#include "runtime/processes/launcher.h"
#include "runtime/processes/open_mpi.h"
#include "runtime/threads.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUSY_PAUSE_MICROSECONDS = 200, IDLE_PAUSE_MICROSECONDS = 500, PROBES_PER_PAUSE = 8 };

// Yielding hands the core to any background job for a whole time slice, which holds up every
// process.
static const double seconds_before_yielding = 20e-3;
static const double seconds_before_sleeping = 5e-3;

typedef struct {
    char host[256];
    cpu_set_t cores;
} Whereabouts;

struct Request {
    MpiHandle handle, row_type;
    int counts[]; // MPI reads them until the exchange ends
};

static struct {
    OpenMpi mpi;
    Processes processes;
    Whereabouts *whereabouts;
    bool broken, has_courier;
    bool crowded; // there are fewer cores than processes
    double busy_seconds;
    pthread_t courier;
    pthread_mutex_t mutex; // held over MPI's calls, once there may be a courier
    atomic_int under_way;
    atomic_bool leaving;
} job = {.mutex = PTHREAD_MUTEX_INITIALIZER};

// Over a network, MPI moves data only while it is being called. This thread keeps calling it, so
// that transfers go on while the others compute.
static void *keep_data_moving(void *unused) {
    while (!job.leaving) {
        usleep(job.under_way ? BUSY_PAUSE_MICROSECONDS : IDLE_PAUSE_MICROSECONDS);
        if (!job.under_way || pthread_mutex_trylock(&job.mutex) != 0)
            continue;
        for (int i = 0, found = 0; i < PROBES_PER_PAUSE; i++)
            job.mpi.probe(0, 0, job.mpi.world, &found, NULL);
        pthread_mutex_unlock(&job.mutex);
    }
    return unused;
}

static void find_whereabouts(void) {
    int count = job.processes.count;
    job.whereabouts = allocate(count, sizeof(Whereabouts));
    Whereabouts *own = &job.whereabouts[job.processes.rank];
    gethostname(own->host, sizeof own->host - 1);
    sched_getaffinity(0, sizeof own->cores, &own->cores);
    job_await_idly(job_start(&(Exchange){EXCHANGE_GATHER, job.processes, count,
                                         sizeof *own / sizeof(uint32_t), .to = job.whereabouts}));
}

bool job_join(Processes launched, Error *error) {
    if (!launcher_speaks_pmix())
        return fail_input(error, "their launcher cannot connect them; use Open MPI's mpirun, or "
                                 "srun --mpi=pmix");
    if (!open_mpi_load(&job.mpi, error))
        return false;
    int threading = 0;
    job.mpi.init(NULL, NULL, MPI_THREADS_TAKE_TURNS, &threading);
    fesetenv(FE_DFL_ENV); // in case a library that MPI loaded was built with -ffast-math
    job.mpi.size(job.mpi.world, &job.processes.count);
    job.mpi.rank(job.mpi.world, &job.processes.rank);
    if (job.processes.count != launched.count || job.processes.rank != launched.rank) {
        job_break();
        return fail_input(error, "Open MPI finds %d; use the mpirun that came with its library",
                          job.processes.count);
    }
    job.crowded = true;
    find_whereabouts();
    job.crowded = job_core_sharers() > threads_available();
    job.has_courier = job_neighbours().count < launched.count &&
                      threading >= MPI_THREADS_TAKE_TURNS &&
                      pthread_create(&job.courier, NULL, keep_data_moving, NULL) == 0;
    return true;
}

void job_break(void) { job.broken = true; }
bool job_is_broken(void) { return job.broken; }

void job_leave(int status) {
    if (!job.processes.count)
        return;
    job.leaving = true;
    if (job.has_courier)
        pthread_join(job.courier, NULL);
    if (job.broken)
        job.mpi.abort(job.mpi.world, status);
    job.mpi.finalize();
    free(job.whereabouts);
}

const char *job_host(int rank) { return job.whereabouts[rank].host; }

static bool is_neighbour(int rank) {
    return strcmp(job_host(rank), job_host(job.processes.rank)) == 0;
}

Processes job_neighbours(void) {
    Processes neighbours = {0};
    for (int rank = 0; rank < job.processes.count; rank++) {
        neighbours.count += is_neighbour(rank);
        neighbours.rank += is_neighbour(rank) && rank < job.processes.rank;
    }
    return neighbours;
}

int job_core_sharers(void) {
    int sharers = 0;
    for (int rank = 0; rank < job.processes.count; rank++) {
        cpu_set_t both;
        CPU_AND(&both, &job.whereabouts[rank].cores, &job.whereabouts[job.processes.rank].cores);
        sharers += is_neighbour(rank) && CPU_COUNT(&both) > 0;
    }
    return max_int(1, sharers);
}

static Request *new_request(void) {
    job.under_way++;
    return allocate(1, sizeof(Request) + (size_t)4 * job.processes.count * sizeof(int));
}

// Counting in rows keeps MPI's counts within an int.
static void start_moving_rows(const Exchange *exchange, Request *request) {
    const OpenMpi *mpi = &job.mpi;
    int count = job.processes.count;
    int self = job.processes.rank;
    int *rows = request->counts, *firsts = rows + count;
    int *parts = firsts + count, *places = parts + count;
    int own = share_of(exchange->rows, job.processes).count;
    for (int rank = 0; rank < count; rank++) {
        Share share = share_of(exchange->rows, (Processes){count, rank});
        rows[rank] = share.count;
        firsts[rank] = share.first;
        parts[rank] = rank == self ? 0 : own;
        places[rank] = own * (rank - (rank > self));
    }
    mpi->contiguous(exchange->row_words, mpi->word, &request->row_type);
    mpi->commit(&request->row_type);
    if (exchange->kind == EXCHANGE_GATHER) {
        mpi->gather(exchange->from ? exchange->from : mpi_in_place(), own, request->row_type,
                    exchange->to, rows, firsts, request->row_type, mpi->world, &request->handle);
        return;
    }
    rows[self] = 0;
    mpi->all_to_all(exchange->from, rows, firsts, request->row_type, exchange->to, parts, places,
                    request->row_type, mpi->world, &request->handle);
}

Request *job_start(const Exchange *exchange) {
    double start = seconds_now();
    Request *request = new_request();
    pthread_mutex_lock(&job.mutex);
    if (exchange->kind == EXCHANGE_MAXIMUM)
        job.mpi.reduce(mpi_in_place(), exchange->to, exchange->rows * exchange->row_words,
                       job.mpi.word, job.mpi.maximum, job.mpi.world, &request->handle);
    else
        start_moving_rows(exchange, request);
    pthread_mutex_unlock(&job.mutex);
    job.busy_seconds += seconds_now() - start;
    return request;
}

// MPI's own wait spins, which starves the process that it waits for whenever they share a core.
static double await(Request *request, bool may_sleep) {
    double start = seconds_now();
    pthread_mutex_lock(&job.mutex);
    for (int done = 0; job.mpi.test(&request->handle, &done, NULL), !done;) {
        double waited = seconds_now() - start;
        if (may_sleep && waited > seconds_before_sleeping)
            usleep(IDLE_PAUSE_MICROSECONDS);
        else if (job.crowded || waited > seconds_before_yielding)
            sched_yield();
    }
    if (request->row_type)
        job.mpi.free_type(&request->row_type);
    pthread_mutex_unlock(&job.mutex);
    job.under_way--;
    free(request);
    return seconds_now() - start;
}

void job_await(Request *request) { job.busy_seconds += await(request, false); }
void job_await_idly(Request *request) { await(request, true); }
double job_busy_seconds(void) { return job.busy_seconds; }

void job_broadcast(void *bytes, int count) {
    Request *request = new_request();
    pthread_mutex_lock(&job.mutex);
    job.mpi.broadcast(bytes, count, job.mpi.byte, 0, job.mpi.world, &request->handle);
    pthread_mutex_unlock(&job.mutex);
    job_await(request);
}

char *job_gather_texts(const char *own, size_t *stride) {
    uint32_t words = strlen(own) / sizeof(uint32_t) + 1;
    job_await(job_start(&(Exchange){EXCHANGE_MAXIMUM, job.processes, 1, 1, .to = &words}));
    *stride = words * sizeof(uint32_t);
    char *texts = allocate(job.processes.count, *stride);
    snprintf(texts + job.processes.rank * *stride, *stride, "%s", own);
    job_await(job_start(
        &(Exchange){EXCHANGE_GATHER, job.processes, job.processes.count, (int)words, .to = texts}));
    return texts;
}
