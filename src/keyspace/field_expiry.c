#include "keyspace/field_expiry.h"

static void record_removal(const Key *key, const Buffer *names) {
    SliceList record = {0};
    slice_list_append(&record, S("HDEL"));
    slice_list_append(&record, key->name);
    for (const char *at = names->data; at < names->data + names->length;) {
        slice_list_append(&record, pack_read(&at));
    }
    scope_record(key->scope, key->db, record.items, record.count);
    slice_list_free(&record);
}

void hash_reclaim_fields(Key *key) {
    if (!expiry_may_delete() || !hash_may_hide_fields(key)) return;
    Buffer names = {0};
    size_t removed =
        hash_remove_due(key_edit(key), key->scope->now, journal_is_read() ? &names : NULL);
    if (!removed) return;
    expiry_note_seen(key->scope->now - 1);
    if (names.length) record_removal(key, &names);
    buffer_free(&names);
    counter_add(COUNT_EXPIRED_FIELDS, removed);
    key_track_timers(key);
    key_changed_by_server(key, EVENT_EXPIRED, "hexpired");
    if (hash_length(key->object) > 0) return;
    Slice record[] = {data_settings.lazy_expire ? S("UNLINK") : S("DEL"), key->name};
    scope_record(key->scope, key->db, record, COUNT_OF(record));
    key_delete_emptied(key);
}

static bool is_overdue(const Key *key) {
    enum { GRACE_MS = 20 }; /* in which enough gather to be worth a record */
    return key->object && hash_may_hide_fields(key) && expiry_is_active() &&
           hash_next_timer(key->object) < key->scope->now - GRACE_MS;
}

void hash_keep_pace(Key *key, size_t fields) {
    for (size_t removed = 0; removed <= fields && is_overdue(key);) {
        size_t length = hash_length(key->object);
        hash_reclaim_fields(key);
        /* A small hash's next timer may be too early, and then nothing goes. */
        removed += key->object ? MAX(length - hash_length(key->object), 1) : length;
    }
}
