# The entry points. CMake does the building; FLAVOUR chooses release, check, asan or tsan.
FLAVOUR ?= release
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
BUILD := $(if $(filter release,$(FLAVOUR)),build,build/$(FLAVOUR))

.PHONY: all run cluster test test-apps test-arm64 unit fuzz soak bench reference lint format install package clean

all: $(BUILD)/build.ninja
	@cmake --build $(BUILD) --target brisk-server

$(BUILD)/build.ninja:
	@tools/packages.sh build
	@cmake -S . -B $(BUILD) -G Ninja -DBRISK_FLAVOUR=$(FLAVOUR) --log-level=WARNING

run: all
	$(BUILD)/brisk-server $(ARGS)

cluster: all
	@$(PYTHON) -m tools.cluster --server $(BUILD)/brisk-server $(ARGS)

unit: all
	@tools/packages.sh test
	@cmake $(BUILD) --log-level=WARNING >/dev/null
	@cmake --build $(BUILD) --target brisk-unit-tests
	$(BUILD)/brisk-unit-tests

test: unit
	@cmake --build $(BUILD) --target brisk-simulator
	@$(if $(filter release,$(FLAVOUR)),$(MAKE) --no-print-directory FLAVOUR=check)
	BRISK_SERVER=$(BUILD)/brisk-server $(PYTHON) -m pytest -n 3 $(ARGS)

test-apps: all
	@tools/packages.sh test apps
	BRISK_SERVER=$(BUILD)/brisk-server $(PYTHON) -m pytest -n 2 tests/apps $(ARGS)

# qemu-user has no io_uring, and keeps this host's order of memory accesses.
ARM64_TESTS := $(addprefix tests/integration/test_,lua_language.py scripts.py payloads.py bitmaps.py)
test-arm64:
	@tools/packages.sh build test arm64
	@tools/arm64.sh
	BRISK_SERVER=build/arm64/emulated/brisk-server BRISK_VARIANTS=4-epoll $(PYTHON) -m pytest $(or $(ARGS),$(ARM64_TESTS))

# make fuzz ARGS="600 restore dump" runs those two targets for ten minutes each.
fuzz:
	@tools/packages.sh test fuzz
	@$(MAKE) --no-print-directory FLAVOUR=check
	@CC=clang $(MAKE) --no-print-directory FLAVOUR=fuzz build/fuzz/build.ninja
	@cmake --build build/fuzz --target brisk-fuzz
	$(PYTHON) -m tests.fuzz.run $(or $(ARGS),5)

soak: all
	@tools/packages.sh test
	SOAK_SECONDS=$(or $(ARGS),1200) BRISK_SERVER=$(BUILD)/brisk-server $(PYTHON) -m pytest -s tests/serial/test_soak.py
	@cmake --build $(BUILD) --target brisk-simulator
	$(BUILD)/brisk-simulator --seeds 2000
	$(BUILD)/brisk-simulator --seeds 20 --nodes 100
	$(BUILD)/brisk-simulator --nodes 1000

bench: all
	@tools/packages.sh bench
	@cmake --build $(BUILD) --target brisk-load brisk-null-server brisk-engine brisk-simulator
	$(PYTHON) -m bench $(ARGS)

# Leaves the generated pages in build/check/, whatever the flavour.
build/check/%.md: FORCE
	@$(MAKE) --no-print-directory FLAVOUR=check build/check/build.ninja
	@cmake --build build/check --target brisk-reference
	@build/check/brisk-reference $* > $@

FORCE:

reference: build/check/commands.md build/check/settings.md
	cp $^ docs/

lint: build/check/commands.md build/check/settings.md
	@tools/packages.sh test lint
	@cmake build/check --log-level=WARNING >/dev/null
	@for page in $^; do cmp $$page docs/$${page##*/} || { echo "Run make reference"; exit 1; }; done
	@tools/lint.sh

install: all
	cmake --install $(BUILD) --component program --prefix $(PREFIX)

package: all
	@tools/packages.sh package
	cd $(BUILD) && cpack

format:
	git ls-files -co --exclude-standard '*.c' '*.h' | xargs clang-format -i

clean:
	rm -rf build
