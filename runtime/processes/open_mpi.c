#include "runtime/processes/open_mpi.h"

#include "runtime/memory.h"

#include <dlfcn.h>
#include <string.h>

bool open_mpi_load(OpenMpi *mpi, Error *error) {
    const struct {
        const char *name;
        void *pointer;
    } symbols[] = {
        {"ompi_mpi_comm_world", &mpi->world},
        {"ompi_mpi_byte", &mpi->byte},
        {"ompi_mpi_uint32_t", &mpi->word},
        {"ompi_mpi_op_max", &mpi->maximum},
        {"MPI_Init_thread", &mpi->init},
        {"MPI_Finalize", &mpi->finalize},
        {"MPI_Abort", &mpi->abort},
        {"MPI_Comm_size", &mpi->size},
        {"MPI_Comm_rank", &mpi->rank},
        {"MPI_Type_contiguous", &mpi->contiguous},
        {"MPI_Type_commit", &mpi->commit},
        {"MPI_Type_free", &mpi->free_type},
        {"MPI_Test", &mpi->test},
        {"MPI_Iprobe", &mpi->probe},
        {"MPI_Ibcast", &mpi->broadcast},
        {"MPI_Iallreduce", &mpi->reduce},
        {"MPI_Iallgatherv", &mpi->gather},
        {"MPI_Ialltoallv", &mpi->all_to_all},
    };
    // Its plug-ins expect its symbols to be global.
    void *library = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_GLOBAL);
    for (int i = 0; i < COUNT_OF(symbols); i++) {
        void *address = library ? dlsym(library, symbols[i].name) : NULL;
        if (!address)
            return fail_input(error, "Open MPI does not load (%s); install it", dlerror());
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return true;
}
