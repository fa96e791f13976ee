# Fuzzing and fault injection. docs/testing.md describes both.

.PHONY: faults fuzz fuzzers

# Not with CFLAGS, which may name a sanitizer.
$(BUILD)/fail-allocations.so: tests/faults/shim/allocations.c
	@mkdir -p $(@D)
	$(CC) -std=c11 $(INCLUDES) $(WARNINGS) -O2 -fPIC -shared $< -o $@

$(BUILD)/run-tests: | $(BUILD)/fail-allocations.so

faults: $(BUILD)/run-tests $(BUILD)/dettrain
	EVERY_FAULT='$(EVERY_FAULT)' CK_TIMEOUT_MULTIPLIER=20 CK_RUN_SUITE=tests/faults/sweep.c $(BUILD)/run-tests

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
FUZZ := $(abspath $(BUILD))/fuzz
FUZZ_FLAGS := -O1 -g -ffp-contract=off -fsigned-char -fsanitize=address,undefined -fno-sanitize-recover=all

# The targets run no kernels, which are slow to compile this way, so they link the plain ones.
FUZZED_SOURCES := tests/fuzz/harness.c $(filter-out $(KERNEL_SOURCES) $(SIMD_SOURCES) %/main.c,\
	$(LIBRARY_SOURCES) $(COMMAND_SOURCES))
FUZZED_OBJECTS := $(call objects,fuzz,$(FUZZED_SOURCES)) $(call objects,portable,$(KERNEL_SOURCES))
FUZZERS := $(FUZZ_TARGETS:%=$(BUILD)/fuzz/fuzz-%)

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) -std=c11 $(INCLUDES) $(WARNINGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link \
		-MMD -MP -c $< -o $@

$(FUZZERS): $(BUILD)/fuzz/fuzz-%: $(BUILD)/fuzz/tests/fuzz/targets/%.o $(FUZZED_OBJECTS)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

fuzzers: $(FUZZERS) $(BUILD)/dettrain
	tests/fuzz/seeds.sh $(FUZZ)/corpus $(BUILD)/dettrain

fuzz: fuzzers
	for target in $(FUZZ_TARGETS); do \
		$(FUZZ)/fuzz-$$target -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 \
			-close_fd_mask=1 -dict=$(FUZZ)/corpus/$$target.dict -artifact_prefix=$(FUZZ)/$$target- \
			$(FUZZ)/corpus/$$target || exit; \
	done
