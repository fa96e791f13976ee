// Prints how many int16 operations a second one core does with AVX-512 VNNI and no memory traffic.
//     cc -O2 tools/integer_peak.c -o build/integer-peak && build/integer-peak
#include <stdio.h>
#include <time.h>

enum { ROUNDS = 20000000, SUMS = 16, OPERATIONS_PER_INSTRUCTION = 64 };

int main(void) {
    clock_t start = clock();
    for (int round = 0; round < ROUNDS; round++)
        __asm__ volatile(
            ".irp sum, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n"
            "vpdpwssd %zmm0, %zmm1, %zmm\\sum\n"
            ".endr");
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    printf("%.0f GOP/s\n", 1e-9 * ROUNDS * SUMS * OPERATIONS_PER_INSTRUCTION / seconds);
    return 0;
}
