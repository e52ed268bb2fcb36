/* Putting one change into a batch. */
#pragma once

#include "store/batch.h"
#include "store/format/schema.h"

struct value {
    enum batch_tag tag;
    uint64_t number; /* or the size of `bytes` */
    const void *bytes;
};

#define NUMBER(integer) ((struct value){.tag = BATCH_NUMBER, .number = (uint64_t)(integer)})
#define COLUMNS(blob) ((struct value){.tag = BATCH_COLUMNS, .number = (blob).count, .bytes = (blob).items})
#define PACKED(blob) ((struct value){.tag = BATCH_PACKED, .number = (blob).count, .bytes = (blob).items})
#define PUT(batch, statement, ...) \
    put(batch, statement, (struct value[]){__VA_ARGS__}, sizeof((struct value[]){__VA_ARGS__}) / sizeof(struct value))

static inline struct value text(const char *string)
{
    return string ? (struct value){BATCH_TEXT, strlen(string), string} : (struct value){.tag = BATCH_NULL};
}

static inline void put(struct batch *batch, enum statement statement, const struct value *values, size_t count)
{
    buffer_put_number(&batch->bytes, statement);
    buffer_put_number(&batch->bytes, count);
    for (const struct value *value = values; value < values + count; value++) {
        buffer_put_number(&batch->bytes, value->tag);
        buffer_put_number(&batch->bytes, value->number);
        if (value->bytes)
            buffer_put(&batch->bytes, value->bytes, value->number);
    }
}
