#!/bin/sh
# Cross-builds the server for arm64 as build/arm64/brisk-server, and writes
# build/arm64/emulated/brisk-server, which runs that under qemu-user. The arm64 libraries are
# unpacked under build/, so the host's packages and architectures stay as they are.
set -eu

build=$PWD/build/arm64
sysroot=$build/sysroot

# With no package counted as installed, apt fetches all that the named ones depend on.
foreign_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 \
        -o Dir::State="$build/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$build/apt" \
        -o Acquire::Languages=none -o Debug::NoLocking=true "$@"
}

if [ ! -d "$sysroot" ]; then
    mkdir -p "$build/apt/lists/partial" "$build/apt/archives/partial"
    foreign_apt update
    foreign_apt install --download-only --no-install-recommends -y liburing-dev libxxhash-dev \
        libjemalloc-dev liblzf-dev libssl-dev libluajit-5.1-dev lua-cjson
    for package in "$build"/apt/archives/*.deb; do dpkg-deb -x "$package" "$sysroot.new"; done
    mv "$sysroot.new" "$sysroot"
    rm -r "$build/apt"
fi

export PKG_CONFIG_SYSROOT_DIR="$sysroot" PKG_CONFIG_LIBDIR="$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig"
[ -f "$build/build.ninja" ] || cmake -S . -B "$build" -G Ninja --log-level=WARNING \
    -DBRISK_FLAVOUR=check -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_SYSROOT="$sysroot"
cmake --build "$build" --target brisk-server

mkdir -p "$build/emulated"
printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" "%s" "$@"\n' "$sysroot" "$build/brisk-server" \
    >"$build/emulated/brisk-server"
chmod +x "$build/emulated/brisk-server"
