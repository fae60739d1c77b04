#!/bin/sh
# Runs the linters on the named files, or on everything. clang-tidy needs build/check configured.
set -eu

files=${*:-$(git ls-files -co --exclude-standard)}
matching() { echo "$files" | tr ' ' '\n' | grep -E "$1" || true; }

/usr/bin/python3 tools/check_layers.py
matching '\.[ch]$' | xargs -r clang-format --dry-run --Werror
matching '\.py$' | xargs -r /usr/bin/python3 -m flake8
matching '^(bench|tools)/.*\.py$' | xargs -r /usr/bin/python3 -m mypy --cache-dir build/mypy
matching '\.c$' | xargs -r -n 4 -P "$(nproc)" clang-tidy -p build/check --quiet \
    --extra-arg=-fno-caret-diagnostics
