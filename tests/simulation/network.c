#include "network.h"

#include "base/check.h"
#include "referee.h"

enum { SHORTEST_DELAY = 100, SHORTEST_RETRANSMISSION = 200 * US_PER_MS, DIGESTED_BYTES = 80 };

typedef enum PacketKind { PACKET_OPEN, PACKET_MESSAGE, PACKET_CLOSE } PacketKind;

typedef struct Packet {
    struct Packet *next;
    PacketKind kind;
    int64_t due;
    size_t length;
    char bytes[];
} Packet;

typedef enum SocketState { SOCKET_UNACCEPTED, SOCKET_OPEN, SOCKET_CLOSED } SocketState;

/* One end of a connection, with what is on its way there. */
typedef struct Socket {
    BusLink link;
    Member *member;
    ListNode listed;
    HeapNode arrival;
    Packet *first, *last;
    SocketState state;
    bool is_dialler;
} Socket;

typedef struct Connection {
    Socket ends[2]; /* the dialler's first */
} Connection;

static Socket *peer_of(Socket *socket) {
    return socket->is_dialler ? socket + 1 : socket - 1;
}

bool network_passes(const Member *from, const Member *to) {
    const World *world = from->world;
    for (size_t i = 0; i < MOST_CUTS; i++) {
        if (world->now >= world->cuts[i].until) continue;
        if (from->is_inside[i] && to->is_outside[i]) return false;
        if (world->cuts[i].is_mutual && to->is_inside[i] && from->is_outside[i]) return false;
    }
    return to->has_power;
}

static void expect(Socket *socket, int64_t time) {
    World *world = socket->member->world;
    heap_remove(&world->arrivals, &socket->arrival);
    if (socket->first) heap_insert(&world->arrivals, &socket->arrival, MAX(time, world->now));
}

static Packet *take_packet(Socket *socket) {
    Packet *packet = socket->first;
    socket->first = packet->next;
    expect(socket, socket->first ? socket->first->due : 0);
    return packet;
}

static void lose_packets(Socket *socket) {
    while (socket->first) mem_free(take_packet(socket));
}

static void transmit(Socket *from, PacketKind kind, Slice bytes) {
    World *world = from->member->world;
    int64_t delay = world_draw(world, SHORTEST_DELAY, world->weather.longest_delay);
    if (world_chance(world, world->weather.stalls))
        delay += world_draw(world, 0, 2 * world_timeout(world));
    Packet *packet = mem_alloc(sizeof *packet + bytes.length);
    *packet = (Packet){NULL, kind, world->now + delay, bytes.length};
    slice_copy(packet->bytes, bytes);
    Socket *to = peer_of(from);
    if (to->first) {
        to->last = to->last->next = packet;
    } else {
        to->last = to->first = packet;
        expect(to, packet->due);
    }
}

static void open_socket(Socket *socket) {
    socket->state = SOCKET_OPEN;
    list_append(&socket->member->sockets, &socket->listed);
}

static void close_socket(Socket *socket, bool tells_peer) {
    Socket *peer = peer_of(socket);
    if (socket->state == SOCKET_OPEN) list_remove(&socket->listed);
    socket->state = SOCKET_CLOSED;
    if (peer->state == SOCKET_OPEN && tells_peer) {
        transmit(socket, PACKET_CLOSE, S(""));
        return;
    }
    lose_packets(peer);
    if (peer->state == SOCKET_OPEN) return;
    lose_packets(socket);
    Socket *dialler = socket->is_dialler ? socket : peer;
    list_append(&socket->member->world->ended_connections, &dialler->listed);
}

void network_collect(World *world) {
    for (ListNode *node; (node = list_pop(&world->ended_connections));)
        mem_free(CONTAINER_OF(node, Connection, ends[0].listed));
}

BusLink *network_dial(Membership *machine, const char *ip, unsigned port) {
    Member *from = member_of(machine), *to = world_member_at(from->world, port);
    if (!to || strcmp(ip, HOST_IP) != 0) return NULL;
    Connection *connection = NEW(Connection);
    *connection = (Connection){{{.member = from, .is_dialler = true}, {.member = to}}};
    open_socket(connection->ends);
    transmit(connection->ends, PACKET_OPEN, S(""));
    return &connection->ends->link;
}

static Socket *open_socket_of(BusLink *link) {
    Socket *socket = CONTAINER_OF(link, Socket, link);
    CHECK(socket->state == SOCKET_OPEN);
    return socket;
}

void network_send(Membership *machine, BusLink *link, Slice bytes, Blob *holder) {
    Member *member = member_of(machine);
    member->world->sent_messages++;
    member->world->sent_bytes += bytes.length;
    referee_watch_sending(member, bytes);
    transmit(open_socket_of(link), PACKET_MESSAGE, bytes);
}

void network_close(Membership *machine, BusLink *link) {
    close_socket(open_socket_of(link), true);
}

void network_close_all(Member *member) {
    while (!list_is_empty(&member->sockets))
        close_socket(CONTAINER_OF(member->sockets.next, Socket, listed), member->has_power);
}

/* Arriving. */

static void digest(World *world, Slice bytes) {
    world->digest += (uint64_t)world->now + bytes.length;
    for (size_t at = 0; at + sizeof(uint64_t) <= MIN(bytes.length, DIGESTED_BYTES);
         at += sizeof(uint64_t)) {
        world->digest = (world->digest ^ load64(bytes.data + at)) * 0x100000001b3;
    }
}

static void hand_over(Socket *socket, const Packet *packet) {
    Member *member = socket->member;
    World *world = member->world;
    Membership *machine = member_begin_turn(member);
    uint64_t last_vote = machine->view.last_vote_epoch;
    if (packet->kind == PACKET_OPEN) {
        open_socket(socket);
        membership_accept(machine, &socket->link);
    } else if (packet->kind == PACKET_CLOSE || world_chance(world, world->weather.breaks)) {
        membership_lose_link(machine, &socket->link);
        close_socket(socket, packet->kind != PACKET_CLOSE);
    } else {
        Slice bytes = {packet->bytes, packet->length};
        digest(world, bytes);
        referee_watch_arrival(peer_of(socket)->member, member, bytes);
        membership_receive(machine, &socket->link, bytes);
    }
    bool has_voted = machine->view.last_vote_epoch != last_vote;
    member_end_turn(member);
    if (has_voted && world_chance(world, world->weather.deaths_after_vote))
        member_kill(member, DEATH_OF_PROCESS, 0);
}

void network_arrive(HeapNode *arrival) {
    Socket *socket = CONTAINER_OF(arrival, Socket, arrival);
    Member *member = socket->member, *sender = peer_of(socket)->member;
    World *world = member->world;
    bool opens = socket->first->kind == PACKET_OPEN;
    if (!network_passes(sender, member) || (opens && !network_passes(member, sender))) {
        int64_t longest = MAX(world_timeout(world), SHORTEST_RETRANSMISSION);
        expect(socket, world->now + world_draw(world, SHORTEST_RETRANSMISSION, longest));
    } else if (world->now < member->frozen_until) {
        expect(socket, member->frozen_until);
    } else if (!member->is_up || socket->state == SOCKET_CLOSED) {
        lose_packets(socket);
        close_socket(socket, true);
    } else {
        Packet *packet = take_packet(socket);
        hand_over(socket, packet);
        mem_free(packet);
    }
}
