/* cjson.encode. It writes what lua-cjson would, but with an object's members in order, and within
 * script-memory-limit: lua-cjson stops the process if it can't have more. */
#pragma once

#include "script/vm.h"

typedef enum InvalidNumbers { INVALID_REFUSED, INVALID_WRITTEN, INVALID_AS_NULL } InvalidNumbers;

typedef struct JsonSettings {
    /* An array is too sparse if it is longer than both `safe_length` and `sparse_ratio` times its
     * entries. With a ratio of zero none is. */
    bool sparse_as_object;
    int64_t sparse_ratio, safe_length;
    int64_t deepest;
    int digits;
    InvalidNumbers invalid_numbers;
    bool keeps_buffer; /* has no effect */
} JsonSettings;

/* Pushes the text of the value on top of the stack. */
void json_encode(lua_State *lua, const JsonSettings *settings);
