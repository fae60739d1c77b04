"""A small RESP client that hides nothing."""
import socket


class Error(str):
    """An error reply, without its '-'. It is returned, not raised."""

    def __repr__(self):
        return f"Error({str(self)!r})"


class Push(list):
    """A RESP3 push."""


def as_bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()


def encode(*arguments):
    parts = [as_bytes(argument) for argument in arguments]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts)


def plain(tree):
    """Bulk strings become bytes, simple ones str, maps dicts, and sets and arrays lists."""
    marker, content = tree
    if content is None or marker == "_":
        return None
    if marker == "%":
        items = [plain(item) for item in content]
        return dict(zip(items[::2], items[1::2]))
    if marker in "*~>":
        return (Push if marker == ">" else list)(plain(item) for item in content)
    convert = {"+": lambda text: text.decode("latin-1"), ":": int, ",": float, "(": int,
               "-": lambda text: Error(text.decode("latin-1")), "#": lambda text: text == b"t",
               "=": lambda text: text[4:], "$": bytes}
    return convert[marker](content)


class Client:
    def __init__(self, address, timeout=30):
        if isinstance(address, socket.socket):
            self.socket = address
        elif isinstance(address, str):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address)
        else:
            self.socket = socket.create_connection(address)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(timeout)
        self.file = self.socket.makefile("rb")

    def __call__(self, *arguments):
        self.send(*arguments)
        return self.read()

    def send(self, *arguments):
        self.socket.sendall(encode(*arguments))

    def read(self):
        return plain(self.read_tree())

    def pipeline(self, commands):
        return [plain(tree) for tree in self.pipeline_trees(commands)]

    def pipeline_trees(self, commands):
        commands = list(commands)
        self.socket.sendall(b"".join(encode(*command) for command in commands))
        return [self.read_tree() for _ in commands]

    def read_tree(self):
        """The next reply as (marker, content), from which its exact bytes could be rebuilt."""
        line = self.file.readline()
        if not line:
            raise EOFError("the server closed the connection")
        assert line.endswith(b"\r\n"), line
        marker, text = chr(line[0]), line[1:-2]
        if marker not in "$=*~>%":
            assert marker in "+-:,#_(", line
            return marker, text
        count = int(text)
        if count < 0:
            return marker, None
        if marker in "$=":
            content = self.file.read(count + 2)
            if len(content) < count + 2:
                raise EOFError("the server closed the connection")
            assert content.endswith(b"\r\n")
            return marker, content[:-2]
        return marker, [self.read_tree() for _ in range(count * (2 if marker == "%" else 1))]

    def is_closed(self):
        """Waits for the server to hang up; False if it sends something instead."""
        try:
            return self.file.read(1) == b""
        except ConnectionResetError:
            return True

    def info(self, *sections):
        """INFO's fields, with whole numbers as ints."""
        lines = self("INFO", *sections).decode().splitlines()
        fields = (line.split(":", 1) for line in lines if ":" in line)
        return {name: int(value) if value.lstrip("-").isdigit() and len(value) < 40 else value
                for name, value in fields}

    def close(self):
        self.file.close()
        self.socket.close()
