#!/bin/sh
# test.sh PYTHON [OPTION...]: runs pytest. Started by root, it runs the tests as an ordinary user, and then as root those
# that are marked needs_root or also_as_root.
set -eu
cd "$(dirname "$0")/.."
checkout=$(pwd -P)
NOBODY=65534
NO_TESTS_CHOSEN=5

as_user() {
    setpriv --reuid=$NOBODY --regid=$NOBODY --clear-groups "$@"
}

# Debug information names the sources by their paths, so the user's copy has to lie where the checkout does. This runs in a
# mount namespace of its own, and covers any folder on the way that the user may not enter.
show_copy_at_checkout() {
    closed=
    folder=$(dirname "$checkout")
    while [ "$folder" != / ]; do
        as_user test -x "$folder" || closed=$folder
        folder=$(dirname "$folder")
    done
    cd "$1"
    [ -z "$closed" ] || mount -t tmpfs -o mode=755 none "$closed"
    (umask 022 && mkdir -p "$checkout")
    mount --no-canonicalize --bind checkout "$checkout"
    cd "$checkout"
}

# The folders of PATH that the user may search.
users_path() {
    echo "$PATH" | tr : '\n' | while read -r folder; do
        if as_user test -x "$folder"; then echo "$folder"; fi
    done | paste -sd:
}

obstacle_for_user() {
    if ! unshare --mount true 2>/dev/null; then
        echo "root may not mount here"
    elif ! as_user unshare --map-root-user --fork --pid --mount-proc true 2>/dev/null; then
        echo "an ordinary user may not make namespaces here"
    elif grep -qs '^[^0]' /proc/sys/kernel/yama/ptrace_scope; then
        echo "Yama restricts an ordinary user's ptrace"
    else
        for tool in "$python" dotnet; do
            path=$(command -v "$tool") || continue
            as_user test -x "$path" || echo "an ordinary user may not run $path"
        done | head -1
    fi
}

if [ "$1" = --in-copy ]; then
    work=$2 python=$3
    shift 3
    show_copy_at_checkout "$work"
    as_user env -i PATH="$(users_path)" HOME="$work/home" LANG=C.UTF-8 TERM="${TERM-dumb}" CI="${CI-}" \
        "$python" -m pytest -m "not needs_root" "$@"
    exit
fi

python=$1
shift
[ "$(id -u)" -eq 0 ] || exec "$python" -m pytest "$@"
obstacle=$(obstacle_for_user)
if [ -n "$obstacle" ]; then
    echo "All tests run as root, because $obstacle." >&2
    exec "$python" -m pytest "$@"
fi

work=$(mktemp -d /tmp/inquest-tests.XXXXXX)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
mkdir "$work/checkout" "$work/home"
tar -c --format=posix --exclude=./.git --exclude=./build/fuzz --exclude='./build/*.c.o' --exclude=./build/test-programs . |
    tar -x -C "$work/checkout"
chown -R $NOBODY:$NOBODY "$work"

user_status=0 root_status=0
echo "As an ordinary user:"
unshare --mount "$checkout/scripts/test.sh" --in-copy "$work" "$python" "$@" || user_status=$?
echo "As root:"
"$python" -m pytest -m "needs_root or also_as_root" "$@" || root_status=$?
case $user_status,$root_status in
0,0 | "0,$NO_TESTS_CHOSEN" | "$NO_TESTS_CHOSEN,0") ;;
*) exit 1 ;;
esac
