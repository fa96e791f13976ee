// ldmatrix and mma, from the fragment tables of the PTX manual. A lane is 4g + t.
#include "tests/cuda/standin/internal.h"

#include <string.h>

static void load(void *const *parts, bool transposed) {
    uint16_t matrices[4][8][8];
    for (int lane = 0; lane < 32; lane++) {
        const void *row = ((const MatrixLoad *)parts[lane])->row;
        if ((uintptr_t)row % 16 || !in_shared_memory(row, 16))
            kernel_fault("ldmatrix takes aligned rows of shared memory");
        memcpy(matrices[lane / 8][lane % 8], row, 16);
    }
    for (int lane = 0; lane < 32; lane++) {
        int g = lane / 4, t = lane % 4;
        for (int j = 0; j < 4; j++) {
            uint32_t low = transposed ? matrices[j][2 * t][g] : matrices[j][g][2 * t];
            uint32_t high = transposed ? matrices[j][2 * t + 1][g] : matrices[j][g][2 * t + 1];
            ((const MatrixLoad *)parts[lane])->to[j] = low | high << 16;
        }
    }
}

void ldmatrix_x4(unsigned members, void *const *parts) { (void)members, load(parts, false); }
void ldmatrix_x4_trans(unsigned members, void *const *parts) { (void)members, load(parts, true); }

static void widen(int16_t *restrict to, const uint8_t *restrict from, int count, bool is_signed) {
    int sign = is_signed ? 128 : 0;
    for (int i = 0; i < count; i++)
        to[i] = (int16_t)((from[i] ^ sign) - sign);
}

void mma_m16n8k32(unsigned members, void *const *parts) {
    (void)members;
    uint8_t a_bytes[16 * 32], b_bytes[8 * 32];
    for (int lane = 0; lane < 32; lane++) {
        const MatrixProduct *part = parts[lane];
        int g = lane / 4, t = lane % 4;
        for (int r = 0; r < 4; r++)
            memcpy(&a_bytes[(g + 8 * (r & 1)) * 32 + 4 * t + 16 * (r >> 1)], &part->a[r], 4);
        for (int r = 0; r < 2; r++)
            memcpy(&b_bytes[g * 32 + 4 * t + 16 * r], &part->b[r], 4);
    }
    int16_t a[16 * 32], b[8 * 32];
    widen(a, a_bytes, 16 * 32, ((const MatrixProduct *)parts[0])->a_signed);
    widen(b, b_bytes, 8 * 32, ((const MatrixProduct *)parts[0])->b_signed);
    for (int lane = 0; lane < 32; lane++) {
        int32_t *sums = ((const MatrixProduct *)parts[lane])->sums;
        for (int r = 0; r < 4; r++) {
            int m = lane / 4 + 8 * (r >> 1), n = 2 * (lane % 4) + (r & 1);
            int32_t sum = 0;
            for (int k = 0; k < 32; k++)
                sum += a[m * 32 + k] * b[n * 32 + k];
            sums[r] = (int32_t)((uint32_t)sums[r] + (uint32_t)sum);
        }
    }
}
