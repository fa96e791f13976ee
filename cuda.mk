# The CUDA back end, and its stand-ins for the tests. docs/gpu.md describes the settings.

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
KNOWN_ARCHS := $(if $(NVCC),$(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code 2>/dev/null)))
LOCAL_ARCHS := $(if $(NVCC),$(subst .,,$(shell \
	nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null)))
CUDA_ARCHS ?= $(or $(filter-out 3% 5% 6% 70 72,$(filter $(LOCAL_ARCHS),$(KNOWN_ARCHS))),\
	$(filter 80 90,$(KNOWN_ARCHS)))

# Every GPU from sm_80 on takes the same PTX, so it is made once. It is kept for newer GPUs.
comma := ,
TURING_ARCHS := $(filter 75,$(CUDA_ARCHS))
LATER_ARCHS := $(filter-out 75,$(CUDA_ARCHS))
GENCODE := $(if $(TURING_ARCHS),-gencode arch=compute_75$(comma)code=sm_75) \
	$(foreach code,$(if $(LATER_ARCHS),$(LATER_ARCHS:%=sm_%) compute_80),\
		-gencode arch=compute_80$(comma)code=$(code))

# As with EXACT_FLAGS, these come last. nvcc would put NVCC_APPEND_FLAGS after them.
EXACT_NVCC_FLAGS := --fmad=false --ftz=false --prec-div=true --prec-sqrt=true
unexport NVCC_APPEND_FLAGS
# With these, C++ objects need no C++ library.
PLAIN_CXX_FLAGS := -fno-exceptions -fno-rtti -fno-threadsafe-statics
NVCC_FLAGS = -x cu -std=c++17 -DTARGET_CUDA -O2 -I. $(GENCODE) $(addprefix -Xcompiler ,$(PLAIN_CXX_FLAGS)) \
	$(if $(WERROR),-Werror all-warnings) $(NVCCFLAGS) $(EXACT_NVCC_FLAGS)

nvcc_folders = $(filter-out %/stubs,$(patsubst $(2)%,%,$(filter $(2)%,$(subst ",,$(shell \
	$(NVCC) --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^.. $(1)=//p')))))

CUDA_HOST_SOURCES := $(call find,runtime/cuda ops/product/cuda,*.c)
CUDA_DEVICE_SOURCES := $(call find,runtime/cuda ops/product/cuda,*.cu) $(KERNEL_SOURCES)
CUDA_SOURCES := $(CUDA_HOST_SOURCES) $(CUDA_DEVICE_SOURCES)
TEST_KERNEL_SOURCES := $(filter %_kernels.c,$(TEST_SOURCES))
STANDIN_SOURCES := $(wildcard tests/cuda/standin/*.c)
STANDIN_TEST_SOURCES := $(call find,tests/cuda/standin/tests,*.c)

# The same sources on the host. The trap stands for a GPU's fault on a misaligned access.
STANDIN_FLAGS := -Itests/cuda/standin/include -fsanitize=alignment \
	$(if $(findstring -fsanitize,$(CFLAGS)),,-fsanitize-undefined-trap-on-error)
STANDIN_CXX_FLAGS = -x c++ -std=c++17 -DTARGET_CUDA $(STANDIN_FLAGS) $(INCLUDES) $(WARNINGS) $(PLAIN_CXX_FLAGS) \
	-Wno-unknown-pragmas -Wno-missing-field-initializers -fno-strict-aliasing \
	$(CPPFLAGS) $(CFLAGS) -g1 $(EXACT_FLAGS)
STANDIN_OBJECTS := $(call objects,standin,$(CUDA_SOURCES) $(STANDIN_SOURCES))

# $(1) is the folder of objects, $(2) the command for host code and $(3) the one for kernels.
define compile_cuda_for
$(BUILD)/$(1)/%.o: %.c Makefile cuda.mk $(4)
	@mkdir -p $$(@D)
	$$(if $$(filter %_kernels.c,$$<),$(3),$(2)) -MMD -MP -c $$< -o $$@
$(BUILD)/$(1)/%.o: %.cu Makefile cuda.mk $(4)
	@mkdir -p $$(@D)
	$(3) -MMD -MP -c $$< -o $$@
endef
$(eval $(call compile_cuda_for,standin,$$(CC) -Itests/cuda/standin/include $$(C_FLAGS) \
	$$(STANDIN_SPEED),$$(CC) $$(STANDIN_CXX_FLAGS)))
$(call objects,standin,$(STANDIN_SOURCES)): STANDIN_SPEED := -O3

$(BUILD)/run-tests: $(STANDIN_OBJECTS) \
	$(call objects,standin,$(TEST_KERNEL_SOURCES) $(STANDIN_TEST_SOURCES))

# The command on the stand-ins, to compare short runs with the CPU's. It is never installed.
$(BUILD)/dettrain-standin: $(COMMAND_OBJECTS) $(LIBRARY_OBJECTS) $(STANDIN_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

test: $(BUILD)/dettrain-standin

# Objects and the command are remade when the toolkit or its settings change.
CUDA_SETTINGS := $(BUILD)/cuda/settings
$(CUDA_SETTINGS): FORCE
	@mkdir -p $(@D)
	@echo '$(NVCC) $(NVCC_FLAGS)' | cmp -s - $@ || echo '$(NVCC) $(NVCC_FLAGS)' >$@
.PHONY: FORCE gpu-check gpu-bundle cuda-lint cuda-objects
$(BUILD)/portable/runtime/no_cuda.o: $(CUDA_SETTINGS)

TOO_OLD := $(if $(NVCC),$(shell $(NVCC) --version 2>/dev/null | grep 'release 11\.[0-3],'))
ifneq ($(if $(TOO_OLD),,$(filter 80,$(KNOWN_ARCHS))),)
CUDA_INCLUDES := $(addprefix -isystem ,$(call nvcc_folders,INCLUDES,-I))
CUDA_FOLDERS := $(call nvcc_folders,LIBRARIES,-L)
CUDA_OBJECTS := $(call objects,cuda,$(CUDA_SOURCES))
$(eval $(call compile_cuda_for,cuda,$$(CC) $$(CUDA_INCLUDES) $$(C_FLAGS),$$(NVCC) $$(NVCC_FLAGS),\
	$(CUDA_SETTINGS)))

dettrain $(BUILD)/run-gpu-tests: $(CUDA_OBJECTS)
# The run path lets dlopen find the toolkit's own cuBLAS.
dettrain $(BUILD)/run-gpu-tests: LIBRARIES += \
	$(foreach folder,$(CUDA_FOLDERS),-L$(folder) -Wl,-rpath,$(folder)) -lcudart_static -ldl -lrt

$(BUILD)/run-gpu-tests: $(TEST_OBJECTS) $(LIBRARY_OBJECTS) \
	$(call objects,cuda,$(TEST_KERNEL_SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) $(shell $(PKG_CONFIG) --libs check) -o $@

# Fails on a warning, or if a kernel spills registers on one of three generations of GPUs.
cuda-lint:
	$(NVCC) -std=c++17 -I. -Xcompiler -Wno-deprecated-declarations -c tests/cuda/headers.cu -o /dev/null
	$(MAKE) BUILD=$(BUILD)/lint WERROR=1 NVCCFLAGS='-Xptxas --warn-on-spills' \
		CUDA_ARCHS='75 $(filter 80 90 120,$(KNOWN_ARCHS))' cuda-objects
cuda-objects: $(CUDA_OBJECTS)
else ifneq ($(NVCC),)
$(warning $(NVCC) does not run or is older than CUDA 11.4: building for the CPU only)
endif

PYTHON ?= python3

gpu-check:
	$(PYTHON) tools/gpu_check.py

gpu-bundle:
	@$(PYTHON) tools/gpu_check_bundle.py --compiler='$(CC) $(INCLUDES)' \
		--libraries='$(LIBRARIES) $(shell $(PKG_CONFIG) --libs check)' build/gpu-bundle.tar.gz \
		$(filter-out $(SIMD_SOURCES),$(LIBRARY_SOURCES)) $(COMMAND_SOURCES) $(TEST_SOURCES)
