# The entry points. CMake does the building; FLAVOUR chooses release, check, asan or tsan.
FLAVOUR ?= release
PYTHON ?= /usr/bin/python3
BUILD := $(if $(filter release,$(FLAVOUR)),build,build/$(FLAVOUR))
LAUNCHER := $(if $(shell command -v ccache),-DCMAKE_C_COMPILER_LAUNCHER=ccache)

.PHONY: all run test unit bench lint format clean

all: $(BUILD)/build.ninja
	@cmake --build $(BUILD) --target brisk-server

$(BUILD)/build.ninja:
	@tools/packages.sh build
	@cmake -S . -B $(BUILD) -G Ninja -DBRISK_FLAVOUR=$(FLAVOUR) $(LAUNCHER) --log-level=WARNING

run: all
	$(BUILD)/brisk-server $(ARGS)

unit: all
	@tools/packages.sh test
	@cmake $(BUILD) --log-level=WARNING >/dev/null
	@cmake --build $(BUILD) --target brisk-unit-tests
	$(BUILD)/brisk-unit-tests

test: unit
	BRISK_SERVER=$(BUILD)/brisk-server $(PYTHON) -m pytest -n 3 $(ARGS)

bench: all
	@tools/packages.sh bench
	@cmake --build $(BUILD) --target brisk-load brisk-null-server
	$(PYTHON) -m bench $(ARGS)

lint:
	@tools/packages.sh build test lint
	@$(MAKE) --no-print-directory FLAVOUR=check build/check/build.ninja
	@tools/lint.sh

format:
	git ls-files -co --exclude-standard '*.c' '*.h' | xargs clang-format -i

clean:
	rm -rf build
