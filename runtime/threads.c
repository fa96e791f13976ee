// A step is hundreds of short parallel loops. OpenMP ends each with a barrier that every thread
// must reach, which costs a scheduler time slice whenever cores are shared. Here a loop waits only
// for the threads that joined it, and they take over the share of any that did not.
#include "runtime/threads.h"

#include "runtime/integers.h"
#include "runtime/memory.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { SPINS_BEFORE_YIELD = 256, YIELDS_BEFORE_SLEEP = 512 };

// A thread starts on its own contiguous share, so successive loops find their data in its cache.
typedef struct {
    _Alignas(64) atomic_int next;
    int end;
    pthread_t handle;
} Share;

static struct {
    _Alignas(64) atomic_uint loop; // odd while a loop is open to joiners
    Task *task;
    void *context;
    _Alignas(64) atomic_int joined;
    _Alignas(64) atomic_int sleeping;
    atomic_bool stopping;
    int asked, count;
    _Alignas(64) int most_tasks;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    Share shares[MOST_THREADS];
} team = {
    .asked = 1, .count = 1, .mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static void pause_briefly(int attempt) {
    if (attempt >= SPINS_BEFORE_YIELD) {
        sched_yield();
        return;
    }
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void run_shares(int thread) {
    for (int i = 0; i < team.count; i++) {
        Share *share = &team.shares[(thread + i) % team.count];
        while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
            int index = atomic_fetch_add_explicit(&share->next, 1, memory_order_relaxed);
            if (index < share->end)
                team.task(team.context, index, thread);
        }
    }
}

static bool has_news(unsigned finished_loop) {
    unsigned loop = team.loop;
    return (loop % 2 == 1 && loop != finished_loop) || team.stopping;
}

static void wait_for_news(unsigned finished_loop) {
    for (int attempt = 0; attempt < SPINS_BEFORE_YIELD + YIELDS_BEFORE_SLEEP; attempt++) {
        if (has_news(finished_loop))
            return;
        pause_briefly(attempt);
    }
    pthread_mutex_lock(&team.mutex);
    team.sleeping++;
    if (!has_news(finished_loop))
        pthread_cond_wait(&team.wake, &team.mutex);
    team.sleeping--;
    pthread_mutex_unlock(&team.mutex);
}

static void *work(void *share) {
    int thread = (int)((Share *)share - team.shares);
    unsigned finished_loop = 0;
    while (!team.stopping) {
        wait_for_news(finished_loop);
        // Joining before looking means that the loop seen here cannot be replaced under us.
        team.joined++;
        finished_loop = team.loop;
        if (finished_loop % 2 == 1)
            run_shares(thread);
        team.joined--;
    }
    return NULL;
}

static void wake_sleepers(void) {
    pthread_mutex_lock(&team.mutex);
    pthread_cond_broadcast(&team.wake);
    pthread_mutex_unlock(&team.mutex);
}

void run_tasks(int count, Task *task, void *context) {
    team.most_tasks = max_int(team.most_tasks, count);
    if (count <= 1 || team.count == 1) {
        for (int index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    team.task = task;
    team.context = context;
    for (int i = 0; i < team.count; i++) {
        atomic_store_explicit(&team.shares[i].next, (int)((int64_t)count * i / team.count),
                              memory_order_relaxed);
        team.shares[i].end = (int)((int64_t)count * (i + 1) / team.count);
    }
    team.loop++;
    if (team.sleeping)
        wake_sleepers();
    run_shares(0);
    team.loop++;
    for (int attempt = 0; team.joined > 0; attempt = min_int(attempt + 1, SPINS_BEFORE_YIELD))
        pause_briefly(attempt);
}

void threads_use(int count) {
    team.stopping = true;
    wake_sleepers();
    for (int i = 1; i < team.count; i++)
        pthread_join(team.shares[i].handle, NULL);
    team.stopping = false;
    team.asked = clamp_int(count, 1, MOST_THREADS);
    // Threads beyond the cores would only displace one another.
    int wanted = min_int(team.asked, max_int(2, threads_available()));
    // If the system refuses a thread, fewer give the same result.
    int started = 1;
    while (started < wanted &&
           pthread_create(&team.shares[started].handle, NULL, work, &team.shares[started]) == 0)
        started++;
    team.count = started;
}

int threads_in_use(void) { return team.asked; }

int threads_most_tasks(void) {
    int most = team.most_tasks;
    team.most_tasks = 0;
    return most;
}
