#!/bin/sh
# Unpacks the libc6 of an older and a newer release of this distribution into build/glibc, for the tests of
# the heap and the agent. They come from the machine's own apt mirror, and nothing is installed.
set -eu
cd "$(dirname "$0")/.."

# shellcheck source=/dev/null
. /etc/os-release
case $ID in
debian) releases="bullseye  trixie" ;;
ubuntu) releases="focal  noble" ;;
*)
    echo "other-glibcs.sh: unpack other versions of glibc into build/glibc/NAME by hand" >&2
    exit 0
    ;;
esac

for release in $releases; do
    [ ! -d "build/glibc/$release" ] || continue
    echo "Fetching the glibc of $release" >&2
    # shellcheck disable=SC2016 # apt's own syntax
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $VERSION_CODENAME" "Component: main" |
        grep -m1 "/$ID/*\$") || {
        echo "other-glibcs.sh: apt has no mirror of $ID; unpack the libc6 of $release into build/glibc/$release by hand" >&2
        exit 1
    }
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    chmod 755 "$work"
    mkdir -p "$work/lists/partial" build/glibc
    echo "deb [signed-by=/usr/share/keyrings/$ID-archive-keyring.gpg] $mirror $release main" >"$work/sources"
    set -- -qq -o "Dir::Etc::SourceList=$work/sources" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$work/lists" \
        -o "Dir::Cache=$work" -o Dir::State::status=/dev/null -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)"
    apt-get "$@" update
    (cd "$work" && apt-get "$@" download libc6 && dpkg-deb --extract libc6_*.deb root)
    mv "$work/root" "build/glibc/$release"
    rm -rf "$work"
done
