# make lint: formatting, includes, clang-tidy on every source, nvcc's warnings and spills, ruff and mypy.

.PHONY: lint format format-check include-check python-lint

FORMATTED = $(foreach suffix,c h cu cuh,$(call find,runtime ops graph data tools tests,*.$(suffix)))

format:
	clang-format -i $(FORMATTED)

format-check:
	clang-format --dry-run --Werror $(FORMATTED)

# Folders depend in one direction, as in docs/architecture.md. This prints each include in $(1) that
# names none of the folders $(2), and fails if there is one.
includes_only = ! grep -rnE '^\s*.\s*include\s*"' $(1) | grep -vE '"($(2))/[a-z0-9_/]+\.[a-z]+"'

include-check:
	$(call includes_only,runtime,runtime)
	$(call includes_only,ops,runtime|ops)
	$(call includes_only,graph,runtime|ops|graph)
	$(call includes_only,data,runtime|data)
	$(call includes_only,tools,runtime|ops|graph|data|tools)

# Each source is analysed as one of its builds sees it; CUDA sources, with the stand-in headers.
TIDIED := $(foreach suffix,c cu,$(call find,runtime ops graph data tools tests,*.$(suffix)))
TIDIED := $(filter-out tests/cuda/headers.cu,$(TIDIED))
TIDY_STAMPS := $(TIDIED:%=$(BUILD)/tidy/%.passed)
TIDY_FLAGS = -std=c11
$(BUILD)/tidy/%_simd.c.passed: TIDY_FLAGS = -std=c11 $(FLAGS_$(lastword $(SIMD_TARGETS)))
$(BUILD)/tidy/%.cu.passed: TIDY_FLAGS = -x c++ -std=c++17 -DTARGET_CUDA -Wno-missing-field-initializers
$(BUILD)/tidy/%.passed: % .clang-tidy $(filter %.h %.cuh,$(FORMATTED))
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(TIDY_FLAGS) -Itests/cuda/standin/include $(INCLUDES) $(WARNINGS) \
		>$@.log 2>&1 || { cat $@.log; exit 1; }
	@mv $@.log $@

PYTHON_TOOLS := $(BUILD)/python-tools/bin
$(PYTHON_TOOLS)/mypy:
	python3 -m venv $(BUILD)/python-tools
	$(PYTHON_TOOLS)/pip install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0 numpy

python-lint: $(PYTHON_TOOLS)/mypy
	$(PYTHON_TOOLS)/ruff check --quiet .
	$(PYTHON_TOOLS)/ruff format --quiet --check .
	$(PYTHON_TOOLS)/mypy

lint: format-check include-check python-lint $(TIDY_STAMPS) $(if $(CUDA_OBJECTS),cuda-lint)
