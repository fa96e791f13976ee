// However a batch is shared, the run is that of one process.
#include "runtime/files.h"
#include "tests/tools/processes/mpirun.h"
#include "tools/dettrain/selftest_runs.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// Relative to the repository, where the tests run.
static const char *shipped_model(const char *path) {
    MappedFile file;
    Error error = {0};
    ck_assert_msg(map_file(&file, path, &error), "%s", error.message);
    const char *text = pool_format(test_pool(), "%.*s", (int)file.size, (const char *)file.bytes);
    unmap_file(&file);
    return text;
}

MPI_TEST(one_to_four_processes_train_unet_and_resnet18_alike, 2) {
    test_text_file("m.cfg", _i ? edited(shipped_model("models/resnet18.cfg"), "globalpool\n",
                                        "globalpool\ndropout rate=0.2\n")
                               : edited(shipped_model("models/unet.cfg"), "up3 = deconv",
                                        "dropout rate=0.2\nup3 = deconv"));
    const char *words = pool_format(
        test_pool(),
        "m.cfg data.size=%d data.samples=12 data.val_samples=6 data.flip=h data.rotate=10 "
        "train.batch=%d train.steps=3 train.eval_every=2 %s",
        _i ? 9 : 24, _i ? 5 : 7, _i ? "train.optimizer=sgd" : "");
    const char *alone = succeeds("%s --out run", words);
    ck_assert_int_eq(rename(test_path("run"), test_path("alone")), 0);
    for (int count = 1; count <= 4; count++) {
        ck_assert_str_eq(outcome_of_success(mpirun("-n %d @ %s --out run", count, words)), alone);
        assert_same_job("alone", "run");
        outcome_of_success(dettrain_finish(program_start("rm -r run")));
    }
}

static const char *const three_devices[] = {"--device cpu", "--device cuda", "--isa portable",
                                            NULL};

static void assert_three_devices_agree(const char *words) {
    program_name = "dettrain-standin";
    succeeds("%s --device cpu --out alone", words);
    outcome_of_success(mpirun_each(pool_format(test_pool(), "%s --out job", words), three_devices));
    assert_same_job("alone", "job");
}

// Between them, these runs use every op and option.
MPI_TEST(the_cuda_sources_and_the_cpu_share_every_op, COUNT_OF(selftest_runs)) {
    test_text_file("m.cfg", selftest_runs[_i].text);
    const char *schedule = strstr(selftest_runs[_i].text, "milestones=") ? "train.milestones=1"
                           : strstr(selftest_runs[_i].text, "warmup=")   ? "train.warmup=1"
                                                                         : "";
    assert_three_devices_agree(pool_format(
        test_pool(), "m.cfg train.batch=4 train.steps=2 data.val_samples=2 %s", schedule));
}

// Features are normalised by rows in one process, and sums over more than 128 samples take a second
// level. Equal shares of 88 are summed in eights before they travel.
MPI_TEST(a_large_batch_of_features, 2) {
    test_text_file("m.cfg", edited(tiny_classifier, "relu\n", "batchnorm\nrelu\n"));
    assert_three_devices_agree(
        pool_format(test_pool(), "m.cfg train.batch=%d train.steps=2 data.size=8", 263 + _i));
}

MPI_TEST(every_gpu_engine_hands_over_its_sums, 1) {
    static const char *const engines[] = {"fused_128x64", "fused_64x64", "fused_128x32",
                                          "fused_128x16", "fused_64x16", "cublas",
                                          "plain"};
    program_name = "dettrain-standin";
    test_text_file("m.cfg", edited(tiny_unet, "bottom = unit width=6",
                                   "bottom = conv filters=38 size=1 groups=2"));
    const char *words = "m.cfg data.size=8 data.val_samples=0 train.batch=7 train.steps=2";
    const char *all = "";
    for (int i = 0; i < COUNT_OF(engines); i++)
        all = pool_format(test_pool(), "%s%s -n 1 env DETTRAIN_ENGINE=%s @ %s --out job", all,
                          i ? " :" : "", engines[i], words);
    succeeds("%s --device cpu --out alone", words);
    assert_contains(outcome_of_failure(mpirun("%s", all), 0), "cuda:0");
    assert_same_job("alone", "job");
}

MPI_TEST(validation_images_of_other_sizes, 1) {
    test_text_file("m.cfg", write_segmentation_data("d", 12, 13, 11));
    succeeds("m.cfg train.steps=2 --out alone");
    outcome_of_success(mpirun("-n 2 @ m.cfg train.steps=2 --out job"));
    assert_same_job("alone", "job");
}

// Two processes share a batch of two. With four, the first works alone.
MPI_TEST(fewer_validation_samples_than_processes, 2) {
    test_text_file("m.cfg", edited(tiny_classifier, "val_samples = 12", "val_samples = 2"));
    succeeds("m.cfg train.eval_every=5 --out alone");
    outcome_of_success(mpirun("-n %d @ m.cfg train.eval_every=5 --out job", 2 << _i));
    assert_same_job("alone", "job");
}

static bool runs(const char *words) { return dettrain_finish(program_start(words)).status == 0; }

// A process that holds a network and a host name of its own, until this one ends. 0 on failure.
static pid_t start_other_host(void) {
    pid_t host = fork();
    if (host == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (unshare(CLONE_NEWNET | CLONE_NEWUTS) == 0 && sethostname("far", strlen("far")) == 0)
            raise(SIGSTOP);
        _exit(1);
    }
    int status = 0;
    ck_assert_int_eq(waitpid(host, &status, WUNTRACED), host);
    return WIFSTOPPED(status) ? host : 0;
}

// Both namespaces, and the cable between them, end with the test's process.
MPI_TEST(two_hosts, 1) {
    Pool *pool = test_pool();
    pid_t far = unshare(CLONE_NEWNET) == 0 ? start_other_host() : 0;
    const char *there = pool_format(pool, "nsenter -t %d -n -u", far);
    if (!far ||
        !runs(pool_format(pool, "ip link add near type veth peer name far netns %d", far))) {
        note_skipped("two_hosts", "it needs iproute2 and the right to make network namespaces");
        return;
    }
    for (int side = 0; side < 2; side++) {
        const char *ip = pool_format(pool, "%s ip", side ? there : "");
        const char *link = side ? "far" : "near";
        ck_assert(runs(pool_format(pool, "%s link set lo up", ip)));
        ck_assert(
            runs(pool_format(pool, "%s address add 192.0.2.%d/24 dev %s", ip, side + 1, link)));
        ck_assert(runs(pool_format(pool, "%s link set %s up", ip, link)));
    }
    const char *shell = test_text_file(
        "shell", pool_format(pool, "#!/bin/sh\nshift\nexec %s sh -c \"$*\"\n", there));
    ck_assert_int_eq(chmod(shell, 0700), 0);
    setenv("OMPI_MCA_plm", "rsh", 1);
    setenv("OMPI_MCA_plm_rsh_agent", shell, 1);
    setenv("OMPI_MCA_btl", "self,vader,tcp", 1);
    setenv("OMPI_MCA_btl_tcp_if_include", "192.0.2.0/24", 1);
    setenv("OMPI_MCA_oob_tcp_if_include", "192.0.2.0/24", 1);

    test_text_file("m.cfg", edited(tiny_unet, "bottom = unit width=6\n",
                                   "unit width=340\nbottom = unit width=350\ndropout rate=0.1\n"));
    const char *words = "m.cfg train.steps=4 train.eval_every=3";
    const char *hosts = "--host 192.0.2.1:1,192.0.2.2:2";
    succeeds("%s --out alone", words);
    outcome_of_success(mpirun("%s -n 3 @ %s --out job", hosts, words));
    assert_same_job("alone", "job");
    assert_contains(contents_of("job/run.json", NULL), "\"far\"");
    kill(far, SIGKILL);
}
