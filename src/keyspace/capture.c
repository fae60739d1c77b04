#include "keyspace/capture.h"

#include "base/background.h"
#include "base/hashing.h"
#include "base/memory.h"

enum {
    /* From here on, copying a value would hold up a worker's other clients noticeably. */
    LARGE_BYTES = 128 * 1024,
    SIZE_SAMPLES = 5,
    BUCKETS_PER_STEP = 16,
    FULL_FOR_ALL_TIMES = 2,
};

/* What one shard still owes. Its partition's lock guards it. */
typedef struct Debt {
    Table *table; /* NULL once it is paid */
    uint32_t cursor;
    bool adopted; /* the table has been flushed, and is the capture's own */
    bool flagged; /* it has a flag to clear */
} Debt;

/* A database of the instant, with a debt for each shard that it had. */
typedef struct Debtor {
    ListNode node;
    int db;
    uint16_t *debt_numbers; /* for each partition, from one; they follow the debts */
    Debt debts[];
} Debtor;

bool capture_is_running;

static struct {
    const CaptureReceiver *receiver;
    ListNode debtors;
    Debtor **by_number; /* as the databases are numbered now */

    /* Where the scan is. */
    ListNode *at;
    unsigned partition;
} capture;

static Debt *debt_in(Debtor *debtor, unsigned partition) {
    unsigned number = debtor ? debtor->debt_numbers[partition] : 0;
    return number && debtor->debts[number - 1].table ? &debtor->debts[number - 1] : NULL;
}

/* What the shard's present table owes. One that follows a flushed table has only new keys. */
static Debt *debt_of_shard(int db, unsigned partition) {
    Debt *debt = debt_in(capture.by_number[db], partition);
    return debt && !debt->adopted ? debt : NULL;
}

static Debt *debt_of(int db, uint64_t hash) {
    return debt_of_shard(db, partition_of(hash));
}

static Debtor *new_debtor(int db) {
    uint16_t count = 0;
    FOR_EACH_SHARD (partition, databases[db]) count++;
    Debtor *debtor = mem_alloc_exempt(sizeof *debtor + count * sizeof(Debt) +
                                      partition_count * sizeof(uint16_t));
    debtor->debt_numbers = (uint16_t *)(debtor->debts + count);
    debtor->db = db;
    count = 0;
    FOR_EACH_SHARD (partition, databases[db]) {
        if (capture.receiver->wants && !capture.receiver->wants(partition)) continue;
        debtor->debts[count].table = &databases[db]->shards[partition].table;
        debtor->debt_numbers[partition] = ++count;
    }
    return debtor;
}

void capture_begin(const CaptureReceiver *receiver) {
    CHECK(!capture_is_running);
    capture.receiver = receiver;
    capture.by_number = mem_alloc_exempt((size_t)database_count() * sizeof(void *));
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        capture.by_number[db] = new_debtor(db);
        list_append(&capture.debtors, &capture.by_number[db]->node);
    }
    capture.at = list_first(&capture.debtors);
    capture.partition = 0;
    capture_is_running = true;
}

static void free_object(void *object) {
    object_free(object);
}

static void free_adopted(void *table) {
    table_free(table, free_object);
    mem_free(table);
}

static void close_debt(Debt *debt) {
    if (debt->adopted) {
        background_run(free_adopted, debt->table);
    } else if (debt->flagged) {
        table_clear_flags(debt->table);
    }
    debt->table = NULL;
}

void capture_end(void) {
    loans_recall_all();
    for (ListNode *node; (node = list_pop(&capture.debtors));) {
        Debtor *debtor = CONTAINER_OF(node, Debtor, node);
        for (unsigned partition = 0; partition < partition_count; partition++) {
            Debt *debt = debt_in(debtor, partition);
            if (debt) close_debt(debt);
        }
        mem_free_exempt(debtor);
    }
    mem_free_exempt(capture.by_number);
    capture_is_running = false;
}

/* Handing over. */

/* Zero unless it is large. */
static size_t large_bytes(const Object *object) {
    if (object->payload_length != sizeof(void *)) return 0; /* so it has no body */
    size_t bytes = object_bytes(object, SIZE_SAMPLES);
    return bytes >= LARGE_BYTES && bytes > mem_size(object) ? bytes : 0;
}

static void hand_over(int db, ObjectRef key) {
    size_t bytes = large_bytes(key.object);
    capture.receiver->take(db, key.object, bytes ? loan_make(key, bytes) : NULL);
}

/* Returns whether the key was owed, which it no longer is. */
static bool settle(int db, ObjectRef key) {
    Debt *debt = debt_of(db, key.hash);
    if (!debt) return false;
    debt->flagged = true;
    return table_flag(key.table, key.hash, key.object);
}

/* The scan. */

typedef struct Visit {
    int db;
    Debt *debt;
} Visit;

static void visit_owed(void *item, void *context) {
    const Visit *visit = context;
    Object *object = item;
    size_t bytes = large_bytes(object);
    if (LIKELY(!bytes)) {
        capture.receiver->take(visit->db, object, NULL);
        return;
    }
    ObjectRef key = {object, visit->debt->table, key_hash(object_key(object))};
    capture.receiver->take(visit->db, object, loan_make(key, bytes));
    if (visit->debt->adopted) loan_give(key);
}

/* Returns whether the shard is through. */
static bool scan_some(Debtor *debtor, unsigned partition) {
    Debt *debt = debt_in(debtor, partition);
    if (!debt) return true;
    Visit visit = {debtor->db, debt};
    debt->flagged = true;
    for (unsigned step = 0; step < BUCKETS_PER_STEP; step++) {
        debt->cursor = table_scan_and_flag(debt->table, debt->cursor, visit_owed, &visit);
        if (debt->cursor) continue;
        close_debt(debt);
        return true;
    }
    return false;
}

bool capture_step(const Scope *scope) {
    if (!capture.at) return false;
    Debtor *debtor = CONTAINER_OF(capture.at, Debtor, node);
    while (capture.partition < partition_count && !debtor->debt_numbers[capture.partition]) {
        capture.partition++;
    }
    unsigned partition = capture.partition;
    if (partition == partition_count) {
        capture.at = list_after(&capture.debtors, capture.at);
        capture.partition = 0;
    } else if (scope_lock_or_skip(scope, partition)) {
        capture.partition += scan_some(debtor, partition);
        scope_unlock(scope);
    }
    return true;
}

/* The change gate. */

void capture_before_change(int db, const ObjectRef *changing) {
    ObjectRef key = *changing;
    if (chaos_removes(CHAOS_OLD_VALUE) && !large_bytes(key.object)) return;
    if (settle(db, key) || loan_recall(key)) {
        capture.receiver->take(capture.by_number[db]->db, key.object, NULL);
    }
}

void capture_before_drop(int db, ObjectRef key) {
    if (settle(db, key)) hand_over(capture.by_number[db]->db, key);
    loan_give(key);
}

void capture_after_insert(int db, ObjectRef key) {
    settle(db, key);
}

bool capture_defers(int db, ObjectRef key, bool only_drops) {
    if (debt_of(db, key.hash) && !table_is_flagged(key.table, key.hash, key.object)) {
        if (capture.receiver->is_full(1)) return true;
        if (only_drops || !large_bytes(key.object)) return false;
        settle(db, key);
        hand_over(capture.by_number[db]->db, key);
    }
    return !only_drops && loan_await(key);
}

bool capture_defers_all(void) {
    return capture.receiver->is_full(FULL_FOR_ALL_TIMES);
}

/* Whole databases. */

bool capture_adopt(int db, unsigned partition) {
    Table *table = &databases[db]->shards[partition].table;
    loans_give_all_of(table, partition);
    Debt *debt = debt_of_shard(db, partition);
    if (!debt) return false;
    debt->table = memcpy(mem_alloc(sizeof *table), table, sizeof *table);
    debt->adopted = true;
    return true;
}

/* A shard that had been emptied was not offered, and what comes into it now is new. */
void capture_after_flush(int db) {
    for (unsigned partition = 0; partition < partition_count; partition++) {
        Debt *debt = debt_of_shard(db, partition);
        if (debt) close_debt(debt);
    }
    capture.by_number[db] = NULL;
}

void capture_after_swap(int first, int second) {
    Debtor *held = capture.by_number[first];
    capture.by_number[first] = capture.by_number[second];
    capture.by_number[second] = held;
}
