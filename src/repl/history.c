#include "repl/history.h"

#include "base/random.h"
#include "config/replication.h"

History history = {NO_HISTORY_ID, NO_HISTORY_ID, -1};

static void open_backlog(void) {
    journal_keep_backlog((uint64_t)replication_settings.backlog_size);
}

void history_rename(void) {
    history = (History){"", NO_HISTORY_ID, -1};
    random_secure_hex(history.id, REPLICATION_ID_LENGTH);
}

void history_abandon(void) {
    journal_drop_backlog();
    history_rename();
}

void history_keep(void) {
    if (history_is_kept()) return;
    history_abandon();
    open_backlog();
}

void history_adopt(const ReplicationPoint *point) {
    history_abandon();
    memcpy(history.id, point->id, sizeof history.id);
    journal_set_offset(FOR_REPLICAS, point->offset);
    open_backlog();
}

void history_branch(const char *id) {
    memcpy(history.former_id, history.id, sizeof history.id);
    history.branched_at = history_offset();
    if (id) {
        memcpy(history.id, id, sizeof history.id);
    } else {
        random_secure_hex(history.id, REPLICATION_ID_LENGTH);
    }
}

bool history_includes(Slice id, int64_t offset) {
    if (!history_is_kept() || offset < 0) return false;
    if (slice_is(id, history.id)) return offset <= history_offset();
    return slice_is(id, history.former_id) && offset <= history.branched_at;
}

ReplicationPoint history_locate(int db) {
    ReplicationPoint point = {.offset = (uint64_t)history_offset(), .db = db};
    if (history_is_kept()) memcpy(point.id, history.id, sizeof point.id);
    journal_forget_db(FOR_REPLICAS);
    return point;
}

const char *history_resize(void) {
    if (history_is_kept()) open_backlog();
    return NULL;
}
