# make        builds ./dettrain, with the CUDA back end if nvcc is found
# make test   builds and runs the tests
# make lint   checks formatting and runs the static analysers
# matrix.mk has further checks, and package.mk has make install and make dist.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

.DEFAULT_GOAL := dettrain
.DELETE_ON_ERROR:
.PHONY: test clean

PACKAGES := jansson libcrypto libjpeg libpng libtiff-4 libzip zlib
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wformat=2 $(if $(WERROR),-Werror)

# These follow CFLAGS on the command line, so that no flag of the user's changes the arithmetic.
# runtime/build_checks.c refuses those that they cannot undo. clang warns if -fno-fast-math is what
# ends -ffp-contract=fast, and only gcc knows the last flag, which undoes a part of -Ofast.
override EXACT_FLAGS := -ffp-contract=off -fno-fast-math -ffp-contract=off -fno-math-errno -fsigned-char \
	$(shell $(CC) -fno-allow-store-data-races -E -x c /dev/null >/dev/null 2>&1 && \
		echo -fno-allow-store-data-races)
INCLUDES := -I. -D_GNU_SOURCE $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
C_FLAGS = -std=c11 -pthread $(INCLUDES) $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes \
	$(CPPFLAGS) $(CFLAGS) $(EXACT_FLAGS)
LIBRARIES := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -ldl -lm -pthread

find = $(sort $(shell find $(1) -type f -name '$(2)' 2>/dev/null))
objects = $(patsubst %,$(BUILD)/$(1)/%.o,$(basename $(2)))

# cuda.mk builds what is left out here.
LIBRARY_SOURCES := $(filter-out runtime/cuda/% ops/product/cuda/%,\
	$(call find,runtime ops graph data,*.c))
COMMAND_SOURCES := $(call find,tools/dettrain,*.c)
TEST_SOURCES := $(filter-out tests/cuda/standin/% tests/faults/shim/% tests/fuzz/%,$(call find,tests,*.c))

# *_kernels.c is compiled for every target, and *_simd.c for the CPU's vector targets only.
KERNEL_SOURCES := $(filter %_kernels.c,$(LIBRARY_SOURCES))
SIMD_SOURCES := $(filter %_simd.c,$(LIBRARY_SOURCES))
MACHINE := $(shell $(CC) -dumpmachine)
KERNEL_TARGETS := $(if $(filter x86_64-%,$(MACHINE)),avx2 avx512) $(if $(filter aarch64-%,$(MACHINE)),neon)
SIMD_TARGETS := $(shell echo '__asm__("{vex} vpdpwssd %ymm0, %ymm0, %ymm0");' | \
	$(CC) -mavxvnni -x c -c - -o /dev/null 2>/dev/null && echo avxvnni) $(KERNEL_TARGETS)
INCLUDES += $(SIMD_TARGETS:%=-DBUILDS_%)
FLAGS_neon := -DTARGET_NEON
FLAGS_avxvnni := -DTARGET_AVXVNNI -mavx2 -mfma -mavxvnni
FLAGS_avx2 := -DTARGET_AVX2 -mavx2 -mfma
FLAGS_avx512 := -DTARGET_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma

LIBRARY_OBJECTS := $(call objects,portable,$(filter-out $(SIMD_SOURCES),$(LIBRARY_SOURCES))) \
	$(foreach target,$(KERNEL_TARGETS),$(call objects,$(target),$(KERNEL_SOURCES))) \
	$(foreach target,$(SIMD_TARGETS),$(call objects,$(target),$(SIMD_SOURCES)))
COMMAND_OBJECTS := $(call objects,portable,$(COMMAND_SOURCES))
TEST_OBJECTS := $(call objects,portable,$(TEST_SOURCES))

define compile_for
$(BUILD)/$(1)/%.o: %.c Makefile
	@mkdir -p $$(@D)
	$$(CC) $$(C_FLAGS) $$(FLAGS_$(1)) -MMD -MP -c $$< -o $$@
endef
$(foreach target,portable $(SIMD_TARGETS),$(eval $(call compile_for,$(target))))

# The tests run the copy beside them, so that each build folder tests its own.
dettrain $(BUILD)/dettrain: $(COMMAND_OBJECTS) $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(BUILD)/run-tests: $(TEST_OBJECTS) $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) $(shell $(PKG_CONFIG) --libs check) -o $@

include cuda.mk

test: $(BUILD)/run-tests $(BUILD)/dettrain
	$(BUILD)/run-tests

include faults.mk
include lint.mk
include matrix.mk
include package.mk

clean:
	rm -rf $(BUILD) dettrain

-include $(call find,$(BUILD),*.d)
