#pragma once

typedef enum { CUDA_R_8I = 3, CUDA_R_32I = 10 } cudaDataType;
typedef enum { MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL } libraryPropertyType;
