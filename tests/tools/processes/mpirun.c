#include "tests/tools/processes/mpirun.h"

#include <stdio.h>
#include <stdlib.h>

void note_skipped(const char *test, const char *reason) {
    fprintf(stderr, "skipped %s: %s\n", test, reason);
}

bool prepare_mpirun(const char *test) {
    static const char *const settings[][2] = {
        {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
        {"OMPI_MCA_pml", "ob1"},
        {"OMPI_MCA_osc", "^ucx"},
        {"OMPI_MCA_btl", "self,vader"},
        {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"}, // containers may forbid the others
        {"OMPI_MCA_oob_tcp_if_include", "lo"},
        {"OMPI_MCA_plm", "isolated"},
        {"OMPI_MCA_ras", "^slurm,gridengine"},
        {"OMPI_MCA_odls_base_sigkill_timeout", "0"},
        {"ASAN_OPTIONS", "detect_leaks=0"}, // Open MPI keeps memory to the end
    };
    for (int i = 0; i < COUNT_OF(settings); i++)
        setenv(settings[i][0], settings[i][1], 1);
    if (strstr(dettrain_finish(program_start("mpirun --version")).out, "Open MPI"))
        return true;
    note_skipped(test, "Open MPI is not installed");
    return false;
}

Process mpirun_start(const char *words) {
    while (strstr(words, " @ "))
        words = edited(words, " @ ", pool_format(test_pool(), " %s ", program_word()));
    return program_start(
        pool_format(test_pool(), "mpirun --oversubscribe --stdin none --timeout 280 %s", words));
}

Outcome mpirun_each(const char *words, const char *const *options) {
    const char *all = "";
    for (; *options; options++)
        all = pool_format(test_pool(), "%s%s -n 1 @ %s %s", all, *all ? " :" : "", words, *options);
    return mpirun("%s", all);
}

void assert_same_job(const char *a, const char *b) {
    assert_same_run(a, b);
    ck_assert(same_bytes(pool_format(test_pool(), "%s/steps.csv", a),
                         pool_format(test_pool(), "%s/steps.csv", b)));
}

const char *only_message(const char *err) {
    const char *message = strstr(err, "dettrain: ");
    ck_assert_msg(message && !strstr(message + 1, "dettrain: "), "not one message: %.2000s", err);
    return pool_format(test_pool(), "%.*s", (int)strcspn(message, "\n"), message);
}
