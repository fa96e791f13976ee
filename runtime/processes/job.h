// The processes of a job, joined by Open MPI. Its library is loaded only here, so the program
// starts without it. A failure inside MPI ends the whole job, with MPI's own message.
//
// Every process must start the same exchanges and broadcasts, in the same order, from one thread.
#pragma once

#include "runtime/error.h"
#include "runtime/processes/exchange.h"

// `launched` is what the launcher said, with a count above 1.
bool job_join(Processes launched, Error *error);

// Says that the others may be waiting for something that this process will never do.
void job_break(void);
bool job_is_broken(void);

// Waits for the others to leave too, or if the job is broken, ends all of them with `status`.
void job_leave(int status);

const char *job_host(int rank);

// The processes on this machine, and those among them that may run on this one's cores.
Processes job_neighbours(void);
int job_core_sharers(void);

// The exchange's tables must be in host memory.
typedef struct Request Request;
Request *job_start(const Exchange *exchange);
void job_await(Request *request);

// As job_await, but a long wait leaves the core to others.
void job_await_idly(Request *request);

// The time that this process has spent in job_start and job_await.
double job_busy_seconds(void);

// From the first process to all.
void job_broadcast(void *bytes, int count);

// Every process's text, by rank, `stride` bytes apart. Release them with free().
char *job_gather_texts(const char *own, size_t *stride);
