// Stands in for the CUDA back end in a build without the toolkit.
#include "runtime/device.h"

__attribute__((weak)) int cuda_gpu_count(void) { return 0; }

__attribute__((weak)) Device *cuda_open(int index, Error *error) {
    (void)index;
    fail(error, "this dettrain was built without the CUDA Toolkit");
    return NULL;
}
