#!/bin/sh
# The image's entry point. Options or a config file alone mean the server, which never runs as
# root unless SKIP_DROP_PRIVS is set. Any other command runs as it is.
set -eu

id=999

case ${1-} in
'' | -* | *.conf) set -- brisk-server "$@" ;;
esac
case ${1##*/} in
brisk-server | redis-server | valkey-server) ;;
*) exec "$@" ;;
esac

if [ "$(id -u)" = 0 ] && [ -z "${SKIP_DROP_PRIVS-}" ]; then
    # A part of the volume may be read-only; the server says so if it needs that part.
    if [ -n "${BRISK_DATA-}" ] && [ -z "${SKIP_FIX_PERMS-}" ]; then
        find -H "$BRISK_DATA" ! -user $id -exec chown --no-dereference $id:$id {} + ||
            echo "$0: not all of $BRISK_DATA could be given to user $id" >&2
    fi
    set -- setpriv --reuid $id --regid $id --clear-groups --no-new-privs -- "$@"
fi

# Dumps hold all the data, so they are private unless somebody chose another mask.
[ "$(umask)" != 0022 ] || umask 0077

set -f
# shellcheck disable=SC2086 # the flags are meant to be split
exec "$@" ${VALKEY_EXTRA_FLAGS-}
