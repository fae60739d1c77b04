#include "keyspace/loan.h"

#include <pthread.h>

#include "base/background.h"
#include "base/counters.h"
#include "base/memory.h"
#include "types/string.h"

/* The mutex guards the lists, and the state of each loan. A partition's count lets its writers do
 * without it while nothing of theirs is on loan. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static struct {
    ListNode loans;
    _Atomic size_t count;
} lenders[MOST_PARTITIONS];
static _Atomic size_t out_count, awaited_count;

Loan *loan_make(ObjectRef key, size_t bytes) {
    const Object *object = key.object;
    Loan *loan = NEW(Loan);
    loan->value = object_new(object_key(object), object->type, object->layout,
                             object->payload_length, object_deadline(object));
    memcpy(object_payload(loan->value), object_payload(object), object->payload_length);
    loan->bytes = bytes;
    loan->lender = (ObjectRef){NULL, key.table, key.hash};
    pthread_mutex_lock(&mutex);
    list_append(&lenders[partition_of(key.hash)].loans, &loan->node);
    lenders[partition_of(key.hash)].count++;
    out_count++;
    pthread_mutex_unlock(&mutex);
    return loan;
}

/* With the mutex held. */

static Loan *find(ObjectRef key) {
    LIST_FOR_EACH (node, &lenders[partition_of(key.hash)].loans) {
        Loan *loan = CONTAINER_OF(node, Loan, node);
        if (loan->lender.table == key.table && loan->lender.hash == key.hash &&
            slice_equal(object_key(loan->value), object_key(key.object))) {
            return loan;
        }
    }
    return NULL;
}

static void unlist(Loan *loan) {
    list_remove(&loan->node);
    lenders[partition_of(loan->lender.hash)].count--;
    out_count--;
}

static void await(Loan *loan) {
    awaited_count += !loan->awaited;
    loan->awaited = true;
}

static void give(Loan *loan, Object *object) {
    object->type = TYPE_STRING;
    object->layout = STRING_INLINE;
    loan->given = true;
    gauge_add(GAUGE_SNAPSHOT_BYTES, (int64_t)loan->bytes);
    unlist(loan);
}

/* Returns true if it was withdrawn. Otherwise it has waited a while, and the loan may be gone. */
static bool recall(Loan *loan) {
    if (loan->state == LOAN_MADE) {
        loan->state = LOAN_WITHDRAWN;
        unlist(loan);
        return true;
    }
    await(loan);
    loan->recalled = true;
    pthread_cond_wait(&ended, &mutex);
    return false;
}

/* One key. */

/* If it finds one, the caller has the mutex. */
static Loan *lock_loan(ObjectRef key) {
    if (LIKELY(!lenders[partition_of(key.hash)].count)) return NULL;
    pthread_mutex_lock(&mutex);
    Loan *loan = find(key);
    if (!loan) pthread_mutex_unlock(&mutex);
    return loan;
}

bool loan_exists(ObjectRef key) {
    if (!lock_loan(key)) return false;
    pthread_mutex_unlock(&mutex);
    return true;
}

bool loan_await(ObjectRef key) {
    Loan *loan = lock_loan(key);
    if (!loan) return false;
    await(loan);
    pthread_mutex_unlock(&mutex);
    return true;
}

void loan_give(ObjectRef key) {
    Loan *loan = lock_loan(key);
    if (!loan) return;
    give(loan, key.object);
    pthread_mutex_unlock(&mutex);
}

bool loan_recall(ObjectRef key) {
    Loan *loan = lock_loan(key);
    if (!loan) return false;
    while (loan && !recall(loan)) loan = find(key);
    pthread_mutex_unlock(&mutex);
    return loan != NULL;
}

/* Many keys. */

void loans_give_all_of(const Table *table, unsigned partition) {
    ListNode *loans = &lenders[partition].loans;
    if (!lenders[partition].count) return;
    pthread_mutex_lock(&mutex);
    for (ListNode *node = list_first(loans), *next; node; node = next) {
        next = list_after(loans, node);
        Loan *loan = CONTAINER_OF(node, Loan, node);
        if (loan->lender.table != table) continue;
        give(loan, table_find(table, loan->lender.hash, object_key(loan->value), object_table_key));
    }
    pthread_mutex_unlock(&mutex);
}

void loans_recall_all(void) {
    pthread_mutex_lock(&mutex);
    for (unsigned partition = 0; partition < partition_count; partition++) {
        for (ListNode *node; (node = list_first(&lenders[partition].loans));) {
            recall(CONTAINER_OF(node, Loan, node));
        }
    }
    pthread_mutex_unlock(&mutex);
}

bool loans_are_out(void) {
    return out_count;
}

/* The borrower. */

bool loans_are_awaited(void) {
    return awaited_count;
}

bool loan_begin(Loan *loan) {
    pthread_mutex_lock(&mutex);
    bool stands = loan->state == LOAN_MADE;
    if (stands) loan->state = LOAN_BEING_READ;
    pthread_mutex_unlock(&mutex);
    return stands;
}

static void free_given(void *given) {
    Loan *loan = given;
    object_free(loan->value);
    gauge_add(GAUGE_SNAPSHOT_BYTES, -(int64_t)loan->bytes);
    mem_free(loan);
}

bool loan_end(Loan *loan) {
    pthread_mutex_lock(&mutex);
    if (list_is_linked(&loan->node)) unlist(loan);
    bool awaited = loan->awaited;
    awaited_count -= awaited;
    pthread_cond_broadcast(&ended);
    pthread_mutex_unlock(&mutex);
    if (loan->given) {
        background_run(free_given, loan);
    } else {
        mem_free(loan->value);
        mem_free(loan);
    }
    return awaited;
}
