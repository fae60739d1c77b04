#include "io/mailbox.h"

#include "base/memory.h"

typedef struct Letter {
    LetterReader reader;
    uint64_t addressee;
    size_t length;
    char content[];
} Letter;

static size_t letter_size(size_t length) {
    return sizeof(Letter) + mem_round_to_word(length);
}

void mailbox_post(Mailbox *mailbox, LetterReader reader, uint64_t addressee, Slice content) {
    size_t size = letter_size(content.length);
    lock_acquire(&mailbox->lock);
    Letter *letter = (Letter *)buffer_reserve(&mailbox->letters, size);
    *letter = (Letter){reader, addressee, content.length};
    slice_copy(letter->content, content);
    if (!mailbox->letters.length) atomic_store(&mailbox->has_letters, true);
    mailbox->letters.length += size;
    lock_release(&mailbox->lock);
}

void mailbox_read(Mailbox *mailbox) {
    if (!mailbox_has_letters(mailbox)) return;
    lock_acquire(&mailbox->lock);
    Buffer letters = mailbox->letters;
    mailbox->letters = mailbox->spare;
    mailbox->spare = (Buffer){0};
    atomic_store(&mailbox->has_letters, false);
    lock_release(&mailbox->lock);

    for (size_t offset = 0; offset < letters.length;) {
        const Letter *letter = (const Letter *)(letters.data + offset);
        letter->reader(letter->addressee, (Slice){letter->content, letter->length});
        offset += letter_size(letter->length);
    }
    buffer_reset(&letters);
    buffer_free(&mailbox->spare); /* there is one if a reader read the mailbox in its turn */
    mailbox->spare = letters;
}

void mailbox_trim(Mailbox *mailbox) {
    buffer_free(&mailbox->spare);
    lock_acquire(&mailbox->lock);
    if (!mailbox->letters.length) buffer_free(&mailbox->letters);
    lock_release(&mailbox->lock);
}
