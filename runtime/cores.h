#pragma once

// The least CPU quota, in whole cores, of the control groups that `membership` lists and of their
// parents, or 0 if none has one. The usual paths are /proc/self/cgroup and /sys/fs/cgroup.
int control_group_cores(const char *membership, const char *root);
