#include "persist/compact.h"

enum { TERMINATOR = 0xff, UNCOUNTED = UINT16_MAX };

/* A listpack is its size in 32 bits, a count in 16, and items. Each is one of these first bytes,
 * its content, and a trailer that gives the size of both for walking backwards. */
enum {
    LISTPACK_HEADER = 6,
    LISTPACK_TEXT_6_BITS = 0x80, /* below this, the byte is an integer */
    LISTPACK_INT_13_BITS = 0xc0,
    LISTPACK_TEXT_12_BITS = 0xe0,
    LISTPACK_TEXT_32_BITS = 0xf0,
    LISTPACK_FIRST_WIDE_INT = 0xf1,
    TRAILER_DIGIT_BITS = 7,
    TRAILER_CONTINUES = 1 << TRAILER_DIGIT_BITS,
};

static const uint8_t wide_int_widths[] = {2, 3, 4, 8};

/* A ziplist is its size and its last item's place in 32 bits each, a count in 16, and items. Each
 * is the size of the one before, one of these bytes, and its content. */
enum {
    ZIPLIST_TEXT_14_BITS = 0x40,
    ZIPLIST_TEXT_32_BITS = 0x80,
    ZIPLIST_INT16 = 0xc0,
    ZIPLIST_INT32 = 0xd0,
    ZIPLIST_INT64 = 0xe0,
    ZIPLIST_INT24 = 0xf0,
    ZIPLIST_ZERO = 0xf1, /* and so on, up to twelve */
    ZIPLIST_INT8 = 0xfe,
    ZIP_LONG_LENGTH = 254, /* in ziplists and zipmaps: a length of 32 bits follows */
};

/* An intset is the width of its integers and their count, in 32 bits each, and the integers. */
enum { INTSET_HEADER = 8 };

static COLD bool fail(Compact *compact) {
    static const char *const names[] = {"a listpack", "a ziplist", "an intset", "a zipmap"};
    compact->at = compact->end;
    return rdb_fail(compact->reader, "%s is damaged", names[compact->format]);
}

static inline Slice take(Compact *compact, size_t length) {
    if (UNLIKELY((size_t)(compact->end - compact->at) < length)) {
        fail(compact);
        return S("");
    }
    compact->at += length;
    return (Slice){(const char *)compact->at - length, length};
}

static inline uint64_t take_unsigned(Compact *compact, size_t width) {
    Slice bytes = take(compact, width);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.length; i++) number |= (uint64_t)(uint8_t)bytes.data[i] << 8 * i;
    return number;
}

static int64_t extend_sign(uint64_t number, size_t bits) {
    size_t spare = -bits % 64;
    return (int64_t)(number << spare) >> spare;
}

static int64_t take_signed(Compact *compact, size_t width) {
    return extend_sign(take_unsigned(compact, width), 8 * width);
}

static bool read_header(Compact *compact, size_t size) {
    if (compact->format == COMPACT_INTSET) {
        size_t width = compact->width = take_unsigned(compact, sizeof(uint32_t));
        compact->declared = take_unsigned(compact, sizeof(uint32_t));
        return (width == 2 || width == 4 || width == 8) &&
               size == INTSET_HEADER + width * compact->declared;
    }
    if (!size || *--compact->end != TERMINATOR) return false;
    if (compact->format == COMPACT_ZIPMAP) {
        size_t pairs = take_unsigned(compact, 1);
        if (pairs < ZIP_LONG_LENGTH) compact->declared = 2 * pairs;
        return true;
    }
    if (take_unsigned(compact, sizeof(uint32_t)) != size) return false;
    if (compact->format == COMPACT_ZIPLIST && take_unsigned(compact, sizeof(uint32_t)) >= size) {
        return false;
    }
    size_t count = take_unsigned(compact, sizeof(uint16_t));
    if (count != UNCOUNTED) compact->declared = count;
    return true;
}

Compact compact_read(RdbReader *reader, CompactFormat format) {
    Slice bytes = rdb_read_element(reader);
    const uint8_t *start = (const uint8_t *)bytes.data;
    Compact compact = {reader, format, start, start + bytes.length, .declared = SIZE_MAX};
    if (!read_header(&compact, bytes.length)) fail(&compact);
    return compact;
}

/* Base 128, with the highest digit first and a flag on each of the others. */
static inline size_t trailer_length(size_t size) {
    size_t length = 1;
    while (size >>= TRAILER_DIGIT_BITS) length++;
    return length;
}

static inline uint8_t trailer_byte(size_t size, size_t index, size_t length) {
    size_t digit = (size >> TRAILER_DIGIT_BITS * (length - 1 - index)) % TRAILER_CONTINUES;
    return (uint8_t)(index ? digit | TRAILER_CONTINUES : digit);
}

/* Some writers put a zero first where the size just fills its digits. */
static void skip_trailer(Compact *compact, size_t size) {
    size_t length = trailer_length(size) + (compact->at < compact->end && *compact->at == 0);
    Slice trailer = take(compact, length);
    for (size_t i = 0; i < trailer.length; i++) {
        if ((uint8_t)trailer.data[i] != trailer_byte(size, i, length)) fail(compact);
    }
}

static void next_in_listpack(Compact *compact, CompactItem *item) {
    const uint8_t *start = compact->at;
    size_t first = *compact->at++;
    if (first < LISTPACK_TEXT_6_BITS) {
        item->integer = (int64_t)first;
    } else if (first < LISTPACK_INT_13_BITS) {
        item->text = take(compact, first - LISTPACK_TEXT_6_BITS);
    } else if (first < LISTPACK_TEXT_12_BITS) {
        item->integer = extend_sign(first << 8 | take_unsigned(compact, 1), 13);
    } else if (first < LISTPACK_TEXT_32_BITS) {
        size_t length = (first - LISTPACK_TEXT_12_BITS) << 8 | take_unsigned(compact, 1);
        item->text = take(compact, length);
    } else if (first == LISTPACK_TEXT_32_BITS) {
        item->text = take(compact, take_unsigned(compact, sizeof(uint32_t)));
    } else if (first - LISTPACK_FIRST_WIDE_INT < COUNT_OF(wide_int_widths)) {
        item->integer = take_signed(compact, wide_int_widths[first - LISTPACK_FIRST_WIDE_INT]);
    } else {
        fail(compact);
    }
    size_t size = (size_t)(compact->at - start);
    if (LIKELY(size < TRAILER_CONTINUES && compact->at < compact->end && *compact->at == size)) {
        compact->at++;
    } else {
        skip_trailer(compact, size);
    }
}

static size_t take_zip_length(Compact *compact) {
    size_t length = take_unsigned(compact, 1);
    if (length == TERMINATOR) fail(compact);
    return length == ZIP_LONG_LENGTH ? take_unsigned(compact, sizeof(uint32_t)) : length;
}

static int64_t take_ziplist_integer(Compact *compact, size_t first) {
    switch (first) {
    case ZIPLIST_INT8: return take_signed(compact, 1);
    case ZIPLIST_INT16: return take_signed(compact, 2);
    case ZIPLIST_INT24: return take_signed(compact, 3);
    case ZIPLIST_INT32: return take_signed(compact, 4);
    case ZIPLIST_INT64: return take_signed(compact, 8);
    default:
        if (first < ZIPLIST_ZERO || first == TERMINATOR) fail(compact);
        return (int64_t)first - ZIPLIST_ZERO;
    }
}

static void next_in_ziplist(Compact *compact, CompactItem *item) {
    const uint8_t *start = compact->at;
    if (take_zip_length(compact) != compact->width) fail(compact);
    size_t first = take_unsigned(compact, 1);
    if (first < ZIPLIST_TEXT_14_BITS) {
        item->text = take(compact, first);
    } else if (first < ZIPLIST_TEXT_32_BITS) {
        item->text = take(compact, (first - ZIPLIST_TEXT_14_BITS) << 8 | take_unsigned(compact, 1));
    } else if (first < ZIPLIST_INT16) {
        uint32_t big_endian = (uint32_t)take_unsigned(compact, sizeof big_endian);
        item->text = take(compact, __builtin_bswap32(big_endian));
    } else {
        item->integer = take_ziplist_integer(compact, first);
    }
    compact->width = (size_t)(compact->at - start);
}

/* A value has a count of spare bytes before it, and those after it. */
static void next_in_zipmap(Compact *compact, CompactItem *item) {
    size_t length = take_zip_length(compact);
    size_t spare = compact->seen % 2 ? take_unsigned(compact, 1) : 0;
    item->text = take(compact, length);
    take(compact, spare);
}

bool compact_next(Compact *compact, CompactItem *item) {
    item->text = (Slice){0};
    item->integer = 0;
    if (compact->at == compact->end) {
        if (compact->declared != SIZE_MAX && compact->declared != compact->seen) fail(compact);
        return false;
    }
    switch (compact->format) {
    case COMPACT_LISTPACK: next_in_listpack(compact, item); break;
    case COMPACT_ZIPLIST: next_in_ziplist(compact, item); break;
    case COMPACT_INTSET: item->integer = take_signed(compact, compact->width); break;
    case COMPACT_ZIPMAP: next_in_zipmap(compact, item); break;
    }
    compact->seen++;
    return !compact->reader->failed;
}

Slice compact_expect_text(Compact *compact, CompactItem *item) {
    if (!compact_next(compact, item)) fail(compact);
    return compact_text(item);
}

int64_t compact_expect_integer(Compact *compact) {
    CompactItem item;
    if (!compact_next(compact, &item) ||
        (item.text.data && !parse_int64(item.text, &item.integer))) {
        fail(compact);
    }
    return item.integer;
}

/* After its first byte, an item has the low bytes of `head`, and then the text. */
static void add_item(Listpack *listpack, unsigned first, uint64_t head, size_t head_length,
                     Slice text) {
    Buffer *bytes = &listpack->bytes;
    if (!listpack->count++) {
        bytes->length = 0;
        buffer_reserve(bytes, LISTPACK_HEADER);
        bytes->length = LISTPACK_HEADER;
    }
    size_t size = 1 + head_length + text.length;
    size_t length = trailer_length(size);
    char *at = buffer_reserve(bytes, size + length + sizeof head);
    *at++ = (char)first;
    memcpy(at, &head, sizeof head);
    at = slice_copy(at + head_length, text);
    for (size_t i = 0; i < length; i++) at[i] = (char)trailer_byte(size, i, length);
    bytes->length += size + length;
}

void listpack_add_integer(Listpack *listpack, int64_t integer) {
    uint64_t bits = (uint64_t)integer;
    if (bits < LISTPACK_TEXT_6_BITS) {
        add_item(listpack, (unsigned)bits, 0, 0, S(""));
    } else if (extend_sign(bits, 13) == integer) {
        add_item(listpack, LISTPACK_INT_13_BITS | (bits >> 8 & 0x1f), bits, 1, S(""));
    } else {
        unsigned form = 0;
        while (extend_sign(bits, 8 * wide_int_widths[form]) != integer) form++;
        add_item(listpack, LISTPACK_FIRST_WIDE_INT + form, bits, wide_int_widths[form], S(""));
    }
}

void listpack_add_text(Listpack *listpack, Slice text) {
    int64_t integer;
    if (parse_int64(text, &integer)) {
        listpack_add_integer(listpack, integer);
    } else if (text.length < 1 << 6) {
        add_item(listpack, LISTPACK_TEXT_6_BITS | (unsigned)text.length, 0, 0, text);
    } else if (text.length < 1 << 12) {
        add_item(listpack, LISTPACK_TEXT_12_BITS | (unsigned)text.length >> 8, text.length, 1,
                 text);
    } else {
        add_item(listpack, LISTPACK_TEXT_32_BITS, text.length, sizeof(uint32_t), text);
    }
}

Slice listpack_finish(Listpack *listpack) {
    buffer_append_byte(&listpack->bytes, (char)TERMINATOR);
    uint64_t header = (uint32_t)listpack->bytes.length | MIN(listpack->count, UNCOUNTED) << 32;
    memcpy(listpack->bytes.data, &header, LISTPACK_HEADER);
    listpack->count = 0;
    return buffer_slice(&listpack->bytes);
}
