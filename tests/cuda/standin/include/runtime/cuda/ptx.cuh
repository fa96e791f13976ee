// runtime/cuda/ptx.cuh for the host: the same functions, as the PTX manual describes them.
#pragma once

#include <cuda_runtime.h>

#define DEVICE INLINE
#define HAS_SM_80 1

DEVICE void *shared_memory(void) { return running.shared; }
template <bool REREAD> DEVICE void copy_async(void *to, const void *from, bool present) {
    start_copy(to, from, present);
}
DEVICE void prefetch(const void *address) { (void)*(const volatile char *)address; }
DEVICE void commit_copies(void) { close_copy_group(); }
template <int PENDING> DEVICE void wait_for_copies(void) { finish_copy_groups(PENDING); }

template <bool TRANSPOSED> DEVICE void load_matrices(uint32_t (&to)[4], const void *row) {
    MatrixLoad part = {to, row};
    warp_collective(~0U, &part, TRANSPOSED ? ldmatrix_x4_trans : ldmatrix_x4);
}

template <bool A_SIGNED, bool B_SIGNED>
DEVICE void multiply_bytes(int32_t (&sums)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
    MatrixProduct part = {sums, a, b, A_SIGNED, B_SIGNED};
    warp_collective(~0U, &part, mma_m16n8k32);
}
