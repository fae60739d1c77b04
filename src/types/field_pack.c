#include "types/field_pack.h"

#include "base/check.h"
#include "base/hashing.h"

enum { SLOTS_PER_CHANGE = 4 };

/* What one field is to become. */
typedef struct Change {
    Slice name, value;
    int64_t former_deadline;
    uint32_t offset, former_size; /* the size is zero for a new field */
    ptrdiff_t shift;              /* how far the bytes after the field move */
} Change;

/* The changes of one put, indexed by name so that one pass over the pack locates them all. */
typedef struct Plan {
    Change changes[FIELD_PACK_BATCH];   /* in the order of the arguments */
    Change *replaced[FIELD_PACK_BATCH]; /* those to existing fields, in the pack's order */
    size_t count, replaced_count;
    uint8_t slots[FIELD_PACK_BATCH * SLOTS_PER_CHANGE]; /* a change's index plus one, or zero */
    size_t mask;
} Plan;

static size_t field_size(Slice name, Slice value, bool timed) {
    return pack_size(name.length) + pack_size(value.length) + (timed ? sizeof(int64_t) : 0);
}

/* Names in one hash tend to differ at the end, so that is tested first. */
static ALWAYS_INLINE bool same_name(Slice a, Slice b) {
    if (a.length != b.length) return false;
    if (a.length == 0) return true;
    if (a.data[a.length - 1] != b.data[a.length - 1]) return false;
    if (a.length >= 8) return slice_equal(a, b);
    if (a.length < 4) return a.data[0] == b.data[0] && a.data[a.length / 2] == b.data[a.length / 2];
    return load32(a.data) == load32(b.data) &&
           load32(a.data + a.length - 4) == load32(b.data + a.length - 4);
}

/* Returns where the field ends, or NULL if it is not between `at` and `end`. */
static ALWAYS_INLINE const char *search(const char *at, const char *end, bool timed, Slice name,
                                        Field *field) {
    while (at < end) {
        Field candidate;
        at = field_pack_read(at, timed, &candidate);
        if (!same_name(candidate.name, name)) continue;
        field->name = name;
        field->value = candidate.value;
        field->deadline = candidate.deadline;
        return at;
    }
    return NULL;
}

bool field_pack_find(const Object *object, Slice name, Field *field) {
    bool timed = field_pack_is_timed(object);
    const char *payload = object_payload(object);
    const char *first = payload + field_pack_header_size(timed);
    const char *resume = field->resume ? payload + field->resume : first;
    const char *after = search(resume, payload + object->payload_length, timed, name, field);
    if (!after) after = search(first, resume, timed, name, field);
    if (after) field->resume = (size_t)(after - payload);
    return after;
}

/* Writes a deadline in place of `former`, and keeps the header true. */
static void write_deadline(FieldPack *pack, char *at, int64_t former, int64_t deadline) {
    if (deadline == KEEP_DEADLINE) deadline = former;
    memcpy(at, &deadline, sizeof deadline);
    pack->timed_count -= former != NO_DEADLINE;
    if (deadline == NO_DEADLINE) return;
    if (pack->timed_count++ == 0 || deadline < pack->earliest) pack->earliest = deadline;
}

void field_pack_set_deadline(Object *object, const Field *field, int64_t deadline) {
    ASSERT(field_pack_is_timed(object));
    char *at = (char *)field->value.data + field->value.length;
    write_deadline(field_pack(object), at, field->deadline, deadline);
}

size_t field_pack_overwrite(Object *object, const Slice *pairs, size_t count, int64_t deadline) {
    bool timed = field_pack_is_timed(object);
    FieldPack *pack = field_pack(object);
    const char *at = (char *)pack + field_pack_header_size(timed);
    count = MIN(count, pack->count);
    for (size_t done = 0; done < count; done++, pairs += 2) {
        Field field;
        at = field_pack_read(at, timed, &field);
        if (field.value.length != pairs[1].length || !same_name(field.name, pairs[0])) return done;
        char *end = slice_copy((char *)field.value.data, pairs[1]);
        if (timed) write_deadline(pack, end, field.deadline, deadline);
    }
    return count;
}

/* Cheaper than the keyed hash for short names. Planned collisions cost little, since a plan is
 * small. */
static ALWAYS_INLINE size_t fingerprint(Slice name) {
    const uint64_t odd = 0x9e3779b97f4a7c15;
    const uint8_t *bytes = (const uint8_t *)name.data;
    size_t length = name.length;
    uint64_t word = 0;
    if (length > 16) return hash_bytes(name);
    if (length >= 8) {
        word = load64(bytes) * odd + load64(bytes + length - 8);
    } else if (length >= 4) {
        word = (uint64_t)load32(bytes) << 32 | load32(bytes + length - 4);
    } else if (length > 0) {
        word = (uint64_t)bytes[0] << 16 | (uint64_t)bytes[length / 2] << 8 | bytes[length - 1];
    }
    return (word ^ word >> 32) * odd >> 48;
}

/* The slot that has this name's change, or the vacant one where it belongs. */
static ALWAYS_INLINE uint8_t *slot_of(Plan *plan, Slice name) {
    for (size_t i = fingerprint(name);; i++) {
        uint8_t *slot = &plan->slots[i & plan->mask];
        if (!*slot || same_name(plan->changes[*slot - 1].name, name)) return slot;
    }
}

static void plan_add(Plan *plan, Slice name, Slice value) {
    plan->changes[plan->count++] = (Change){name, value, .former_deadline = NO_DEADLINE};
}

static ALWAYS_INLINE void plan_replace(Plan *plan, Change *change, size_t offset, size_t end,
                                       int64_t deadline) {
    change->offset = (uint32_t)offset;
    change->former_size = (uint32_t)(end - offset);
    change->former_deadline = deadline;
    plan->replaced[plan->replaced_count++] = change;
}

static void plan_one(Plan *plan, const Object *object, const Slice *pair) {
    Field field = {0};
    plan_add(plan, pair[0], pair[1]);
    if (!field_pack_find(object, pair[0], &field)) return;
    size_t offset = (size_t)(field_start(&field) - object_payload(object));
    plan_replace(plan, plan->changes, offset, field.resume, field.deadline);
}

/* A name that comes twice has the place of the first and the value of the last. */
static void plan_many(Plan *plan, const Object *object, const Slice *pairs, size_t count) {
    plan->mask = SIZE_MAX >> __builtin_clzll(count * SLOTS_PER_CHANGE - 1);
    memset(plan->slots, 0, plan->mask + 1);
    for (const Slice *pair = pairs; pair < pairs + 2 * count; pair += 2) {
        uint8_t *slot = slot_of(plan, pair[0]);
        if (*slot) {
            plan->changes[*slot - 1].value = pair[1];
        } else {
            plan_add(plan, pair[0], pair[1]);
            *slot = (uint8_t)plan->count;
        }
    }
    bool timed = field_pack_is_timed(object);
    const char *payload = object_payload(object), *end = payload + object->payload_length;
    for (const char *at = payload + field_pack_header_size(timed), *next; at < end; at = next) {
        Field field;
        next = field_pack_read(at, timed, &field);
        uint8_t slot = *slot_of(plan, field.name);
        if (!slot) continue;
        plan_replace(plan, &plan->changes[slot - 1], (size_t)(at - payload),
                     (size_t)(next - payload), field.deadline);
        if (plan->replaced_count == plan->count) break;
    }
}

/* Moves the unchanged bytes between a replaced field and the next, or the pack's former end. */
static void move_run(const Plan *plan, size_t index, char *payload, size_t former_length) {
    const Change *change = plan->replaced[index];
    size_t start = change->offset + change->former_size;
    size_t end =
        index + 1 < plan->replaced_count ? plan->replaced[index + 1]->offset : former_length;
    memmove(payload + start + change->shift, payload + start, end - start);
}

/* Runs that go down move from the front and runs that go up from the back, so that each moves
 * once and none lands on another that has yet to move. */
static void make_room(const Plan *plan, char *payload, size_t former_length, bool timed) {
    ptrdiff_t shift = 0;
    for (size_t i = 0; i < plan->replaced_count; i++) {
        Change *change = plan->replaced[i];
        shift += (ptrdiff_t)field_size(change->name, change->value, timed) - change->former_size;
        change->shift = shift;
        if (shift < 0) move_run(plan, i, payload, former_length);
    }
    for (size_t i = plan->replaced_count; i-- > 0;) {
        if (plan->replaced[i]->shift > 0) move_run(plan, i, payload, former_length);
    }
}

static ALWAYS_INLINE char *write_change(char *payload, char *at, const Change *change, bool timed,
                                        int64_t deadline) {
    at = pack_write(pack_write(at, change->name), change->value);
    if (!timed) return at;
    write_deadline((FieldPack *)payload, at, change->former_deadline, deadline);
    return at + sizeof deadline;
}

static void carry_out(const Plan *plan, ObjectRef *ref, size_t length, int64_t deadline) {
    bool timed = field_pack_is_timed(ref->object);
    size_t former_length = ref->object->payload_length;
    char *payload = object_resize(ref, MAX(length, former_length));
    make_room(plan, payload, former_length, timed);
    ptrdiff_t shift = 0;
    for (size_t i = 0; i < plan->replaced_count; i++) {
        const Change *change = plan->replaced[i];
        write_change(payload, payload + change->offset + shift, change, timed, deadline);
        shift = change->shift;
    }
    char *at = payload + former_length + shift;
    for (const Change *change = plan->changes; change < plan->changes + plan->count; change++) {
        if (!change->former_size) at = write_change(payload, at, change, timed, deadline);
    }
    ((FieldPack *)payload)->count += (uint16_t)(plan->count - plan->replaced_count);
    if (length < former_length) object_resize(ref, length);
}

bool field_pack_put(ObjectRef *ref, const Slice *pairs, size_t count, int64_t deadline,
                    PackLimits limits) {
    ASSERT(count > 0 && count <= FIELD_PACK_BATCH);
    const Object *object = ref->object;
    Plan plan;
    plan.count = plan.replaced_count = 0;
    if (count == 1) {
        plan_one(&plan, object, pairs);
    } else {
        plan_many(&plan, object, pairs, count);
    }
    size_t length = object->payload_length;
    for (const Change *change = plan.changes; change < plan.changes + plan.count; change++) {
        length += field_size(change->name, change->value, field_pack_is_timed(object));
        length -= change->former_size;
    }
    size_t fields = field_pack(object)->count + plan.count - plan.replaced_count;
    if (fields > limits.fields || length > limits.bytes) return false;
    carry_out(&plan, ref, length, deadline);
    return true;
}

void field_pack_remove(ObjectRef *ref, Field *field) {
    FieldPack *pack = field_pack(ref->object);
    size_t size = field_size(field->name, field->value, field_pack_is_timed(ref->object));
    pack->count--;
    if (field->deadline != NO_DEADLINE) pack->timed_count--;
    field->resume = (size_t)(field_start(field) - (char *)pack);
    object_splice(ref, field->resume, size, 0);
}

/* The fields move to the end of the grown payload, and come back one by one with a deadline. */
void field_pack_make_timed(ObjectRef *ref) {
    uint16_t count = field_pack(ref->object)->count;
    size_t header = field_pack_header_size(false);
    size_t growth = sizeof(FieldPack) - header + count * sizeof(int64_t);
    const char *from = object_splice(ref, header, 0, growth) + growth;
    FieldPack *pack = field_pack(ref->object);
    *pack = (FieldPack){.count = count};
    ref->object->layout = HASH_PACKED_TIMED;
    for (char *to = (char *)(pack + 1); count > 0; count--) {
        Field field;
        size_t size = (size_t)(field_pack_read(from, false, &field) - from);
        memmove(to, from, size);
        memcpy(to + size, &field.deadline, sizeof field.deadline);
        from += size;
        to += size + sizeof field.deadline;
    }
}

size_t field_pack_remove_due(ObjectRef *ref, int64_t now, Buffer *names) {
    FieldPack *pack = field_pack(ref->object);
    const char *end = (char *)pack + ref->object->payload_length;
    char *to = (char *)(pack + 1);
    uint16_t removed = 0;
    pack->earliest = INT64_MAX;
    for (const char *at = to, *next; at < end; at = next) {
        Field field;
        next = field_pack_read(at, true, &field);
        if (field.deadline != NO_DEADLINE && field.deadline < now) {
            field_note_name(names, field.name);
            removed++;
            continue;
        }
        if (field.deadline != NO_DEADLINE) pack->earliest = MIN(pack->earliest, field.deadline);
        if (removed) memmove(to, at, (size_t)(next - at));
        to += next - at;
    }
    pack->count -= removed;
    pack->timed_count -= removed;
    object_resize(ref, (size_t)(to - (char *)pack));
    return removed;
}
