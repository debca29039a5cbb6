#!/bin/sh
# Puts what the tests and the benchmark of .NET need into build/dotnet: dotnet-dump from NuGet, and the older runtimes
# from conda-forge. Without the .NET SDK or micromamba it says so, and those tests are skipped.
set -eu
cd "$(dirname "$0")/.."

if ! command -v dotnet >/dev/null; then
    echo "The .NET SDK is not on PATH, so the tests of .NET will be skipped." >&2
    exit 0
fi
mkdir -p build/dotnet
[ -x build/dotnet/tools/dotnet-dump ] ||
    DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 dotnet tool install dotnet-dump --tool-path build/dotnet/tools >/dev/null
for major in 8 9; do
    [ ! -x "build/dotnet/$major/lib/dotnet/dotnet" ] || continue
    if command -v micromamba >/dev/null; then
        echo "Fetching .NET $major" >&2
        micromamba create -q -y -p "$PWD/build/dotnet/$major" -c conda-forge --no-deps "dotnet-runtime=$major" >/dev/null
    else
        echo "There is no micromamba to fetch .NET $major with, so its tests will be skipped." >&2
    fi
done
