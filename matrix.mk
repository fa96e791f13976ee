# make matrix            the published hashes under other compilers, flags and processors
# make sanitize          the tests under AddressSanitizer and UBSan
# make sanitize-threads  the tests under ThreadSanitizer
# tools/setup.sh --matrix installs what they need, and docs/testing.md describes them.

ROWS := gcc-O0 gcc-O3 clang-O0 clang-O3 aarch64
.PHONY: matrix $(ROWS:%=matrix-%) matrix-cuda matrix-refusals sanitize sanitize-threads

# Every row also asks for what EXACT_FLAGS and main must undo.
INEXACT := -ffast-math -ffp-contract=fast -funsigned-char
SETTINGS_gcc-O0 := CC=gcc CFLAGS='-O0 $(INEXACT)'
SETTINGS_gcc-O3 := CC=gcc CFLAGS='-O3 -march=native $(INEXACT)'
SETTINGS_clang-O0 := CC=clang CFLAGS='-O0 $(INEXACT)'
SETTINGS_clang-O3 := CC=clang CFLAGS='-O3 -march=native $(INEXACT)'

ARM_ROOT := $(abspath $(BUILD))/aarch64-root
SETTINGS_aarch64 := CC='aarch64-linux-gnu-gcc --sysroot=$(ARM_ROOT)' CFLAGS='-Ofast $(INEXACT)' \
	PKG_CONFIG='PKG_CONFIG_LIBDIR=$(ARM_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig \
		PKG_CONFIG_SYSROOT_DIR=$(ARM_ROOT) pkg-config'
EMULATOR_aarch64 := qemu-aarch64 -L $(ARM_ROOT)

# A float that does not fit an integer converts differently on each processor.
SETTINGS_asan := CFLAGS='-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all'
SETTINGS_tsan := CFLAGS='-O1 -g1 -fsanitize=thread'

# The arguments of a make that builds in a folder of its own, which starts afresh if this file changes.
apart = --no-print-directory BUILD=$(BUILD)/$(1) NVCC= $(SETTINGS_$(1))
$(BUILD)/%/started: matrix.mk
	@rm -rf $(@D)
	@mkdir -p $(@D) && touch $@

matrix: $(ROWS:%=matrix-%) matrix-cuda matrix-refusals

# $(1) is the row and $(2) the command.
report = $(2) >$(BUILD)/$(1).log 2>&1; status=$$?; sed 's/^/$(1): /' $(BUILD)/$(1).log; exit $$status

$(ROWS:%=matrix-%): matrix-%: $(BUILD)/%/started
	@$(MAKE) --silent $(call apart,$*) $(BUILD)/$*/dettrain
	@$(call report,$*,$(EMULATOR_$*) $(BUILD)/$*/dettrain selftest)

matrix-aarch64: $(ARM_ROOT)/complete
$(ARM_ROOT)/complete: tools/setup.sh
	rm -rf $(@D)
	tools/setup.sh --aarch64-root $(@D)
	@touch $@

matrix-cuda: $(BUILD)/dettrain-standin
	@$(call report,cuda,XDG_CACHE_HOME=$(abspath $(BUILD))/cache $< selftest --device cuda)

# What no later flag undoes must stop the build.
REFUSED_FLAGS := -mfpmath=387 -mfpmath=both -fsingle-precision-constant -fshort-enums -fpack-struct
matrix-refusals: $(BUILD)/refused/started
	@for flag in $(REFUSED_FLAGS); do \
		$(MAKE) $(call apart,refused) CC=gcc CFLAGS=$$flag \
			$(BUILD)/refused/portable/runtime/build_checks.o 2>&1 | grep -q 'error: .*CFLAGS' || \
			{ echo "CFLAGS=$$flag did not stop the build"; exit 1; }; \
	done
	@echo 'refused: $(REFUSED_FLAGS)'

# A report gets a status that no test expects of the command.
sanitize: $(BUILD)/asan/started
	ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 CK_TIMEOUT_MULTIPLIER=5 \
		$(MAKE) --silent $(call apart,asan) test

# Left out: tests that start no threads, those with Open MPI's threads, and the two slowest, whose
# kernels the random graphs also run.
WITHOUT_THREADS = $(call find,tests/cuda tests/faults tests/tools/processes,*.c) \
	tests/graph/model_file.c tests/ops/cases.c tests/ops/products.c
sanitize-threads: $(BUILD)/tsan/started
	@TSAN_OPTIONS=exitcode=99:halt_on_error=1 CK_EXCLUDE_TAGS='$(WITHOUT_THREADS)' \
		$(MAKE) --silent $(call apart,tsan) test

ifneq ($(filter -fsanitize% -O0,$(CFLAGS)),)
# Inlined and unrolled, but instrumented or not optimised, some kernels take minutes to compile.
INCLUDES += -DCOMPACT_CODE
endif

# ThreadSanitizer cannot follow the stand-ins' fibers, which all share one thread anyway.
ifneq ($(findstring -fsanitize=thread,$(CFLAGS)),)
$(BUILD)/standin/%.o: override CFLAGS += -fno-sanitize=thread -fsanitize-undefined-trap-on-error
endif
