#include "commands/common/syntax.h"

#include "base/check.h"

enum { MOST_NODES = 192 };

typedef enum NodeKind { NODE_VALUE, NODE_TOKEN, NODE_BLOCK, NODE_CHOICE } NodeKind;

typedef struct Node {
    NodeKind kind;
    Slice name;
    Slice token; /* the literal word before it, if any */
    bool optional, multiple, token_repeats;
    struct Node *first_child, *next;
} Node;

typedef struct Parser {
    const char *at;
    size_t used;
    Node nodes[MOST_NODES];
} Parser;

static Node *new_node(Parser *parser, Node node) {
    CHECK(parser->used < MOST_NODES);
    parser->nodes[parser->used] = node;
    return &parser->nodes[parser->used++];
}

static Node *parse_choice(Parser *parser);

static Node *parse_item(Parser *parser) {
    char opening = *parser->at;
    Node *node;
    if (opening == '[' || opening == '<') {
        parser->at++;
        node = parse_choice(parser);
        parser->at += *parser->at != '\0';
        node->optional |= opening == '[';
    } else {
        Slice word = {parser->at, strcspn(parser->at, " []<>|")};
        parser->at += word.length;
        bool literal = opening < 'a' || opening > 'z';
        node = new_node(parser,
                        (Node){literal ? NODE_TOKEN : NODE_VALUE, word, literal ? word : S("")});
    }
    parser->at += strspn(parser->at, " ");
    if (strncmp(parser->at, "...", 3) == 0) {
        parser->at += 3 + strspn(parser->at + 3, " ");
        node->multiple = true;
        node->token_repeats = node->token.length && node->kind != NODE_TOKEN;
    }
    return node;
}

static Node *parse_items(Parser *parser) {
    Node *first = NULL;
    parser->at += strspn(parser->at, " ");
    for (Node **link = &first; !strchr("]>|", *parser->at); link = &(*link)->next)
        *link = parse_item(parser);
    CHECK(first);
    return first;
}

/* One node for a run of items. A leading literal becomes the token of the rest. */
static Node *parse_sequence(Parser *parser) {
    Node *first = parse_items(parser);
    Node *second = first->next;
    if (!second) return first;
    if (first->kind != NODE_TOKEN || first->optional) {
        return new_node(parser, (Node){NODE_BLOCK, first->name, .first_child = first});
    }
    if (second->next || second->token.length || second->optional) {
        return new_node(parser,
                        (Node){NODE_BLOCK, first->name, first->token, .first_child = second});
    }
    second->token = first->token;
    return second;
}

static Node *parse_choice(Parser *parser) {
    Node *first = parse_sequence(parser);
    if (*parser->at != '|') return first;
    for (Node *last = first; *parser->at == '|'; last = last->next) {
        parser->at++;
        last->next = parse_sequence(parser);
    }
    return new_node(parser, (Node){NODE_CHOICE, first->name, .first_child = first});
}

static void reply_flags(Reply *reply, const Node *node) {
    reply_text(reply, "flags");
    reply_set(reply, (size_t)node->optional + node->multiple + node->token_repeats);
    if (node->optional) reply_status(reply, "optional");
    if (node->multiple) reply_status(reply, "multiple");
    if (node->token_repeats) reply_status(reply, "multiple_token");
}

static void reply_nodes(Reply *reply, const Node *first) {
    static const char *const types[] = {"string", "pure-token", "block", "oneof"};
    size_t count = 0;
    for (const Node *node = first; node; node = node->next) count++;
    reply_array(reply, count);
    for (const Node *node = first; node; node = node->next) {
        bool has_flags = node->optional || node->multiple;
        bool is_key = node->kind == NODE_VALUE && slice_is(node->name, "key");
        reply_map(reply, 3 + (node->token.length > 0) + has_flags);
        reply_text(reply, "name");
        reply_bulk(reply, node->name);
        reply_text(reply, "type");
        reply_text(reply, is_key ? "key" : types[node->kind]);
        if (node->token.length) {
            reply_text(reply, "token");
            reply_bulk(reply, node->token);
        }
        if (has_flags) reply_flags(reply, node);
        reply_text(reply, node->first_child ? "arguments" : "display_text");
        if (node->first_child) {
            reply_nodes(reply, node->first_child);
        } else {
            reply_bulk(reply, node->name);
        }
    }
}

void reply_syntax(Reply *reply, const char *syntax) {
    Parser parser = {.at = syntax};
    Node *items = parse_items(&parser);
    if (*parser.at) {
        parser = (Parser){.at = syntax};
        items = parse_choice(&parser);
    }
    reply_nodes(reply, items);
}
