/* A circular, doubly linked list whose nodes live inside their owners. A zeroed node is unlinked
 * and a zeroed head is an empty list. A head that has nodes must not move. */
#pragma once

#include "base/compiler.h"

typedef struct ListNode {
    struct ListNode *next, *previous;
} ListNode;

static inline bool list_is_empty(const ListNode *head) {
    return !head->next || head->next == head;
}

static inline bool list_is_linked(const ListNode *node) {
    return node->next != NULL;
}

static inline void list_append(ListNode *head, ListNode *node) {
    if (!head->next) head->next = head->previous = head;
    *node = (ListNode){.next = head, .previous = head->previous};
    head->previous->next = node;
    head->previous = node;
}

/* Does nothing to a node that is not linked. */
static inline void list_remove(ListNode *node) {
    if (!node->next) return;
    node->previous->next = node->next;
    node->next->previous = node->previous;
    *node = (ListNode){0};
}

/* The node after `node`, which may be the head, or NULL at the end. */
static inline ListNode *list_after(const ListNode *head, const ListNode *node) {
    return node->next == head ? NULL : node->next;
}

static inline ListNode *list_first(const ListNode *head) {
    return list_after(head, head);
}

/* Unlinks and returns the first node, or NULL. */
static inline ListNode *list_pop(ListNode *head) {
    ListNode *first = list_first(head);
    if (first) list_remove(first);
    return first;
}

/* The body may remove `node`, and no other. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LIST_FOR_EACH(node, head)                                                                  \
    for (ListNode *node = list_first(head), *node##_next;                                          \
         (node) && (node##_next = list_after(head, node), true); (node) = node##_next)
// NOLINTEND(bugprone-macro-parentheses)
