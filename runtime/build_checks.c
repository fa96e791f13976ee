// Stops a build whose flags would change a checkpoint, where EXACT_FLAGS in the Makefile did not
// undo them.
#include <float.h>

// 16 means that only the half-precision types are treated differently.
#if FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16
#error                                                                                             \
    "floats would be evaluated in a wider type: take -mfpmath=387, -m32 and the like out of CFLAGS"
#endif

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || (defined(__GCC_IEC_559) && __GCC_IEC_559 == 0)
#error                                                                                             \
    "floats would not follow IEEE 754: take -fsingle-precision-constant and the like out of CFLAGS"
#endif

// Kernels' arguments and the libraries' structures must have the usual layout.
typedef enum { ONLY_VALUE } Enumeration;
typedef struct {
    char first;
    double second;
} Pair;
_Static_assert(
    sizeof(Enumeration) == sizeof(int) && sizeof(Pair) == 2 * sizeof(double),
    "types would have another layout: take -fshort-enums or -fpack-struct out of CFLAGS");
