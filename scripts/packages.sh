#!/bin/sh
# packages.sh GROUP...: installs the missing packages of the groups build, test, package, fuzz, lint and bench.
# Without apt it names them and carries on.
set -eu

# The servers come from the packages that start no service.
workloads="sqlite3 python3 perl jq lua5.4 g++ clang libxml2-utils gawk xz-utils"
wanted=
for group; do
    case $group in
    build) more="gcc libc6-dev make cmake pkg-config libdw-dev libelf-dev libjansson-dev libiberty-dev zlib1g-dev
        libdeflate-dev liblzma-dev libzstd-dev libdebuginfod-dev libzydis-dev libedit-dev" ;;
    test) more="$workloads python3-pytest python3-pytest-xdist python3-pytest-timeout libcmocka-dev clang llvm
        binutils gdb valgrind util-linux mariadb-server-core mariadb-client-core sysbench redis-tools libjemalloc-dev libtcmalloc-minimal4 default-jdk-headless
        debuginfod dwz zstd lld lldb elfutils strace libc6-dbg chromium golang-go libmimalloc-dev musl-tools curl git graphviz
        meson ninja-build zsh man-db groff-base" ;;
    package) more="dpkg-dev binutils patchelf" ;;
    fuzz) more="libclang-rt-dev" ;;
    lint) more="clang-format clang-tidy clang libcmocka-dev libjemalloc-dev g++ flake8 mypy shellcheck" ;;
    bench) more="$workloads valgrind heaptrack llvm binutils gdb elfutils libc6-dbg
        mariadb-server-core mariadb-client-core sysbench" ;;
    *)
        echo "packages.sh: unknown group '$group'" >&2
        exit 2
        ;;
    esac
    wanted="$wanted $more"
done

if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    # shellcheck disable=SC2086 # a list of words
    echo "inquest needs what Debian calls:" $wanted >&2
    exit 0
fi

# What a package provides counts too: newer releases have renamed some of these.
installed=$(dpkg-query -W -f '${db:Status-Abbrev} ${Package} ${Provides}\n' | grep '^.i' | tr -s ' ,' '\n')
missing=
for package in $wanted; do
    echo "$installed" | grep -qxF "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing" >&2
as_root=
if [ "$(id -u)" -ne 0 ]; then
    as_root=sudo
    command -v sudo >/dev/null || {
        echo "There is no sudo. As root, run: apt-get install$missing" >&2
        exit 1
    }
fi
$as_root apt-get update -qq || echo "Some package lists could not be updated; trying with those that are here." >&2
# shellcheck disable=SC2086 # a list of words
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
