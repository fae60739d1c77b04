"""Builds RDB files and payloads by hand: old encodings that no peer still writes, and damage."""
import struct

POLYNOMIAL = 0x95AC9329AC4BC9B5


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (POLYNOMIAL if crc & 1 else 0)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def with_checksum(data):
    crc = 0
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    return data + struct.pack("<Q", crc)


def length(number):
    if number < 1 << 6:
        return bytes([number])
    if number < 1 << 14:
        return struct.pack(">H", 0x4000 | number)
    if number < 1 << 32:
        return struct.pack(">BI", 0x80, number)
    return struct.pack(">BQ", 0x81, number)


def lengths(*numbers):
    return b"".join(map(length, numbers))


def string(data):
    return length(len(data)) + data


def strings(*items):
    return b"".join(map(string, items))


def time(milliseconds):
    return struct.pack("<q", milliseconds)


def raw_id(milliseconds, sequence):
    return struct.pack(">QQ", milliseconds, sequence)


def listpack(*items):
    """Of integers and short strings."""
    entries = [struct.pack("<Bq", 0xF4, item) if isinstance(item, int)
               else bytes([0x80 | len(item)]) + item for item in items]
    body = b"".join(entry + bytes([len(entry)]) for entry in entries)
    return string(struct.pack("<IH", len(body) + 7, len(items)) + body + b"\xff")


def ziplist_content(item):
    if isinstance(item, bytes):
        return length(len(item)) + item
    if 0 <= item <= 12:
        return bytes([0xF1 + item])
    mark, width = next((mark, width) for mark, width in
                       [(0xFE, 1), (0xC0, 2), (0xF0, 3), (0xD0, 4), (0xE0, 8)]
                       if -1 << 8 * width - 1 <= item < 1 << 8 * width - 1)
    return bytes([mark]) + item.to_bytes(width, "little", signed=True)


def zip_length(number):
    return bytes([number]) if number < 254 else struct.pack("<BI", 254, number)


def ziplist(*items):
    body = entry = b""
    for item in items:
        entry = zip_length(len(entry)) + ziplist_content(item)
        body += entry
    header = struct.pack("<IIH", len(body) + 11, len(body) - len(entry) + 10, len(items))
    return string(header + body + b"\xff")


def zipmap(fields):
    """Each value has two spare bytes."""
    body = b"".join(zip_length(len(name)) + name + zip_length(len(value)) + b"\2" + value + b".."
                    for name, value in fields.items())
    return string(bytes([len(fields)]) + body + b"\xff")


def payload(kind, value, version=11):
    return with_checksum(bytes([kind]) + value + struct.pack("<H", version))


def key(name, kind, value):
    return bytes([kind]) + string(name) + value


def file(*records, header=b"REDIS0011"):
    return with_checksum(header + b"".join(records) + b"\xff")
