#include "tests/faults/inject.h"

#include "runtime/files.h"
#include "runtime/text.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_RUN_SECONDS = 120, STORE_BYTES = 256 << 20, LARGEST_OUTPUT = 1 << 16 };

static const char shim[] = "fail-allocations.so";

#ifdef __x86_64__
// Writes to standard error are left alone, since the message is what is tested.
static const Call failed_calls[] = {
    {SYS_write, "write", ENOSPC, true},       {SYS_pwrite64, "pwrite", ENOSPC, true},
    {SYS_fsync, "fsync", ENOSPC, true},       {SYS_fdatasync, "fdatasync", ENOSPC, true},
    {SYS_rename, "rename", ENOSPC, true},     {SYS_mkdir, "mkdir", ENOSPC, true},
    {SYS_openat, "open", ENFILE, false},      {SYS_close, "close", EIO, false},
    {SYS_ftruncate, "ftruncate", EIO, false}, {SYS_flock, "flock", ENOLCK, false},
    {SYS_read, "read", EIO, false},           {SYS_pread64, "pread", EIO, false},
    {SYS_getdents64, "getdents", EIO, false}, {SYS_mmap, "mmap", ENOMEM, false},
    {SYS_clone, "clone", EAGAIN, false},      {SYS_clone3, "clone", EAGAIN, false}};

typedef struct {
    Pool *pool;
    Injection fault;
    Injected *result;
    uint64_t loader; // the address of its first system call
    bool loaded, disk_full;
} Tracer;

// The errno for a call that is about to start, or 0 to let it run. A write may be shortened.
static int decide(Tracer *tracer, struct user_regs_struct *registers) {
    enum { LOADER_BYTES = 1 << 18 };
    tracer->loader = tracer->loader ? tracer->loader : registers->rip;
    tracer->loaded |= registers->rip - tracer->loader + LOADER_BYTES > 2ULL * LOADER_BYTES;
    uint64_t number = registers->orig_rax;
    if (number == SYS_execve || number == SYS_execveat || number == SYS_socket) {
        tracer->result->reached_out = true;
        return EPERM;
    }
    const Call *call = failed_calls;
    while (call < failed_calls + COUNT_OF(failed_calls) && call->site != number)
        call++;
    if (!tracer->loaded || call == failed_calls + COUNT_OF(failed_calls) ||
        (call->site == SYS_write && registers->rdi == STDERR_FILENO))
        return 0;
    if (tracer->fault.spills && call->site == SYS_mmap && registers->rsi == STORE_BYTES)
        return ENOMEM;
    Injected *result = tracer->result;
    bool chosen = result->call_count == tracer->fault.index;
    *POOL_PUSH(tracer->pool, result->calls, result->call_count) = *call;
    if (tracer->disk_full)
        return call->uses_disk || (call->site == SYS_openat && registers->rdx & O_CREAT) ? ENOSPC
                                                                                         : 0;
    tracer->disk_full = chosen && tracer->fault.lasting;
    bool writes = call->site == SYS_write || call->site == SYS_pwrite64;
    if (tracer->disk_full && writes && registers->rdx > 1) {
        registers->rdx /= 2;
        return 0;
    }
    return chosen ? call->cause : 0;
}

// A call is skipped by giving it no number, and the kernel then returns what is left in rax.
static void at_system_call(Tracer *tracer, pid_t thread) {
    struct __ptrace_syscall_info stop;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof stop, &stop) <= 0 ||
        stop.op != PTRACE_SYSCALL_INFO_ENTRY || ptrace(PTRACE_GETREGS, thread, 0, &registers) != 0)
        return;
    int cause = decide(tracer, &registers);
    if (cause) {
        registers.orig_rax = -1;
        registers.rax = -cause;
    }
    ptrace(PTRACE_SETREGS, thread, 0, &registers);
}

static int trace(Pool *pool, pid_t child, Injection fault, Injected *result) {
    Tracer tracer = {.pool = pool, .fault = fault, .result = result};
    int status = 0;
    ck_assert(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    ptrace(PTRACE_SETOPTIONS, child, 0,
           PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
    for (pid_t thread = child; thread != child || WIFSTOPPED(status);
         thread = waitpid(-1, &status, __WALL)) {
        if (thread < 0)
            ck_abort_msg("waitpid: %s", strerror(errno));
        if (!WIFSTOPPED(status))
            continue;
        long signal = WSTOPSIG(status);
        if (signal == (SIGTRAP | 0x80))
            at_system_call(&tracer, thread);
        ptrace(PTRACE_SYSCALL, thread, 0,
               (signal & 0x7F) == SIGTRAP || signal == SIGSTOP ? 0 : signal);
    }
    return status;
}

static bool can_trace(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
    int status = 0;
    return waitpid(child, &status, 0) == child && status == 0;
}
#else
static int trace(Pool *pool, pid_t child, Injection fault, Injected *result) {
    return (void)pool, (void)child, (void)fault, (void)result, -1;
}

static bool can_trace(void) { return false; }
#endif

bool can_inject(FaultKind kind) {
    return !is_sanitized() &&
           (kind == FAULT_ALLOCATION ? access(beside_tests(shim), R_OK) == 0 : can_trace());
}

static void become_dettrain(Pool *pool, const char *words, Injection fault) {
    int count = 0;
    const char **arguments =
        split_words(pool, pool_format(pool, "dettrain %s", words), " ", &count);
    *POOL_PUSH(pool, arguments, count) = NULL;
    if (chdir(test_path("work")) != 0 || !freopen("../out", "w", stdout) ||
        !freopen("../err", "w", stderr))
        _exit(127);
    setenv("TMPDIR", ".", 1);
    if (fault.kind == FAULT_ALLOCATION) {
        setenv("LD_PRELOAD", beside_tests(shim), 1);
        setenv("FAIL_FROM", pool_format(pool, "%ld", fault.index), 1);
        setenv("FAIL_TO", pool_format(pool, "%ld", fault.lasting ? LONG_MAX : fault.index), 1);
        if (fault.index < 0)
            setenv("ALLOCATION_LOG", "../allocations", 1);
    } else if (fault.kind == FAULT_SYSTEM_CALL) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
    }
    alarm(LONGEST_RUN_SECONDS);
    execv(beside_tests("dettrain"), (char **)arguments);
    _exit(127);
}

static const char *read_output(Pool *pool, const char *name) {
    Error error = {0};
    const char *text = read_file(pool, test_path(name), LARGEST_OUTPUT, &(size_t){0}, &error);
    return text ? text : pool_format(pool, "%s", error.message);
}

Injected run_with_fault(Pool *pool, const char *words, Injection fault) {
    Injected result = {0};
    pid_t child = fork();
    if (child == 0)
        become_dettrain(pool, words, fault);
    int status = -1;
    if (fault.kind == FAULT_SYSTEM_CALL)
        status = trace(pool, child, fault, &result);
    else
        waitpid(child, &status, 0);
    result.outcome = (Outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                               read_output(pool, "out"), read_output(pool, "err")};
    if (fault.kind == FAULT_ALLOCATION && fault.index < 0) {
        size_t size = 0;
        const uint64_t *sites = (const void *)contents_of("allocations", &size);
        for (size_t i = 0; i < size / sizeof *sites; i++)
            *POOL_PUSH(pool, result.calls, result.call_count) =
                (Call){sites[i], "allocation", ENOMEM, false};
    }
    return result;
}
