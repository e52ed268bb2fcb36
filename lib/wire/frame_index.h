/* A module's .eh_frame_hdr, in the one layout that linkers write and libunwind can search. */
#pragma once

#include "base/compiler.h"

/* How a pointer is written: DW_EH_PE_*. */
enum { ENCODING_NATIVE = 0, ENCODING_4_BYTES = 3, ENCODING_8_BYTES = 4, ENCODING_SIZE_MASK = 7, ENCODING_TABLE = 0x3b };

struct frame_index {
    uint8_t version;
    uint8_t pointer_encoding;
    uint8_t count_encoding;
    uint8_t table_encoding;
    int32_t eh_frame;
    uint32_t count;
    struct frame_index_row {
        int32_t function; /* both from the start of the index; the rows are sorted by this */
        int32_t entry;
    } table[];
};

static inline bool frame_index_is_usual(const struct frame_index *index)
{
    return index->version == 1 && (index->pointer_encoding & ENCODING_SIZE_MASK) == ENCODING_4_BYTES &&
           index->count_encoding == ENCODING_4_BYTES && index->table_encoding == ENCODING_TABLE;
}
