#!/bin/sh
# install.sh PACKAGE: turns a bare Debian into the image. As root.
set -eu

# First, since the packages would take these ids for users of their own. Volumes that an official
# image wrote belong to 999, under either name.
groupadd --system --gid 999 redis
groupadd --system --gid 999 --non-unique valkey
useradd --system --uid 999 --gid redis --home-dir /data redis
useradd --system --uid 999 --gid redis --home-dir /data --non-unique valkey
install -d -o redis -g redis /data

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "$1" redis-tools tzdata
rm -rf /var/lib/apt/lists/*

# Charts name these by their full paths too.
for peer in redis valkey; do
    ln -s /usr/bin/brisk-server "/usr/local/bin/$peer-server"
    ln -s /usr/bin/redis-cli "/usr/local/bin/$peer-cli"
done
