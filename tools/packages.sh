#!/bin/sh
# Installs what is missing of the named groups of Debian or Ubuntu packages, and says which.
set -eu

packages_of() {
    case $1 in
    build) echo gcc libc6-dev cmake ninja-build pkg-config python3 liburing-dev libxxhash-dev \
        libjemalloc-dev liblzf-dev libssl-dev libluajit-5.1-dev lua-cjson ;;
    test) echo libcmocka-dev python3-pytest python3-pytest-xdist python3-hypothesis python3-redis \
        openssl iproute2 locales nutcracker prometheus-redis-exporter ;;
    apps) command -v npm >/dev/null || echo npm; echo python3-celery ;;
    arm64) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user ;;
    fuzz) echo clang libclang-rt-dev ;;
    package) echo dpkg-dev file ;;
    bench) echo valgrind openssl; packages_of apps ;;
    lint) echo clang-format clang-tidy flake8 mypy ;;
    *) echo "$0: no group of packages is named $1" >&2 && exit 2 ;;
    esac
}

wanted=
for group in "$@"; do wanted="$wanted $(packages_of "$group")"; done
if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu; assuming that the equivalents of these are installed:$wanted"
    exit 0
fi

missing=
for package in $wanted; do
    status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
    [ "$status" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing missing packages:$missing"
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo apt-get update -qq
# shellcheck disable=SC2086 # the list is meant to be split
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
