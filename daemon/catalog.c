#include "daemon/catalog.h"

#include <pthread.h>

#include "base/interner.h"
#include "daemon/module_file.h"

enum { NODES_PER_PAGE = 1 << 15, OFFSET_BITS = 40 };

#define STRAY_ADDRESS (UINT64_C(1) << 63)

/* Most nodes have one child or none, so the first is kept in the node and only the others in a map. */
struct node {
    struct stack_node stored;
    uint32_t first_child;
};

struct catalog {
    pthread_mutex_t lock;
    pthread_mutex_t opening; /* held while a file is opened, which may be slow; guards `identities` */
    struct interner identities;
    VECTOR(struct catalog_binary *) binaries;
    VECTOR(struct address_row) addresses;
    struct map address_ids;
    VECTOR(struct node) nodes; /* by id; node 0 is the root */
    struct map later_children;
    struct batch new_rows;
    size_t nodes_collected;
};

struct catalog *catalog_create(void)
{
    struct catalog *catalog = memory_allocate(1, sizeof *catalog);

    pthread_mutex_init(&catalog->lock, NULL);
    pthread_mutex_init(&catalog->opening, NULL);
    *VECTOR_ADD(&catalog->nodes) = (struct node){0};
    catalog->nodes_collected = 1;
    return catalog;
}

void catalog_lock(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
}

void catalog_unlock(struct catalog *catalog)
{
    pthread_mutex_unlock(&catalog->lock);
}

static void open_binary(struct catalog *catalog, uint32_t id, int32_t pid, const struct wire_module *module,
                        const char *path)
{
    struct catalog_binary *binary = memory_allocate(1, sizeof *binary);
    AUTO_FREE char *build_id = module_file_build_id(module);
    struct error error;

    binary->path = module_file_tidy_path(path);
    binary->elf = module_file_open(pid, module, binary->path, &error);
    binary->problem = binary->elf ? NULL : text_copy(error.message);
    catalog_lock(catalog);
    *VECTOR_ADD(&catalog->binaries) = binary;
    batch_put_binary(&catalog->new_rows, &(struct binary_row){id, basename(binary->path), binary->path, build_id});
    catalog_unlock(catalog);
}

uint32_t catalog_add_binary(struct catalog *catalog, int32_t pid, const struct wire_module *module, const char *path)
{
    AUTO_FREE char *identity = module_file_identity(module, path);

    pthread_mutex_lock(&catalog->opening);
    size_t known = catalog->identities.strings.count;
    uint32_t id = interner_add_text(&catalog->identities, identity);
    if (id > known)
        open_binary(catalog, id, pid, module, path);
    pthread_mutex_unlock(&catalog->opening);
    return id;
}

uint32_t catalog_find_address(struct catalog *catalog, uint32_t binary_id, uint64_t offset)
{
    if (offset >> OFFSET_BITS)
        binary_id = 0;
    uint64_t key = binary_id ? (uint64_t)binary_id << OFFSET_BITS | offset : offset | STRAY_ADDRESS;
    uint32_t id = map_get(&catalog->address_ids, key);

    if (id)
        return id;
    id = (uint32_t)catalog->addresses.count + 1;
    struct address_row *address = VECTOR_ADD(&catalog->addresses);
    *address = (struct address_row){id, binary_id, offset};
    map_put(&catalog->address_ids, key, id);
    batch_put_address(&catalog->new_rows, address);
    return id;
}

uint32_t catalog_find_stack(struct catalog *catalog, uint32_t parent, uint32_t address_id)
{
    uint32_t first_child = catalog->nodes.items[parent].first_child;
    uint64_t key = (uint64_t)parent << 32 | address_id;
    uint32_t id = (uint32_t)catalog->nodes.count;

    if (!first_child) {
        catalog->nodes.items[parent].first_child = id;
    } else if (catalog->nodes.items[first_child].stored.address_id == address_id) {
        return first_child;
    } else {
        uint32_t known = map_get(&catalog->later_children, key);

        if (known)
            return known;
        map_put(&catalog->later_children, key, id);
    }
    *VECTOR_ADD(&catalog->nodes) = (struct node){.stored = {parent, address_id}};
    return id;
}

/* Returns how many nodes it copied, from the id `*first_id` on. */
static size_t take_page(struct catalog *catalog, struct batch *batch, bool all, uint32_t *first_id,
                        struct stack_node *page)
{
    catalog_lock(catalog);
    buffer_put(&batch->bytes, catalog->new_rows.bytes.items, catalog->new_rows.bytes.count);
    catalog->new_rows.bytes.count = 0;
    size_t count = catalog->nodes.count - catalog->nodes_collected;
    if (count >= NODES_PER_PAGE)
        count = NODES_PER_PAGE;
    else if (!all)
        count = 0;
    *first_id = (uint32_t)catalog->nodes_collected;
    for (size_t index = 0; index < count; index++)
        page[index] = catalog->nodes.items[catalog->nodes_collected++].stored;
    catalog_unlock(catalog);
    return count;
}

void catalog_collect(struct catalog *catalog, struct batch *batch, bool all)
{
    AUTO_FREE struct stack_node *page = memory_resize(NULL, NODES_PER_PAGE, sizeof *page);
    uint32_t first_id = 0;

    for (size_t count = NODES_PER_PAGE; count == NODES_PER_PAGE;)
        if ((count = take_page(catalog, batch, all, &first_id, page)))
            batch_put_stack_page(batch, first_id, page, count);
}

size_t catalog_address_count(struct catalog *catalog)
{
    catalog_lock(catalog);
    size_t count = catalog->addresses.count;
    catalog_unlock(catalog);
    return count;
}

size_t catalog_copy_addresses(struct catalog *catalog, size_t skipped, struct address_row *addresses, size_t capacity)
{
    catalog_lock(catalog);
    size_t count = catalog->addresses.count - skipped < capacity ? catalog->addresses.count - skipped : capacity;
    if (count)
        memcpy(addresses, catalog->addresses.items + skipped, count * sizeof *addresses);
    catalog_unlock(catalog);
    return count;
}

struct catalog_binary *catalog_binary(struct catalog *catalog, uint32_t id)
{
    catalog_lock(catalog);
    struct catalog_binary *binary = catalog->binaries.items[id - 1];
    catalog_unlock(catalog);
    return binary;
}
