#!/bin/sh
# package.sh BUILD OUT: makes a relocatable tarball of a build, and where dpkg is at hand, a .deb.
set -eu
umask 022
build=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
version=$("$build/inquest" --version | cut -d' ' -f2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# stage PREFIX. The symbol tables stay: they name inquest's own frames.
stage() {
    DESTDIR='' cmake --install "$build" --prefix "$work/$1" >/dev/null
    find "$1" -type f \( -path '*/bin/inquest' -o -name 'libinquest*.so' \) -exec strip --strip-debug {} +
}

# The C library is the machine's own: the agent is loaded beside it.
make_tarball() {
    name=inquest-$version-linux-x86_64
    stage "$name"
    bundled=$(dirname "$(find "$name" -name libinquest.so)")/bundled
    licences=$name/share/doc/inquest/bundled
    mkdir "$bundled" "$licences"
    ldd "$name/bin/inquest" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ { print $1, $3 }' >libraries
    while read -r library path; do
        cp -L "$path" "$bundled/$library"
        owner=$(dpkg-query -S "*/$(basename "$(realpath "$path")")" 2>/dev/null | sed -n '1s/:.*//p')
        [ ! -f "/usr/share/doc/$owner/copyright" ] || cp "/usr/share/doc/$owner/copyright" "$licences/$library.copyright"
    done <libraries
    # Unlike a RUNPATH, an RPATH also holds for what those libraries need in turn.
    patchelf --force-rpath --set-rpath "\$ORIGIN/..${bundled#"$name"}" "$name/bin/inquest"
    glibc=$(find "$name" -type f \( -path '*/bin/*' -o -name '*.so*' ! -name '*.copyright' \) -exec objdump -p {} + |
        grep -o 'GLIBC_[0-9.]*' | sort -uV | tail -1)
    tar --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"
    echo "$out/$name.tar.gz needs glibc ${glibc#GLIBC_} or later"
}

make_deb() {
    root=debian/inquest
    stage $root/usr
    mkdir $root/DEBIAN
    gzip -9n $root/usr/share/man/man1/*
    mv $root/usr/share/zsh/site-functions $root/usr/share/zsh/vendor-completions
    mv $root/usr/share/doc/inquest/LICENSE $root/usr/share/doc/inquest/copyright
    printf 'Source: inquest\n\nPackage: inquest\nArchitecture: amd64\n' >debian/control
    depends=$(find $root -type f \( -path '*/bin/*' -o -name '*.so' \) -exec dpkg-shlibdeps --warnings=0 -O {} +)
    cat >$root/DEBIAN/control <<END
Package: inquest
Version: $version
Architecture: amd64
Maintainer: ${MAINTAINER:-The inquest project}
Installed-Size: $(du -sk $root/usr | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: libdebuginfod1 | libdebuginfod1t64
Suggests: gdb, graphviz, curl, libc6-dbg
Section: devel
Priority: optional
Description: find out why a program corrupted memory, leaked, crashed, hung or stalled
 It works on the binary as deployed, native or .NET, with no rebuild.
END
    dpkg-deb --root-owner-group -Zgzip --build $root "$out/inquest_${version}_amd64.deb" >/dev/null
    echo "$out/inquest_${version}_amd64.deb"
}

make_tarball
if command -v dpkg-shlibdeps >/dev/null; then make_deb; else echo "There is no dpkg-shlibdeps, so no .deb was made." >&2; fi
