#include "runtime/cores.h"
#include "runtime/threads.h"
#include "tests/support/test.h"

#include <sched.h>

static int cores_for(const char *membership) {
    return control_group_cores(test_text_file("membership", membership), test_path("groups"));
}

TEST(the_tightest_quota_above_a_process_counts) {
    test_text_file("groups/jobs/cpu.max", "250000 100000\n");
    test_text_file("groups/jobs/wide/cpu.max", "max 100000\n");
    test_text_file("groups/jobs/narrow/cpu.max", "50000 100000\n");
    ck_assert_int_eq(cores_for("0::/jobs/wide\n"), 3);
    ck_assert_int_eq(cores_for("0::/jobs/narrow\n"), 1);
    ck_assert_int_eq(cores_for("0::/\n"), 0);
    test_text_file("groups/cpu.max", "200000 100000\n");
    ck_assert_int_eq(cores_for("0::/\n"), 2);
}

TEST(a_container_with_version_1_groups_finds_its_quota_at_the_top) {
    test_text_file("groups/cpu/cpu.cfs_period_us", "100000\n");
    test_text_file("groups/cpu/cpu.cfs_quota_us", "-1\n");
    const char *membership = "5:memory:/docker/1f\n4:cpu,cpuacct:/docker/1f\n";
    ck_assert_int_eq(cores_for(membership), 0);
    test_text_file("groups/cpu/cpu.cfs_quota_us", "400000\n");
    ck_assert_int_eq(cores_for(membership), 4);
}

TEST(threads_follow_the_affinity) {
    cpu_set_t before;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert(!sched_getaffinity(0, sizeof before, &before) &&
              !sched_setaffinity(0, sizeof one, &one));
    ck_assert_int_eq(threads_available(), 1);
    ck_assert(!sched_setaffinity(0, sizeof before, &before));
}
