// SIGINT, SIGTERM and SIGUSR1 ask a run to save and stop.
#pragma once

// Until stop_defer is called there is nothing to save, so they end the process at once, with the
// status of a stopped run.
void stop_listen(void);
void stop_defer(void);

// The signal that came, or 0; and one that came to another process of the job.
int stop_signal(void);
void stop_relay(int number);

// The name of the signal that came, or null.
const char *stop_requested(void);
