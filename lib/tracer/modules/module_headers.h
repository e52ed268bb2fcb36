/* One loaded module, as its own headers describe it. It may not have been relocated yet. */
#pragma once

#include "tracer/system/system.h"
#include "wire/records.h"

struct module {
    struct wire_module description;
    const struct link_map *link_map;
    const uint8_t *unwind_index; /* its .eh_frame_hdr, or NULL */
    void **api_pointer;          /* the pointer through which it makes the calls of memtrack.h, or NULL */
    size_t tls_id;
    size_t tls_size;
};

struct module module_headers_read(const struct dl_phdr_info *info, const struct link_map *link_map);

static inline struct range module_range(const struct module *module)
{
    return (struct range){module->description.start, module->description.end - module->description.start};
}
