#!/bin/sh
# As root: installs the program and the package, runs each from outside the checkout, and removes
# the package again.
set -eu

scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'dpkg --purge brisk >/dev/null 2>&1; rm -rf "$scratch"' EXIT
rm -f build/brisk_*.deb
make -s install package PREFIX="$scratch/prefix" >"$scratch/log" 2>&1 ||
    { cat "$scratch/log"; exit 1; }
dpkg -i build/brisk_*.deb >/dev/null

# Starts the server that the arguments name, and has it run a script and save.
serve() {
    /usr/bin/python3 - "$scratch/data" "$@" <<'PYTHON'
import subprocess, sys, time, redis
folder, *command = sys.argv[1:]
server = subprocess.Popen([*command, "--port", "0", "--unixsocket", folder + "/s", "--dir", folder],
                          cwd="/", stdout=subprocess.DEVNULL)
try:
    client = redis.Redis(unix_socket_path=folder + "/s")
    for _ in range(200):
        try:
            client.ping()
            break
        except redis.ConnectionError:
            time.sleep(0.05)
    assert client.eval("return cjson.encode({redis.call('INCR', 'runs') > 0})", 0) == b"[true]"
    assert client.save()
finally:
    server.terminate()
assert server.wait() == 0
PYTHON
}

install -d -o brisk "$scratch/data"
serve setpriv --reuid brisk --regid brisk --clear-groups /usr/bin/brisk-server /etc/brisk/brisk.conf
serve "$scratch/prefix/bin/brisk-server"
brisk-server --check "$scratch/data/dump.rdb" >/dev/null
test -f /lib/systemd/system/brisk.service
test -f "$scratch/prefix/share/man/man1/brisk-server.1"
echo "The installed program and the package both run."
