#include "conversation.h"

#include <ctype.h>

#include "acl/access.h"
#include "base/words.h"
#include "client/pause.h"
#include "config/data.h"
#include "config/setting.h"
#include "persist/payload.h"
#include "server/feeder.h"
#include "session/session.h"

enum { CLIENTS = 5, LAYOUT_LIMIT = 6, MOST_OUTPUT = 1024 * 1024, BACKLOG_BYTES = 64 * 1024 };

static Client clients[CLIENTS];
static Feeder feeder;

static bool is_among(const char *name, const char *const *names) {
    while (*names && strcmp(name, *names) != 0) names++;
    return *names;
}

/* Nothing that reaches the network, the disk or the process, or that may not end. A script could
 * do all of that. */
static bool is_confined(const Command *command) {
    static const char *const also_admitted[] = {"acl",     "client",  "commandlog", "config|get",
                                                "latency", "monitor", "slowlog",    NULL};
    static const char *const also_barred[] = {"acl|load", "acl|save", "info", "migrate",
                                              "wait",     "waitaof",  NULL};
    if (!command) return true;
    if (is_among(command->name, also_barred) || (command->categories & ACL_SCRIPTING)) return false;
    return !(command->flags & CMD_ADMIN) || is_among(command->name, also_admitted) ||
           (command->parent && is_among(command->parent->name, also_admitted));
}

static void open_client(Client *client) {
    *client = (Client){.peer_name = mem_copy_text(S("127.0.0.1:1")),
                       .local_name = mem_copy_text(S("127.0.0.1:2"))};
    session_open(client, (uint64_t)(client - clients) + 1);
    client_renew_limit(client);
}

static void close_client(Client *client) {
    session_close(client);
    reply_clear(&client->reply);
}

/* Every aggregate has all the elements that it announces, and every string its length. */
static void check_framing(Slice replies) {
    int64_t owed = 0;
    while (replies.length) {
        const char *end = memchr(replies.data, '\r', replies.length);
        CHECK(end && end + 1 < replies.data + replies.length && end[1] == '\n');
        Slice line = slice_head(replies, (size_t)(end - replies.data));
        CHECK(line.length && !slice_contains(line, '\n'));
        replies = slice_from(replies, line.length + 2);
        char marker = line.data[0];
        if (owed) owed--;
        if (slice_contains(S("+-:_,#("), marker)) continue;
        int64_t count;
        CHECK(parse_int64(slice_from(line, 1), &count) && count >= -1);
        if (count < 0) continue;
        if (marker == '$' || marker == '=') {
            CHECK((size_t)count <= replies.length);
            CHECK(slice_has_prefix(slice_from(replies, (size_t)count), S("\r\n")));
            replies = slice_from(replies, (size_t)count + 2);
        } else {
            CHECK(slice_contains(S("*~>%"), marker));
            owed += marker == '%' ? 2 * count : count;
        }
    }
    CHECK(!owed);
}

static void take_turn(void) {
    mailbox_read(&this_executor->tasks);
    mailbox_read(&this_executor->chores);
    feeder_run(&feeder);
    for (ListNode *node; (node = list_pop(&this_executor->touched));) {
        Client *client = CONTAINER_OF(node, Client, touched);
        Buffer spill = {0};
        if (!client->reply.overflowed) check_framing(reply_flatten(&client->reply, &spill));
        buffer_free(&spill);
        if (client_is(client, CLIENT_CLOSING) || client->reply.overflowed) {
            close_client(client);
            open_client(client);
        } else {
            reply_advance(&client->reply, reply_unsent(&client->reply));
        }
    }
}

static void send_words(Client *client, const SliceList *words) {
    Reply request = {.protocol = 2};
    Buffer spill = {0};
    reply_array(&request, words->count);
    for (size_t i = 0; i < words->count; i++) reply_bulk(&request, words->items[i]);
    Slice bytes = reply_flatten(&request, &spill);
    input_add(&client->input, (char *)bytes.data, bytes.length, 0);
    input_keep(&client->input);
    client_schedule(client);
    buffer_free(&spill);
    reply_clear(&request);
}

static void play_line(Slice line) {
    unsigned char letter = (unsigned char)line.data[0];
    Client *client = &clients[toupper(letter) % CLIENTS];
    char *storage = mem_alloc(line.length);
    SliceList words = {0};
    bool balanced = words_split(slice_from(line, 1), storage, &words);
    if (balanced && !words.count) {
        client_drop(client);
    } else if (balanced && is_confined(command_resolve(words.items, words.count))) {
        send_words(client, &words);
    }
    slice_list_free(&words);
    mem_free(storage);
    if (!islower(letter)) take_turn();
}

/* Whatever commands can build must be fit to save and load again. */
static void check_reloads(const Object *object) {
    Buffer payload = payload_of(object), error = {0};
    Object *copy = payload_restore(buffer_slice(&payload), false, S("copy"), NO_DEADLINE, &error);
    if (!copy) panic("a value does not load again: %s", buffer_text(&error));
    object_free(copy);
    buffer_free(&payload);
}

void conversation_init(void) {
    data_settings.hash_packed_entries = data_settings.set_packed_entries = LAYOUT_LIMIT;
    data_settings.zset_packed_entries = data_settings.set_integer_entries = LAYOUT_LIMIT;
    data_settings.list_block_size = data_settings.stream_block_entries = LAYOUT_LIMIT;
    data_settings.events = 2 * EVENT_MISS - 1;
    network_settings.output_limits[CLASS_NORMAL].hard = MOST_OUTPUT;
    CHECK(!setting_parse(setting_find(S("save")), S(""))); /* or FLUSHALL would write a dump */
    journal_keep_backlog(BACKLOG_BYTES);
}

void conversation_play(Slice input) {
    for (size_t i = 0; i < CLIENTS; i++) open_client(&clients[i]);
    while (input.length) {
        const char *end = memchr(input.data, '\n', input.length);
        size_t length = end ? (size_t)(end - input.data) : input.length;
        if (length) play_line(slice_head(input, length));
        input = slice_from(input, MIN(length + 1, input.length));
    }
    pause_end(PAUSE_CLIENT);
    take_turn();
    timers_fire(INT64_MAX - 1);
    take_turn();
    for (size_t i = 0; i < CLIENTS; i++) close_client(&clients[i]);
    access_replace_users(&(Map){0});
    for (int db = 0; db < database_count(); db++) {
        for (size_t i = 0; databases[db]->used && i < partition_count; i++) {
            TableWalk walk = {.table = &databases[db]->shards[i].table};
            for (Object *object; (object = table_next(&walk));) check_reloads(object);
        }
    }
}
