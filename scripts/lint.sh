#!/bin/sh
# Runs every linter, with warnings as errors. With --format it rewrites the C and C++ files instead.
set -eu
cd "$(dirname "$0")/.."

# files PATTERN...: the project's files with these names, separated by NULs.
files() {
    for pattern; do
        find .ci bench examples gdb include scripts src tests -type f -name "$pattern" -print0
    done
}

if [ "${1-}" = --format ]; then
    files '*.c' '*.h' '*.cc' | xargs -0 clang-format -i
    exit
fi

files '*.c' '*.h' '*.cc' | xargs -0 clang-format --dry-run --Werror
files '*.sh' run | xargs -0 shellcheck
files '*.py' | xargs -0 /usr/bin/python3 -m flake8
/usr/bin/python3 -m mypy --strict --cache-dir build/mypy bench/*.py gdb/inquest.py
files '*.c' | xargs -0 -P "$(nproc)" -I FILE sh -c 'clang-tidy --quiet "$@" 2>/dev/null' - FILE -- \
    -std=gnu17 -Wall -Wextra -fno-builtin -D_GNU_SOURCE -DINQUEST_VERSION='""' -DAGENT_FROM_BIN='""' \
    -Isrc -Iinclude -isystem /usr/include/libiberty
echo "lint: clean"
