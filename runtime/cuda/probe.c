#include "runtime/cuda/probe.h"

bool cuda_probe(CudaDevice *device, Error *error) {
    static const Kernel kernel = {"its first kernel", {[ON_CUDA] = launch_probe}};
    // The square is 1 + 2^-11 + 2^-24, which a fused multiply-add would not round. Fast division
    // gives zero for a denominator above 2^126.
    Probe probe = {0x1.001p0F, 0x1.002p0F, 0x1p-126F, 0x1p125F, 0x1.8p126F, NULL};
    if (!CUDA(cudaMalloc, error, (void **)&probe.findings, sizeof(Findings)))
        return false;
    Findings found = {0};
    bool ran = cuda_enqueue(device, STREAM_MAIN, &(Launch){&kernel, .arguments = &probe}, error) &&
               device->base.download(&device->base, &found, probe.findings, sizeof found, error);
    cudaFree(probe.findings);
    if (!ran) {
        error_append(error, "; build for this GPU with make CUDA_ARCHS=%d", device->architecture);
        return false;
    }
    device->has_sm_80_code = found.has_sm_80_code;
    return (found.residue == 0 && found.subnormal == 0x1.8p-127F && found.ratio == 0x1.555556p-2F &&
            found.root == 0x1.6a09e6p62F) ||
           fail(error, "the GPU code was compiled with flags that change its arithmetic");
}
