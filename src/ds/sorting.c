/* A radix sort by the numbers, a byte at a time from the lowest. Only ties are compared. */
#include "ds/sorting.h"

#include <stdlib.h>

#include "base/memory.h"

enum { FEWEST_FOR_RADIX = 100, BYTE_VALUES = 256 };

typedef struct Ticket {
    uint64_t key;
    size_t index; /* of the item */
} Ticket;

/* Keys are in the order of their numbers. Adding zero makes the two zeros one. */
static uint64_t key_of(double number) {
    const uint64_t sign = (uint64_t)1 << 63;
    uint64_t bits = load64(&(double){number + 0.0});
    return bits & sign ? ~bits : bits | sign;
}

static void distribute(const Ticket *from, Ticket *to, size_t count, unsigned shift) {
    size_t ends[BYTE_VALUES] = {0};
    for (size_t i = 0; i < count; i++) ends[(uint8_t)(from[i].key >> shift)]++;
    for (size_t byte = 1; byte < BYTE_VALUES; byte++) ends[byte] += ends[byte - 1];
    for (size_t i = count; i--;) to[--ends[(uint8_t)(from[i].key >> shift)]] = from[i];
}

/* Returns the sorted tickets, which may be in another block. */
static Ticket *sort_tickets(Ticket *tickets, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++) differing |= tickets[i].key ^ tickets[0].key;
    Ticket *spare = mem_alloc(count * sizeof *spare);
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift)) continue;
        Ticket *from = tickets;
        distribute(from, spare, count, shift);
        tickets = spare;
        spare = from;
    }
    mem_free(spare);
    return tickets;
}

void sort_by_number(void *items, size_t count, size_t size, Ordering ordering) {
    if (count < FEWEST_FOR_RADIX) {
        qsort_r(items, count, size, ordering.compare, ordering.context);
        return;
    }
    char *bytes = items;
    Ticket *tickets = mem_alloc(count * sizeof *tickets);
    for (size_t i = 0; i < count; i++)
        tickets[i] = (Ticket){key_of(ordering.number(bytes + i * size, ordering.context)), i};
    tickets = sort_tickets(tickets, count);

    char *unsorted = memcpy(mem_alloc(count * size), items, count * size);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * size, unsorted + tickets[i].index * size, size);
    mem_free(unsorted);

    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && tickets[end].key == tickets[first].key;) end++;
        if (end - first > 1)
            qsort_r(bytes + first * size, end - first, size, ordering.compare, ordering.context);
    }
    mem_free(tickets);
}
