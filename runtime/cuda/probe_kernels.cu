#include "runtime/cuda/kernel.cuh"
#include "runtime/cuda/probe.h"

static __global__ void probe_entry(Probe probe) {
    *probe.findings = {probe.factor * probe.factor - probe.square, probe.smallest_normal * 0.75F,
                       probe.numerator / probe.denominator, sqrtf(probe.numerator), HAS_SM_80};
}

void launch_probe(const Launch *launch, void *queue) {
    launch_kernel((CudaQueue *)queue, probe_entry, 1, 1, 0, *(const Probe *)launch->arguments);
}
