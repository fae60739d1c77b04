/* Large values that a snapshot's thread reads where they lie, holding no partition. While a value
 * is on loan, commands may read it but none may change it. One that would delete it gives it to the
 * borrower instead. */
#pragma once

#include "base/list.h"
#include "keyspace/partition.h"
#include "types/object.h"

typedef struct Loan {
    Object *value;         /* a header of its own, with the address of the lender's body */
    size_t bytes;          /* an estimate */
    _Atomic bool recalled; /* a worker stands still until it ends */

    /* This module's: */
    ListNode node;
    ObjectRef lender; /* without the object, which may move */
    enum { LOAN_MADE, LOAN_BEING_READ, LOAN_WITHDRAWN } state;
    bool given, awaited;
} Loan;

/* For the lender, which holds the partition. `key` has an object. */

Loan *loan_make(ObjectRef key, size_t bytes);
bool loan_exists(ObjectRef key);

/* The same, and has the borrower tell of its end. */
bool loan_await(ObjectRef key);

/* If the value is on loan, the borrower keeps it, and the object is left as a string to be freed.
 */
void loan_give(ObjectRef key);

/* Returns once the value may be changed: true if it was on loan and will now never be read. */
bool loan_recall(ObjectRef key);

/* Behind the exclusive gate. */

void loans_give_all_of(const Table *table, unsigned partition);
void loans_recall_all(void);

/* Is any value that is still in the keyspace on loan? */
bool loans_are_out(void);

/* For the borrower. */

/* Is anybody waiting for the end of a loan? */
bool loans_are_awaited(void);

/* False if it has been withdrawn, and must not be read. */
bool loan_begin(Loan *loan);

/* Frees the loan, in either case. Returns whether it was awaited. */
bool loan_end(Loan *loan);
