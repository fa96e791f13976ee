// How many cores this process may use.
#include "runtime/cores.h"

#include "runtime/integers.h"
#include "runtime/threads.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Reads up to two numbers from a control-group file; a word such as "max" reads as 0.
static void read_numbers(const char *folder, const char *name, long *first, long *second) {
    char path[2 * PATH_MAX];
    char line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    if (rest)
        *first = strtol(line, &rest, 10);
    if (rest && second)
        *second = strtol(rest, NULL, 10);
}

// A container often sees its own group at the top, where the whole path leads nowhere.
static int least_quota(const char *top, const char *group, int cores) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", top, group);
    for (char *end = folder + strlen(folder); end && end >= folder + strlen(top);
         end = strrchr(folder, '/')) {
        *end = '\0';
        long quota = 0;
        long period = 0;
        read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
        read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
        read_numbers(folder, "cpu.max", &quota, &period);
        if (quota > 0 && period > 0 && (quota - 1) / period < cores)
            cores = (int)((quota - 1) / period + 1);
    }
    return cores;
}

int control_group_cores(const char *membership, const char *root) {
    char line[PATH_MAX / 2];
    char version_1[PATH_MAX / 2];
    snprintf(version_1, sizeof version_1, "%s/cpu", root);
    int cores = INT_MAX;
    FILE *file = fopen(membership, "re");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        const char *group = strchr(line, '/');
        if (group && strncmp(line, "0::", 3) == 0)
            cores = least_quota(root, group, cores);
        else if (group && (strstr(line, ":cpu:") || strstr(line, ":cpu,")))
            cores = least_quota(version_1, group, cores);
    }
    if (file)
        fclose(file);
    return cores == INT_MAX ? 0 : cores;
}

int threads_available(void) {
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    int quota = control_group_cores("/proc/self/cgroup", "/sys/fs/cgroup");
    return clamp_int(quota ? min_int(quota, cores) : cores, 1, MOST_THREADS);
}
