// The instructions that CUDA C++ has no portable spelling for. The tests replace this header with
// one that carries them out on the host, so nothing else may hold inline assembly.
#pragma once

#include <stdint.h>

#define DEVICE static __device__ __forceinline__ __attribute__((unused))

// Tensor cores with int8 m16n8k32, cp.async and redux all arrived with sm_80.
#if __CUDA_ARCH__ >= 800
#define HAS_SM_80 1
#else
#define HAS_SM_80 0
#endif

// The block's dynamic shared memory.
DEVICE void *shared_memory(void) {
    extern __shared__ __align__(128) unsigned char dynamic_shared[];
    return dynamic_shared;
}

DEVICE unsigned shared_address(const void *pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

DEVICE void prefetch(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

#define COPY_ASYNC(level)                                                                          \
    asm volatile("cp.async." level ".shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), \
                 "l"(__cvta_generic_to_global(from)), "r"(present ? 16 : 0)                        \
                 : "memory")

// Starts copying 16 aligned bytes from global to shared memory, or zeros if not `present`. Bytes
// that will be REREAD stay in the multiprocessor's own cache.
template <bool REREAD> DEVICE void copy_async(void *to, const void *from, bool present) {
    if constexpr (REREAD)
        COPY_ASYNC("ca");
    else
        COPY_ASYNC("cg");
}

DEVICE void commit_copies(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most PENDING of this thread's committed groups are in flight.
template <int PENDING> DEVICE void wait_for_copies(void) {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Loads four 8 x 8 matrices of 16-bit elements. Lane 8j + r points at row r of matrix j. Lane
// 4g + t receives in to[j] that matrix's elements (g, 2t) and (g, 2t + 1), or if TRANSPOSED
// (2t, g) and (2t + 1, g).
template <bool TRANSPOSED> DEVICE void load_matrices(uint32_t (&to)[4], const void *row) {
    if constexpr (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(shared_address(row))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(shared_address(row))
                     : "memory");
}

#define MMA_BYTES(types)                                                                           \
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32." types ".s32 {%0, %1, %2, %3}, "          \
                 "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                   \
                 : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])                      \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// sums (16 x 8) += a (16 x 32) b (32 x 8) over bytes, wrapping. In lane 4g + t, byte i of a[r] is
// (g + 8 (r & 1), 4t + i + 16 (r >> 1)), byte i of b[r] is (4t + i + 16r, g), and sums[r] is
// (g + 8 (r >> 1), 2t + (r & 1)).
template <bool A_SIGNED, bool B_SIGNED>
DEVICE void multiply_bytes(int32_t (&sums)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
    if constexpr (A_SIGNED && B_SIGNED)
        MMA_BYTES("s8.s8");
    else if constexpr (A_SIGNED)
        MMA_BYTES("s8.u8");
    else if constexpr (B_SIGNED)
        MMA_BYTES("u8.s8");
    else
        MMA_BYTES("u8.u8");
}
