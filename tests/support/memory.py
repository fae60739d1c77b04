"""For tests that compare a server's memory before and after."""


def warmed_up(server):
    """A client, once every worker has served one: each makes its read buffers on first use."""
    clients = [server.connect() for _ in range(2 * server.settings["io_threads"])]
    assert all(client("PING") == "PONG" for client in clients)
    for client in clients[1:]:
        client.close()
    return clients[0]
