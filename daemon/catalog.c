#include "daemon/catalog.h"

#include <pthread.h>

#include "analysis/wrappers.h"
#include "base/interner.h"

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
    struct wrappers wrappers;
    VECTOR(struct catalog_binary *) binaries; /* NULL for one that only an earlier daemon has seen */
    uint32_t earlier_addresses;               /* the ids of this daemon follow those of earlier ones */
    uint32_t earlier_nodes;
    VECTOR(struct address_row) addresses;
    struct map address_ids;
    struct interner python_texts;
    struct interner python_lines;
    VECTOR(uint32_t) python_address_ids; /* by the id of their line, less one */
    VECTOR(struct node) nodes;           /* the first is the root */
    struct map later_children;
    struct batch new_rows;
    size_t nodes_collected;
};

struct catalog *catalog_create(struct precedent *precedent)
{
    struct catalog *catalog = memory_allocate(1, sizeof *catalog);

    pthread_mutex_init(&catalog->lock, NULL);
    pthread_mutex_init(&catalog->opening, NULL);
    *VECTOR_ADD(&catalog->nodes) = (struct node){0};
    catalog->nodes_collected = 1;
    wrappers_add_built_in(&catalog->wrappers);
    catalog->earlier_addresses = precedent->addresses;
    catalog->earlier_nodes = precedent->stacks;
    catalog->identities = precedent->binaries;
    precedent->binaries = (struct interner){0};
    while (catalog->binaries.count < catalog->identities.strings.count)
        *VECTOR_ADD(&catalog->binaries) = NULL;
    return catalog;
}

static void close_binary(struct catalog_binary *binary)
{
    if (binary->elf)
        binary_close(binary->elf);
    credentials_deinit(&binary->user);
    free(binary->path);
    free(binary->problem);
    free(binary);
}

void catalog_destroy(struct catalog *catalog)
{
    VECTOR_EACH (binary, &catalog->binaries)
        if (*binary)
            close_binary(*binary);
    VECTOR_FREE(&catalog->binaries);
    VECTOR_FREE(&catalog->addresses);
    VECTOR_FREE(&catalog->python_address_ids);
    VECTOR_FREE(&catalog->nodes);
    wrappers_deinit(&catalog->wrappers);
    interner_deinit(&catalog->identities);
    interner_deinit(&catalog->python_texts);
    interner_deinit(&catalog->python_lines);
    map_deinit(&catalog->address_ids);
    map_deinit(&catalog->later_children);
    batch_deinit(&catalog->new_rows);
    free(catalog);
}

void catalog_lock(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
}

void catalog_unlock(struct catalog *catalog)
{
    pthread_mutex_unlock(&catalog->lock);
}

static struct catalog_binary *open_binary(struct module_file file)
{
    struct catalog_binary *binary = memory_allocate(1, sizeof *binary);
    struct error error;

    binary->path = credentials_assume(file.user) ? module_file_tidy_path(file.path) : text_copy(file.path);
    credentials_drop();
    file.path = binary->path;
    binary->elf = module_file_open(&file, &error);
    binary->problem = binary->elf ? NULL : text_copy(error.message);
    binary->has_user = file.user;
    if (file.user)
        credentials_copy(&binary->user, file.user);
    return binary;
}

uint32_t catalog_add_binary(struct catalog *catalog, const struct module_file *file)
{
    AUTO_FREE char *identity = module_file_identity(file);
    AUTO_FREE char *build_id = module_file_build_id(&file->module);

    pthread_mutex_lock(&catalog->opening);
    uint32_t id = interner_add_text(&catalog->identities, identity);
    bool is_new = id > catalog->binaries.count;
    if (is_new || !catalog->binaries.items[id - 1]) {
        struct catalog_binary *binary = open_binary(*file);

        binary->is_runtime = wrappers_match(&catalog->wrappers.rules, RULE_MODULE, binary->path);
        catalog_lock(catalog);
        *(is_new ? VECTOR_ADD(&catalog->binaries) : &catalog->binaries.items[id - 1]) = binary;
        if (is_new)
            batch_put_binary(&catalog->new_rows,
                             &(struct binary_row){id, basename(binary->path), binary->path, build_id, identity});
        catalog_unlock(catalog);
    }
    pthread_mutex_unlock(&catalog->opening);
    return id;
}

static uint32_t add_address(struct catalog *catalog, struct address_row address)
{
    address.id = catalog->earlier_addresses + (uint32_t)catalog->addresses.count + 1;
    *VECTOR_ADD(&catalog->addresses) = address;
    address.offset = address.python ? 0 : address.offset;
    batch_put_address(&catalog->new_rows, &address);
    return address.id;
}

uint32_t catalog_find_address(struct catalog *catalog, uint32_t binary_id, uint64_t offset)
{
    if (offset >> OFFSET_BITS)
        binary_id = 0;
    uint64_t key = binary_id ? (uint64_t)binary_id << OFFSET_BITS | offset : offset | STRAY_ADDRESS;
    uint32_t id = map_get(&catalog->address_ids, key);
    if (!id)
        map_put(&catalog->address_ids, key,
                id = add_address(catalog, (struct address_row){.binary_id = binary_id, .offset = offset}));
    return id;
}

struct interned_line {
    uint32_t function;
    uint32_t file;
    uint32_t line;
};

uint32_t catalog_add_python_line(struct catalog *catalog, const struct python_line *line)
{
    catalog_lock(catalog);
    struct interned_line key = {interner_add_text(&catalog->python_texts, line->function),
                                interner_add_text(&catalog->python_texts, line->file), line->line};
    uint32_t number = interner_add(&catalog->python_lines, &key, sizeof key);
    if (number > catalog->python_address_ids.count) {
        uint32_t added = add_address(catalog, (struct address_row){.offset = number, .python = true});

        *VECTOR_ADD(&catalog->python_address_ids) = added;
    }
    uint32_t id = catalog->python_address_ids.items[number - 1];
    catalog_unlock(catalog);
    return id;
}

static struct python_line read_python_line(const struct catalog *catalog, uint64_t offset)
{
    struct interned_line key;

    memcpy(&key, interner_text(&catalog->python_lines, (uint32_t)offset), sizeof key);
    return (struct python_line){interner_text(&catalog->python_texts, key.function),
                                interner_text(&catalog->python_texts, key.file), key.line};
}

struct python_line catalog_python_line(struct catalog *catalog, uint64_t offset)
{
    catalog_lock(catalog);
    struct python_line line = read_python_line(catalog, offset);
    catalog_unlock(catalog);
    return line;
}

static struct node *node_of(const struct catalog *catalog, uint32_t id)
{
    return &catalog->nodes.items[id ? id - catalog->earlier_nodes : 0];
}

uint32_t catalog_find_stack(struct catalog *catalog, uint32_t parent, uint32_t address_id)
{
    uint32_t first_child = node_of(catalog, parent)->first_child;
    uint64_t key = (uint64_t)parent << 32 | address_id;
    uint32_t id = catalog->earlier_nodes + (uint32_t)catalog->nodes.count;

    if (!first_child) {
        node_of(catalog, parent)->first_child = id;
    } else if (node_of(catalog, first_child)->stored.address_id == address_id) {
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

static uint32_t parent_of(const struct catalog *catalog, uint32_t node)
{
    return node_of(catalog, node)->stored.parent;
}

static const struct address_row *address_of(const struct catalog *catalog, uint32_t node)
{
    return &catalog->addresses.items[node_of(catalog, node)->stored.address_id - catalog->earlier_addresses - 1];
}

uint32_t catalog_graft_stack(struct catalog *catalog, uint32_t caller, uint32_t stack_id)
{
    VECTOR(uint32_t) address_ids = {0};
    uint32_t grafted = catalog_find_stack(catalog, caller, catalog_find_address(catalog, 0, CATALOG_OTHER_THREAD));

    for (uint32_t node = stack_id; node; node = parent_of(catalog, node))
        *VECTOR_ADD(&address_ids) = node_of(catalog, node)->stored.address_id;
    while (address_ids.count)
        grafted = catalog_find_stack(catalog, grafted, address_ids.items[--address_ids.count]);
    VECTOR_FREE(&address_ids);
    return grafted;
}

/* Returns the binary of a frame, or 0 if it has none or that is a runtime. */
static uint32_t library_of(const struct catalog *catalog, uint32_t node)
{
    uint32_t binary_id = address_of(catalog, node)->binary_id;

    return binary_id && !catalog->binaries.items[binary_id - 1]->is_runtime ? binary_id : 0;
}

struct stack_outline catalog_outline_stack(struct catalog *catalog, uint32_t stack_id)
{
    struct stack_outline outline = {0};
    uint32_t interpreter = 0; /* the frame that a line of Python calls is the interpreter's */
    uint32_t outermost = 0;

    catalog_lock(catalog);
    for (uint32_t node = stack_id; node; node = parent_of(catalog, node)) {
        if (!outline.python_node && address_of(catalog, node)->python) {
            outline.python_node = node;
            interpreter = outermost;
        }
        if (library_of(catalog, node))
            outermost = library_of(catalog, node);
    }
    outline.is_started_by_python = interpreter && outermost == interpreter;
    for (uint32_t node = stack_id; node != outline.python_node; node = parent_of(catalog, node))
        if (library_of(catalog, node) && library_of(catalog, node) != interpreter)
            library_set_add(&outline.libraries, library_of(catalog, node));
    catalog_unlock(catalog);
    return outline;
}

static bool is_own_line(const struct catalog *catalog, uint32_t node)
{
    const struct address_row *address = address_of(catalog, node);

    return address->python &&
           !wrappers_match(&catalog->wrappers.rules, RULE_LIBRARY, read_python_line(catalog, address->offset).file);
}

uint32_t catalog_find_common_line(struct catalog *catalog, uint32_t one, uint32_t other)
{
    catalog_lock(catalog);
    /* A parent's id is lower than its child's. */
    while (one != other) {
        if (one > other)
            one = parent_of(catalog, one);
        else
            other = parent_of(catalog, other);
    }
    while (one && !is_own_line(catalog, one))
        one = parent_of(catalog, one);
    catalog_unlock(catalog);
    return one;
}

struct catalog_size catalog_size(const struct catalog *catalog)
{
    return (struct catalog_size){catalog->addresses.count, catalog->nodes.count};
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
    *first_id = catalog->earlier_nodes + (uint32_t)catalog->nodes_collected;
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
