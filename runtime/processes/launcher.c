#include "runtime/processes/launcher.h"

#include "runtime/memory.h"
#include "runtime/text.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static int number_in(const char *variable) {
    const char *text = getenv(variable);
    int64_t number = 0;
    return text && parse_integer(text, &number) && number >= 0 && number <= INT32_MAX ? (int)number
                                                                                      : -1;
}

// mpirun comes first, since Slurm may have started its daemons. A batch script has SLURM_NTASKS,
// but is not a step.
Processes launched_processes(void) {
    static const char *const variables[][2] = {{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                                               {"PMI_SIZE", "PMI_RANK"},
                                               {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}};
    for (int i = 0; i < COUNT_OF(variables); i++) {
        Processes processes = {number_in(variables[i][0]), number_in(variables[i][1])};
        if (processes.rank >= 0 && processes.rank < processes.count)
            return processes;
    }
    return (Processes){0};
}

bool launcher_speaks_pmix(void) { return getenv("PMIX_RANK") != NULL; }

void undo_default_binding(void) {
    static const char *const requests[] = {"OMPI_MCA_hwloc_base_binding_policy",
                                           "OMPI_MCA_hwloc_base_cpu_set",
                                           "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_orte_rankfile",
                                           "OMPI_MCA_rmaps_base_cpus_per_proc"};
    const char *mapping = getenv("OMPI_MCA_rmaps_base_mapping_policy");
    bool requested = mapping && strcasestr(mapping, "pe=");
    for (int i = 0; i < COUNT_OF(requests); i++)
        requested |= getenv(requests[i]) != NULL;
    if (requested || !getenv("OMPI_MCA_orte_bound_at_launch"))
        return;
    // The system narrows this to the cores that the job was given.
    cpu_set_t all;
    memset(&all, 0xFF, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
}
