// The few entry points of Open MPI that a job needs. They are declared here, as libmpi.so.40 has
// them from version 3 on, so that a build needs no MPI and every build can use it.
#pragma once

#include "runtime/error.h"

// A communicator, datatype, operation or request.
typedef void *MpiHandle;

enum { MPI_THREADS_TAKE_TURNS = 2 }; // MPI_THREAD_SERIALIZED

static inline void *mpi_in_place(void) { return (void *)1; } // NOLINT(performance-no-int-to-ptr)

typedef struct {
    MpiHandle world, byte, word, maximum;
    int (*init)(int *count, char ***words, int required, int *provided);
    int (*finalize)(void);
    int (*abort)(MpiHandle group, int status);
    int (*size)(MpiHandle group, int *size);
    int (*rank)(MpiHandle group, int *rank);
    int (*contiguous)(int count, MpiHandle element, MpiHandle *type);
    int (*commit)(MpiHandle *type);
    int (*free_type)(MpiHandle *type);
    int (*test)(MpiHandle *request, int *done, void *status);
    int (*probe)(int source, int tag, MpiHandle group, int *found, void *status);
    int (*broadcast)(void *data, int count, MpiHandle type, int root, MpiHandle group,
                     MpiHandle *request);
    int (*reduce)(const void *from, void *to, int count, MpiHandle type, MpiHandle operation,
                  MpiHandle group, MpiHandle *request);
    int (*gather)(const void *from, int count, MpiHandle from_type, void *to, const int *counts,
                  const int *places, MpiHandle to_type, MpiHandle group, MpiHandle *request);
    int (*all_to_all)(const void *from, const int *from_counts, const int *from_places,
                      MpiHandle from_type, void *to, const int *to_counts, const int *to_places,
                      MpiHandle to_type, MpiHandle group, MpiHandle *request);
} OpenMpi;

bool open_mpi_load(OpenMpi *mpi, Error *error);
