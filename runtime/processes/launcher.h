// What mpirun or srun says of this process, through its environment.
#pragma once

#include "runtime/processes/share.h"

// Zeroed without a launcher.
Processes launched_processes(void);

// Whether Open MPI can find the other processes through this launcher.
bool launcher_speaks_pmix(void);

// Unless told otherwise, mpirun confines each process to one core or one socket, however many are
// left idle. This undoes that, but not a binding that the user asked for.
void undo_default_binding(void);
