/* How a batch holds its changes. A change is the number of a statement in format/schema.h, a count, and that many
 * values for the statement's parameters. A value is a tag, a number, and for a text or a blob that many bytes. */
#pragma once

#include "base/bytes.h"
#include "store/format/schema.h"

enum batch_tag {
    BATCH_NUMBER = 'n',
    BATCH_TEXT = 't',
    BATCH_NULL = '0',
    BATCH_COLUMNS = 'c', /* a joined blob, which the executor compresses */
    BATCH_PACKED = 'p',  /* a blob that is compressed already */
};

struct batch_value {
    enum batch_tag tag;
    uint64_t number; /* the value itself, or the size of `bytes` */
    const void *bytes;
};

#define NUMBER(integer) ((struct batch_value){.tag = BATCH_NUMBER, .number = (uint64_t)(integer)})
#define TEXT(string) batch_text_value(string)
#define COLUMNS(blob) ((struct batch_value){BATCH_COLUMNS, (blob).count, (blob).items})
#define PACKED(blob) ((struct batch_value){BATCH_PACKED, (blob).count, (blob).items})
#define PUT(batch, statement, ...)                                                \
    batch_encode(&(batch)->bytes, statement, (struct batch_value[]){__VA_ARGS__}, \
                 sizeof((struct batch_value[]){__VA_ARGS__}) / sizeof(struct batch_value))

static inline struct batch_value batch_text_value(const char *string)
{
    return string ? (struct batch_value){BATCH_TEXT, strlen(string), string} : (struct batch_value){.tag = BATCH_NULL};
}

static inline void batch_encode(struct buffer *changes, enum statement statement, const struct batch_value *values,
                                size_t count)
{
    buffer_put_number(changes, statement);
    buffer_put_number(changes, count);
    for (const struct batch_value *value = values; value < values + count; value++) {
        buffer_put_number(changes, value->tag);
        buffer_put_number(changes, value->number);
        if (value->bytes)
            buffer_put(changes, value->bytes, value->number);
    }
}

static inline struct batch_value batch_decode_value(struct cursor *changes)
{
    struct batch_value value = {.tag = (enum batch_tag)cursor_number(changes)};

    value.number = cursor_number(changes);
    if (value.tag != BATCH_NUMBER)
        value.bytes = cursor_take(changes, value.number);
    return value;
}
