#include "runtime/threads.h"
#include "tests/support/test.h"

#include <stdatomic.h>
#include <unistd.h>

enum { MOST_TASKS = 200 };

typedef struct {
    int runs[MOST_TASKS];
    atomic_int busy[MOST_THREADS], clashes;
} Record;

static void note_run(void *context, int index, int thread) {
    Record *record = context;
    record->clashes += record->busy[thread]++ != 0 || thread >= threads_in_use();
    record->runs[index]++;
    record->busy[thread]--;
}

REPEATED_TEST(every_task_runs_once_on_a_thread_of_its_own, 4) {
    TestRandom random = {_i};
    for (int round = 0; round < 2000; round++) {
        if (round % 200 == 0)
            threads_use(draw_int(&random, 1, 7));
        if (round % 500 == 250)
            usleep(5000); // the workers go to sleep
        Record record = {0};
        int count = draw_int(&random, 0, MOST_TASKS);
        run_tasks(count, note_run, &record);
        for (int i = 0; i < MOST_TASKS; i++)
            if (record.runs[i] != (i < count) || record.clashes)
                ck_abort_msg("round %d, task %d of %d", round, i, count);
    }
    threads_use(1);
    ck_assert_int_eq(threads_in_use(), 1);
}
