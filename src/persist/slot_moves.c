#include "persist/slot_moves.h"

#include "base/memory.h"
#include "keyspace/slot.h"

ListNode slot_imports;
void (*slot_imports_loaded)(const ListNode *moves);

void slot_move_add_range(SlotMove *move, SlotRange range) {
    move->ranges = mem_resize(move->ranges, (move->range_count + 1) * sizeof range);
    move->ranges[move->range_count++] = range;
}

void slot_imports_write(RdbWriter *writer) {
    LIST_FOR_EACH (node, &slot_imports) {
        const SlotMove *move = CONTAINER_OF(node, SlotMove, node);
        rdb_write_byte(writer, RDB_VALKEY_SLOT_IMPORT);
        rdb_write_string(writer, slot_move_name(move));
        rdb_write_length(writer, move->range_count);
        for (size_t i = 0; i < move->range_count; i++) {
            rdb_write_length(writer, move->ranges[i].first);
            rdb_write_length(writer, move->ranges[i].last);
        }
    }
}

void slot_import_read(RdbReader *reader, ListNode *moves) {
    SlotMove *move = NEW(SlotMove);
    list_append(moves, &move->node);
    Slice name = rdb_read_string(reader);
    bool is_sound = name.length == MOVE_NAME_LENGTH;
    if (is_sound) slice_copy(move->name, name);
    uint64_t count = rdb_read_length(reader);
    is_sound &= count <= SLOT_COUNT;
    for (; is_sound && count; count--) {
        uint64_t first = rdb_read_length(reader), last = rdb_read_length(reader);
        is_sound = first <= last && last < SLOT_COUNT;
        slot_move_add_range(move, (SlotRange){(unsigned)first, (unsigned)last});
    }
    if (!is_sound) rdb_fail(reader, "the record of a slot import is damaged");
}

void slot_moves_free(ListNode *moves) {
    for (ListNode *node; (node = list_pop(moves));) {
        SlotMove *move = CONTAINER_OF(node, SlotMove, node);
        mem_free(move->ranges);
        mem_free(move);
    }
}
