// Compiles only if our declarations of cuBLAS and cuDNN agree with NVIDIA's headers, where the
// toolkit has them. `make cuda-lint` does that.
#include "runtime/cuda/cublas.h"
#include "runtime/cuda/cudnn.h"

#include <type_traits>

// Enumerations are passed as ints.
template <typename Type> using Passed = std::conditional_t<std::is_enum_v<Type>, int, Type>;

template <typename Result, typename... Parameters>
auto passed(Result (*)(Parameters...)) -> Passed<Result> (*)(Passed<Parameters>...);

template <typename Ours, typename Theirs> constexpr bool agrees(Theirs) {
    return std::is_same_v<decltype(passed(Ours())), decltype(passed(Theirs()))>;
}
#define AGREES(ours, theirs) static_assert(agrees<decltype(ours)>(theirs));

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
static_assert(CUBLAS_AS_IS == +CUBLAS_OP_N && CUBLAS_TRANSPOSED == +CUBLAS_OP_T);
static_assert(CUBLAS_INT32_SUMS == +CUBLAS_COMPUTE_32I &&
              CUBLAS_ANY_ALGORITHM == +CUBLAS_GEMM_DEFAULT);
AGREES(CublasFunctions::create, cublasCreate_v2)
AGREES(CublasFunctions::destroy, cublasDestroy_v2)
AGREES(CublasFunctions::get_property, cublasGetProperty)
AGREES(CublasFunctions::set_stream, cublasSetStream_v2)
AGREES(CublasFunctions::set_workspace, cublasSetWorkspace_v2)
// C++ has a second cublasGemmEx, so the parameters choose.

constexpr auto with_compute_type(cublasStatus_t (*gemm)(
    cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *, const void *,
    cudaDataType, int, const void *, cudaDataType, int, const void *, void *, cudaDataType, int,
    cublasComputeType_t, cublasGemmAlgo_t)) {
    return gemm;
}
AGREES(CublasFunctions::gemm, with_compute_type(cublasGemmEx))
#endif

#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>
#define SAME_CONSTANT(name, value) static_assert(CUDNN_##name == (value));
DNN_CONSTANTS(SAME_CONSTANT)
AGREES(CudnnFunctions::get_version, cudnnGetVersion)
AGREES(CudnnFunctions::create, cudnnCreate)
AGREES(CudnnFunctions::destroy, cudnnDestroy)
AGREES(CudnnFunctions::set_stream, cudnnSetStream)
AGREES(CudnnFunctions::create_descriptor, cudnnBackendCreateDescriptor)
AGREES(CudnnFunctions::destroy_descriptor, cudnnBackendDestroyDescriptor)
AGREES(CudnnFunctions::set, cudnnBackendSetAttribute)
AGREES(CudnnFunctions::get, cudnnBackendGetAttribute)
AGREES(CudnnFunctions::finalize, cudnnBackendFinalize)
AGREES(CudnnFunctions::execute, cudnnBackendExecute)
#endif
