#include "tools/dettrain/run/stop.h"

#include "runtime/error.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int received;
static atomic_bool deferred;

static void on_signal(int number) {
    if (!deferred)
        _exit(ERROR_STOPPED);
    received = number;
}

void stop_listen(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    // Ctrl-C also ends the `tee` that progress is piped to, which must not prevent the save.
    signal(SIGPIPE, SIG_IGN);
}

void stop_defer(void) { deferred = true; }

int stop_signal(void) { return received; }

void stop_relay(int number) {
    if (number)
        received = number;
}

const char *stop_requested(void) {
    int number = received;
    return !number ? NULL : number == SIGINT ? "SIGINT" : number == SIGTERM ? "SIGTERM" : "SIGUSR1";
}
