/* What names an atomic migration of slots, and the imports that are unfinished. A snapshot lists
 * those, since it holds their keys. */
#pragma once

#include "base/list.h"
#include "persist/reader.h"
#include "persist/writer.h"

enum { MOVE_NAME_LENGTH = 40 };

typedef struct SlotRange {
    unsigned first, last;
} SlotRange;

typedef struct SlotMove {
    ListNode node;
    char name[MOVE_NAME_LENGTH + 1];
    SlotRange *ranges;
    size_t range_count;
} SlotMove;

static inline Slice slot_move_name(const SlotMove *move) {
    return (Slice){move->name, MOVE_NAME_LENGTH};
}

void slot_move_add_range(SlotMove *move, SlotRange range);

/* The rest are for behind the exclusive gate. The cluster keeps this list. */
extern ListNode slot_imports;

/* NULL outside cluster mode. It is given those of a snapshot that has just replaced the data. */
extern void (*slot_imports_loaded)(const ListNode *moves);

void slot_imports_write(RdbWriter *writer);

/* On any thread. After the opcode: adds one to a list, which the second function frees. */
void slot_import_read(RdbReader *reader, ListNode *moves);
void slot_moves_free(ListNode *moves);
