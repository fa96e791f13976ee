// The process's worker threads. Tasks write disjoint outputs or combine by exact integer
// operations, so the number of threads never changes a result.
#pragma once

enum { MOST_THREADS = 1024 };

// The cores that this process may use, by CPU affinity and container quota.
int threads_available(void);

// Sets the number of threads, the caller's included. It is 1 at first. Work is cut up for
// that many, even if there are fewer cores to run them.
void threads_use(int count);
int threads_in_use(void);

// `thread` is below threads_in_use(), and no two running tasks share one.
typedef void Task(void *context, int index, int thread);

// Runs tasks 0 to count - 1 and waits for them. Call it from one thread only, never from a task.
void run_tasks(int count, Task *task, void *context);

// The most tasks in one loop since the last call, which bounds the cores that could share them.
int threads_most_tasks(void);
