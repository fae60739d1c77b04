"""Scripts wherever the program runs: under any stack limit, and in --check."""
import resource
import subprocess

import pytest

from tests.support import rdb
from tests.support.servers import BRISK, SANITIZED, wait_until

RECURSIONS = [
    "local gsub, a = string.gsub, 'a' local function f() return gsub(a, a, f) end f()",
    "local t = {} setmetatable(t, {__index = function() ('a'):gsub('a', t) end}) return t.a",
    "local function f() table.sort({1, 2}, f) end f()",
    "local t = {table.sort} t[2] = t table.sort(t, table.sort)",
    "local function f() error(select(2, load(f)), 0) end f()",
    "local function f() error(select(2, pcall(f)), 0) end f()",
    "local function f() coroutine.wrap(f)() end f()",
    "tostring(setmetatable({}, {__tostring = tostring}))",
    "tostring(setmetatable({}, {__tostring = function(t) return ('%s'):format(t) end}))",
    r"cmsgpack.unpack(('\145'):rep(1e5))",
]
# The deepest of what is not checked, called from as deep as a script can get.
AT_THE_BOTTOM = """local text, error_text = ('['):rep(1e5) cjson.decode_max_depth(1e9)
    local function f() if not pcall(string.gsub, 'a', 'a', f) then
        local decoded, problem = pcall(cjson.decode, text) error_text = problem end end
    f() return error_text"""
UNLIMITED = resource.getrlimit(resource.RLIMIT_STACK)[1] == resource.RLIM_INFINITY
# A sanitizer's shadow memory needs the layout that a limit gives.
LARGEST = "unlimited" if UNLIMITED and not SANITIZED else "8192"


def under_limit(limit):
    return ["sh", "-c", f'ulimit -s {limit} && exec "$@"', "sh"]


@pytest.mark.parametrize("limit", ["256", LARGEST])
def test_recursion_is_an_error_on_each_worker_under_any_stack_limit(new_server, limit):
    server = new_server(launcher=under_limit(limit), io_threads=2).start()
    for client, scripts in [(server.connect(), RECURSIONS), (server.connect(), RECURSIONS[:2])]:
        for script in scripts:
            assert "stack overflow" in client("EVAL", script, 0), script
        assert b"too many nested" in client("EVAL", AT_THE_BOTTOM, 0)
    assert client("BGSAVE") == "Background saving started"
    wait_until((server.folder / "dump.rdb").exists)


@pytest.mark.parametrize("code, complaint", [
    (rb"server.register_function('f', function() return '\.' end)", None),
    (b"return return", "Error compiling function"),
    (b"local x = 1", "No functions registered"),
    (b"server.call('ping')", "Error registering functions")])
def test_a_check_judges_libraries_as_a_start_does(new_server, code, complaint):
    server = new_server()
    dump = server.folder / "dump.rdb"
    library = b"\xf5" + rdb.string(b"#!lua name=a\n" + code)
    dump.write_bytes(rdb.with_checksum(b"REDIS0011" + library + b"\xff"))
    check = subprocess.run([BRISK, "--check", dump], capture_output=True, text=True, timeout=30)
    if complaint:
        assert check.returncode == 1 and complaint in check.stderr
        assert complaint in server.refuses_to_start()
    else:
        assert check.returncode == 0 and "function libraries: 1" in check.stdout
        assert server.start().connect()("FCALL", "f", 0) == b"."
