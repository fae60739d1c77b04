#include "script.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

static void *read_bytes(FILE *file, size_t size) {
    void *bytes = mem_alloc(size);
    if (fread(bytes, 1, size, file) != size) fail("the script is cut short");
    return bytes;
}

Script script_read(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) fail("%s: %s", path, strerror(errno));
    Script script = {0};
    struct {
        uint64_t commands, request_length, reply_length, reply_is_exact, field_count;
    } header;
    while (fread(&header, sizeof header, 1, file) == 1) {
        script.batches = mem_resize(script.batches, (script.count + 1) * sizeof(Batch));
        Batch *batch = &script.batches[script.count++];
        *batch = (Batch){.request_length = header.request_length,
                         .commands = header.commands,
                         .reply_is_exact = header.reply_is_exact,
                         .field_count = header.field_count};
        batch->fields = read_bytes(file, header.field_count * sizeof(Field));
        batch->request = read_bytes(file, header.request_length);
        batch->reply = (Slice){read_bytes(file, header.reply_length), header.reply_length};
    }
    fclose(file);
    if (!script.count) fail("%s holds no batch", path);
    return script;
}

void batch_patch(const Batch *batch, uint64_t *sequence) {
    uint64_t key = 0;
    for (const Field *field = batch->fields; field < batch->fields + batch->field_count; field++) {
        uint64_t value = key;
        if (field->kind == FIELD_RANDOM) value = field->least + random_below(field->range);
        if (field->kind == FIELD_SEQUENCE) value = (*sequence)++ % field->range;
        key = value;
        char *digit = batch->request + field->offset + field->width;
        for (size_t left = field->width; left; left--, value /= 10)
            *--digit = (char)('0' + value % 10);
    }
}
