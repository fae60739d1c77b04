/* Letters to one worker, from any thread, read in the order they were posted. They are copied into
 * one buffer, so posting allocates nothing. A zeroed mailbox is empty. */
#pragma once

#include "base/buffer.h"
#include "base/lock.h"

/* Runs on the mailbox's owner. The content is aligned for any struct, and valid for the call. */
typedef void (*LetterReader)(uint64_t addressee, Slice content);

typedef struct Mailbox {
    Lock lock;
    _Atomic bool has_letters;
    Buffer letters;
    Buffer spare;
} Mailbox;

void mailbox_post(Mailbox *mailbox, LetterReader reader, uint64_t addressee, Slice content);

static inline bool mailbox_has_letters(Mailbox *mailbox) {
    return atomic_load(&mailbox->has_letters);
}

/* Reads the letters that are there now. A reader may post more, which wait for the next call. */
void mailbox_read(Mailbox *mailbox);

/* For its owner: frees the room that no letter is using. */
void mailbox_trim(Mailbox *mailbox);
