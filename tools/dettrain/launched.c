#include "tools/dettrain/launched.h"

#include "runtime/processes/job.h"
#include "runtime/processes/launcher.h"
#include "runtime/threads.h"
#include "tools/dettrain/orders.h"

static void choose_threads(const Arguments *arguments, int sharers) {
    threads_use(has_option(arguments, OPTION_THREADS) ? arguments->threads
                                                      : max_int(1, threads_available() / sharers));
}

static bool run_together(CommandFunction *run, Arguments *arguments, Error *error) {
    Processes processes = arguments->processes;
    Error unjoined = {0};
    if (!job_join(processes, &unjoined))
        return fail_input(error,
                          "%d processes were launched, but %s, or add --alone for separate runs",
                          processes.count, unjoined.message);
    arguments->neighbours = job_neighbours();
    choose_threads(arguments, job_core_sharers());
    if (processes.rank > 0) {
        arguments->given |= OPTION_QUIET;
        return follow_orders(arguments, error);
    }
    bool succeeded = run(arguments, error);
    give_order(processes, ORDER_END, 0);
    return succeeded;
}

bool run_launched(const char *name, CommandFunction *run, Sharing sharing, Arguments *arguments,
                  Error *error) {
    Processes launched =
        has_option(arguments, OPTION_ALONE) ? (Processes){0} : launched_processes();
    if (launched.count)
        undo_default_binding();
    if (launched.count > 1 && sharing != ON_FIRST_PROCESS &&
        !has_option(arguments, OPTION_PROCESSES))
        arguments->processes = launched;
    if (launched.count > 1 && sharing == ON_ALL_PROCESSES)
        return run_together(run, arguments, error);
    if (launched.rank > 0)
        return true;
    if (launched.count > 1 && sharing == ON_FIRST_PROCESS)
        fprintf(stderr, "only the first of the %d processes runs %s; with --alone, each would\n",
                launched.count, name);
    choose_threads(arguments, 1);
    return run(arguments, error);
}
