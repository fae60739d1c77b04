/* Captures the keyspace as it was at one instant, while it goes on changing.
 *
 * Every key of that instant is owed to a receiver, and is handed over exactly once: by a scan, or
 * by the change gate just before its first change. A flag beside its slot in the table marks a key
 * that has been handed over or is newer than the instant, so remembering costs no memory, and
 * survives resizes and compaction. When the scan is through a shard, it clears the flags again. */
#pragma once

#include "keyspace/database.h"
#include "keyspace/loan.h"

/* Its members are called on any worker, holding the key's partition. */
typedef struct CaptureReceiver {
    /* `db` is the number that its database had at the instant. Without a loan, the value must be
     * copied at once. */
    void (*take)(int db, const Object *object, Loan *loan);
    /* Does it hold so many times what it wants to? Then it tells when that is over. */
    bool (*is_full)(unsigned times);
    /* Optional, and asked only at the instant: are this partition's keys to be captured? */
    bool (*wants)(unsigned partition);
} CaptureReceiver;

/* It changes behind the exclusive gate, which the next two need as well. */
extern bool capture_is_running;

void capture_begin(const CaptureReceiver *receiver);

/* Forgets what is still owed, and recalls the loans. */
void capture_end(void);

/* For one worker, holding no partition: hands over some keys. False once nothing is owed. */
bool capture_step(const Scope *scope);

/* The rest are for while one is running. These are the change gate's, and `key` has an object. */

void capture_before_change(int db, const ObjectRef *key);

/* Afterwards the object is good only for its name, its deadline and freeing. */
void capture_before_drop(int db, ObjectRef key);
void capture_after_insert(int db, ObjectRef key);

/* The gate lets any change through, but at a price: a worker that stands still for a large value,
 * or a receiver that grows past its bound. So whoever could come back later asks first. If the
 * answer is yes, the receiver tells when to ask again. */
bool capture_defers(int db, ObjectRef key, bool only_drops);

/* The same, for a write that may reach any key. */
bool capture_defers_all(void);

/* Behind the exclusive gate. */

/* A shard is being flushed. Returns true if the capture has taken its table, and will free it. */
bool capture_adopt(int db, unsigned partition);

/* After that, for the whole database. */
void capture_after_flush(int db);
void capture_after_swap(int first, int second);
