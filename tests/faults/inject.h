// Runs the real dettrain with a fault, which comes from outside it: a system call is failed through
// ptrace, and an allocation by a preloaded library.
#pragma once

#include "tests/tools/command.h"

typedef enum { FAULT_NONE, FAULT_ALLOCATION, FAULT_SYSTEM_CALL } FaultKind;

typedef struct {
    FaultKind kind;
    long index;   // of the call that fails; -1 for none
    bool lasting; // later allocations fail too; or the write is short and the disk then full
    bool spills;  // there is no memory for decoded data, which therefore goes to disk
} Injection;

// A call that could have been failed.
typedef struct {
    uint64_t site; // an allocation's caller, or a system call's number
    const char *name;
    int cause; // its errno, if it is failed
    bool uses_disk;
} Call;

typedef struct {
    Outcome outcome;
    Call *calls; // allocations are listed only if none was failed
    long call_count;
    bool reached_out; // it was traced, and tried to start a program or open a socket
} Injected;

// Not under a sanitizer, whose runtime has its own allocator, and system calls only on x86-64.
bool can_inject(FaultKind kind);

// Runs in the test's folder "work", which is also TMPDIR.
Injected run_with_fault(Pool *pool, const char *words, Injection fault);
