"""Passwords, users and the ACL file, as clients on several workers meet them."""
import hashlib

import pytest

from tests.support.servers import wait_until

NO_KEY = "NOPERM No permissions to access a key"
EVERYTHING = "+@all", "~*", "&*"


def set_user(client, *rules):
    assert client("ACL", "SETUSER", "u", "on", ">pw", *rules) == "OK"


def log_in(server, count=1):
    """Several connections land on several workers."""
    clients = [server.connect() for _ in range(count)]
    assert [client("AUTH", "u", "pw") for client in clients] == ["OK"] * count
    return clients


def test_nothing_runs_before_the_password(start_brisk):
    client = start_brisk(requirepass="pw").connect()
    large = "x" * 100_000
    replies = client.pipeline([["SET", "k", 1], ["AUTH", "no"], ["AUTH", "pw"], ["GET", "k"],
                               ["ECHO", large]])
    assert [reply[:6] for reply in replies[:2]] == ["NOAUTH", "WRONGP"]
    assert replies[2:] == ["OK", None, large.encode()]


def test_strangers_get_small_requests_only(start_brisk):
    client = start_brisk(requirepass="pw").connect()
    client.socket.sendall(b"*2\r\n$4\r\nAUTH\r\n$100000\r\n")
    assert "unauthenticated bulk length" in client.read()
    assert client.is_closed()


def test_a_change_holds_from_each_clients_next_command(server, client):
    set_user(client, *EVERYTHING)
    users = log_in(server, 5)
    for _ in range(10):
        set_user(client, "resetkeys")
        assert [user("GET", "k") for user in users] == [NO_KEY] * 5
        set_user(client, "allkeys")
        assert [user("GET", "k") for user in users] == [None] * 5


def test_deleting_a_user_closes_its_clients_and_ends_its_transaction(server, client):
    set_user(client, *EVERYTHING)
    user, *others = log_in(server, 5)
    replies = user.pipeline([["MULTI"], ["ACL", "DELUSER", "u"], ["SET", "k", 1], ["EXEC"]])[-1]
    assert replies[0] == 1 and replies[1].startswith("NOPERM")
    assert all(each.is_closed() for each in [user, *others])
    assert client("EXISTS", "k") == 0


def test_a_transaction_is_judged_in_the_database_it_selects(server, client):
    set_user(client, "+@all", "~a", "db=0", "(+@all ~b db=2)")
    [user] = log_in(server)
    replies = user.pipeline([["MULTI"], ["SELECT", 2], ["SET", "b", 1], ["SET", "a", 1], ["EXEC"]])
    assert replies[-1][:2] == ["OK", "OK"] and replies[-1][2].startswith("NOPERM")
    assert user("KEYS", "*") == [b"b"]


def test_keys_cannot_be_taken_out_of_a_forbidden_database(server, client):
    set_user(client, *EVERYTHING, "db=1")
    client("SET", "k", 1)
    [user] = log_in(server)
    for command in ["MOVE", "k", 1], ["COPY", "k", "k", "DB", 1], ["SWAPDB", 0, 1]:
        assert user(*command) == "NOPERM No permissions to access database"


@pytest.mark.parametrize("change", [["SETUSER", "u", "resetkeys"], ["DELUSER", "u"]])
def test_blocked_clients_that_lose_a_key_get_nothing(server, client, change):
    set_user(client, *EVERYTHING)
    users = log_in(server, 5)
    for user in users:
        user.send("BLPOP", "list", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"] == 5)
    client.pipeline([["ACL", *change], ["RPUSH", "list", "secret"]])
    assert client("LLEN", "list") == 1
    if change[0] == "SETUSER":
        assert [user.read() for user in users] == [NO_KEY] * 5


@pytest.mark.parametrize("subscribe, name", [
    ("SUBSCRIBE", "b1"), ("SSUBSCRIBE", "b1"), ("PSUBSCRIBE", "b*")])
def test_subscribers_that_lose_a_channel_are_closed(server, client, subscribe, name):
    set_user(client, "+@all", "&a*", "&b*")
    keeper, loser = log_in(server, 2)
    keeper("SUBSCRIBE", "a1")
    loser(subscribe, name)
    client.pipeline([["ACL", "SETUSER", "u", "resetchannels", "&a*"], ["PUBLISH", "b1", "m"],
                     ["SPUBLISH", "b1", "m"], ["PUBLISH", "a1", "m"]])
    assert loser.is_closed()
    assert keeper.read() == [b"message", b"a1", b"m"]


def test_scripts_are_held_to_their_callers_rights(server, client):
    set_user(client, "+@all", "-del", "~a*", "db=0")
    [user] = log_in(server)
    assert user("EVAL", "return redis.call('SET', 'a', 1)", 0) == "OK"
    for arguments in "'GET', 'b'", "'DEL', 'a'", "'PUBLISH', 'c', 1", "'SELECT', 1":
        assert user("EVAL", f"return redis.call({arguments})", 0).startswith("ERR ACL failure")
        assert user("EVAL", f"return redis.acl_check_cmd({arguments})", 0) is None
    assert user("EVAL", "return redis.acl_check_cmd('GET', 'a')", 0) == 1
    assert [entry[5] for entry in client("ACL", "LOG")] == [b"lua"] * 4


def test_sort_follows_patterns_only_for_one_who_may_read_every_key(server, client):
    client.pipeline([["RPUSH", "list", 1], ["SET", "secret1", "x"]])
    set_user(client, "+@all", "~list", "(+ping ~*)")
    [user] = log_in(server)
    assert user("SORT", "list") == [b"1"]
    assert "ACL" in user("SORT", "list", "GET", "secret*")
    assert user("SORT", "list", "STORE", "secret1") == NO_KEY
    set_user(client, "%R~*")
    assert user("SORT", "list", "GET", "secret*") == [b"x"]


def test_passwords_reach_no_log(start_brisk):
    server = start_brisk(slowlog_log_slower_than=0, loglevel="debug")
    client, monitor = server.connect(), server.connect()
    monitor("MONITOR")
    client.pipeline([
        ["ACL", "SETUSER", "u", "on", *["+@all"] * 40, ">hunter2"], ["AUTH", "u", "hunter2"],
        ["ACL", "SETUSER", "u", ">hunter2", "bad"], ["AUTH", "u", "hunter2!"],
        ["HELLO", 2, "AUTH", "u", "hunter2"], ["ACL", "DRYRUN", "u", "AUTH", "hunter2"],
        ["CONFIG", "SET", "requirepass", "hunter2"], ["ECHO", "end"]])
    seen = list(iter(lambda: (line := monitor.read()).endswith('"end"') or line, True))
    seen += [client("SLOWLOG", "GET", -1), client("ACL", "LOG"), client("ACL", "LIST")]
    assert "(redacted)" in str(seen) and "hunter2" not in str(seen) + server.log()


def test_the_log_is_bounded(server, client):
    set_user(client, "+@all")
    [user] = log_in(server)
    user.pipeline([["GET", n] for n in range(200)] + [["GET", "k" * 100_000]])
    entries = client("ACL", "LOG", 1000)
    assert len(entries) == 128 and len(entries[0][7]) == 4096 and entries[1][7] == b"199"
    client("CONFIG", "SET", "acllog-max-len", 3)
    assert len(client("ACL", "LOG")) == 3
    assert client("ACL", "LOG", "RESET") == "OK" and client("ACL", "LOG") == []


def test_deleted_users_give_their_memory_back(client):
    def churn():
        rules = ">pw", "~a*", "&b", "db=1", "+select|1", "(+get ~c)"
        client.pipeline([["ACL", "SETUSER", n, *rules, *extra]
                         for n in range(500) for extra in ([], ["bad"], ["reset", *rules])])
        assert client("ACL", "DELUSER", *range(500)) == 500
        return client.info("memory")["used_memory"]
    before = churn()
    assert min(churn() for _ in range(4)) - before < 50_000


def test_genpass_gives_fresh_digits(client):
    assert [len(client("ACL", "GENPASS", *bits)) for bits in ([], [5], [4096])] == [64, 2, 1024]
    assert client("ACL", "GENPASS") != client("ACL", "GENPASS")


def test_rules_that_could_not_be_read_back_are_refused(client):
    for rules in [""], ["a\nb"], ["u", "~a\nb"], ["u", "+select|a b"], ["u", "(~a) +get)"]:
        assert client("ACL", "SETUSER", *rules).startswith("ERR")
    assert client("ACL", "USERS") == [b"default"]


def test_the_acl_file_is_saved_and_loaded(start_brisk, tmp_path):
    path = tmp_path / "users.acl"
    path.write_bytes(b"\xef\xbb\xbf# People\r\n\r\nuser u\ton >pw +@all +cluster|info ~it's\r\n"
                     b"user gone on nopass +@all\r\n")
    server = start_brisk(aclfile=path)
    client, leaver, [user] = server.connect(), server.connect(), log_in(server)
    assert user("GET", "it's") is None and leaver("AUTH", "gone", "") == "OK"
    set_user(client, "(%RW~* ~b +get db=1,2)", "()", "&\"", "+select|1")
    listed = client("ACL", "LIST")
    assert client("ACL", "SAVE") == "OK"
    assert path.read_bytes().splitlines() == listed
    assert hashlib.sha256(b"pw").hexdigest() in path.read_text()
    assert client("ACL", "LOAD") == "OK" and client("ACL", "LIST") == listed

    path.write_text("user u on >pw +@all\nuser v on hunter2\n")
    refusal = client("ACL", "LOAD")
    assert "users.acl, line 2: Syntax error, at rule 2" in refusal and "hunter2" not in refusal
    assert client("ACL", "LIST") == listed
    path.write_text("user u on >pw +@all\n")
    assert client("ACL", "LOAD") == "OK"
    assert user("GET", "it's") == NO_KEY and leaver.is_closed()


def test_requirepass_guards_a_default_user_that_the_acl_file_omits(new_server, tmp_path):
    (tmp_path / "users.acl").write_text("user u on >pw\n")
    client = new_server(aclfile=tmp_path / "users.acl", requirepass="pw").start().connect()
    assert client("PING").startswith("NOAUTH")
    assert client.pipeline([["AUTH", "pw"], ["ACL", "LOAD"], ["RESET"]]) == ["OK", "OK", "RESET"]
    assert client("PING").startswith("NOAUTH")


@pytest.mark.parametrize("text, complaint", [
    (None, "No such file"),
    ("user a\nuser a\n", "line 2: Duplicate user 'a'"),
    ("user a +gte\n", "line 1: Unknown command or category name in ACL, at rule 1 ('+gte')"),
    ("user a (+get\n", "line 1: Unmatched parenthesis"),
    ("a on\n", "line 1: The line should start with 'user'")])
def test_a_bad_acl_file_stops_the_start(new_server, tmp_path, text, complaint):
    if text:
        (tmp_path / "users.acl").write_text(text)
    server = new_server(aclfile=tmp_path / "users.acl")
    assert complaint in server.refuses_to_start()
