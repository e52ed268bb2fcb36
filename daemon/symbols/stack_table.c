#include "daemon/symbols/stack_table.h"

#include <fnmatch.h>

#include "analysis/stacks/wrappers.h"
#include "base/mutex.h"

enum { NODES_PER_ROW = 1 << 15, OFFSET_BITS = 40 };

#define OUTSIDE_MODULES (UINT64_C(1) << 63)

/* Most nodes have one child or none, so the first is kept in the node and only the others in a map. */
struct node {
    struct stack_node stored;
    uint32_t first_child;
};

struct stack_table {
    pthread_mutex_t lock;
    pthread_mutex_t opening; /* held while a file is opened, which may be slow; guards `identities` */
    struct interner identities;
    struct wrappers wrappers;
    VECTOR(struct stack_table_binary *) binaries; /* NULL for one that only an earlier daemon has seen */
    uint32_t earlier_addresses;                   /* the ids of this daemon follow those of earlier ones */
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

struct stack_table *stack_table_create(struct append_state *append_state)
{
    struct stack_table *table = memory_allocate(1, sizeof *table);

    pthread_mutex_init(&table->lock, NULL);
    pthread_mutex_init(&table->opening, NULL);
    *VECTOR_ADD(&table->nodes) = (struct node){0};
    table->nodes_collected = 1;
    wrappers_add_built_in(&table->wrappers);
    table->earlier_addresses = append_state->addresses;
    table->earlier_nodes = append_state->stacks;
    table->identities = append_state->binaries;
    append_state->binaries = (struct interner){0};
    while (table->binaries.count < table->identities.strings.count)
        *VECTOR_ADD(&table->binaries) = NULL;
    return table;
}

static void close_binary(struct stack_table_binary *binary)
{
    if (!binary)
        return;
    binary_close(binary->elf);
    credentials_deinit(&binary->user);
    free(binary->path);
    free(binary->problem);
    free(binary);
}

void stack_table_destroy(struct stack_table *table)
{
    VECTOR_FREE_EACH(&table->binaries, close_binary);
    VECTOR_FREE(&table->addresses);
    VECTOR_FREE(&table->python_address_ids);
    VECTOR_FREE(&table->nodes);
    wrappers_deinit(&table->wrappers);
    interner_deinit(&table->identities);
    interner_deinit(&table->python_texts);
    interner_deinit(&table->python_lines);
    map_deinit(&table->address_ids);
    map_deinit(&table->later_children);
    batch_deinit(&table->new_rows);
    free(table);
}

void stack_table_lock(struct stack_table *table)
{
    pthread_mutex_lock(&table->lock);
}

void stack_table_unlock(struct stack_table *table)
{
    pthread_mutex_unlock(&table->lock);
}

static struct stack_table_binary *open_binary(struct module_file file)
{
    struct stack_table_binary *binary = memory_allocate(1, sizeof *binary);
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

uint32_t stack_table_add_binary(struct stack_table *table, const struct module_file *file)
{
    AUTO_FREE char *identity = module_file_identity(file);
    AUTO_FREE char *build_id = module_file_build_id(&file->module);

    AUTO_LOCK(&table->opening);
    uint32_t id = interner_add_text(&table->identities, identity);
    bool is_new = id > table->binaries.count;
    if (is_new || !table->binaries.items[id - 1]) {
        struct stack_table_binary *binary = open_binary(*file);

        binary->is_runtime = wrappers_match(&table->wrappers.rules, RULE_MODULE, binary->path);
        stack_table_lock(table);
        if (is_new) {
            VECTOR_ADD(&table->binaries);
            batch_put_binary(&table->new_rows,
                             &(struct binary_row){id, basename(binary->path), binary->path, build_id, identity});
        }
        table->binaries.items[id - 1] = binary;
        stack_table_unlock(table);
    }
    return id;
}

static uint32_t add_address(struct stack_table *table, struct address_row address)
{
    address.id = table->earlier_addresses + (uint32_t)table->addresses.count + 1;
    *VECTOR_ADD(&table->addresses) = address;
    address.offset = address.python ? 0 : address.offset;
    batch_put_address(&table->new_rows, &address);
    return address.id;
}

uint32_t stack_table_find_address(struct stack_table *table, uint32_t binary_id, uint64_t offset)
{
    if (offset >> OFFSET_BITS)
        binary_id = 0;
    uint64_t key = binary_id ? (uint64_t)binary_id << OFFSET_BITS | offset : offset | OUTSIDE_MODULES;
    uint32_t id = map_get(&table->address_ids, key);
    if (!id) {
        id = add_address(table, (struct address_row){.binary_id = binary_id, .offset = offset});
        map_put(&table->address_ids, key, id);
    }
    return id;
}

struct interned_line {
    uint32_t function;
    uint32_t file;
    uint32_t line;
};

uint32_t stack_table_add_python_line(struct stack_table *table, const struct python_line *line)
{
    AUTO_LOCK(&table->lock);
    struct interned_line key = {interner_add_text(&table->python_texts, line->function),
                                interner_add_text(&table->python_texts, line->file), line->line};
    uint32_t number = interner_add(&table->python_lines, &key, sizeof key);
    uint32_t *id = VECTOR_AT(&table->python_address_ids, number - 1);

    if (!*id)
        *id = add_address(table, (struct address_row){.offset = number, .python = true});
    return *id;
}

static struct python_line read_python_line(const struct stack_table *table, uint64_t offset)
{
    struct interned_line key;

    memcpy(&key, interner_text(&table->python_lines, (uint32_t)offset), sizeof key);
    return (struct python_line){interner_text(&table->python_texts, key.function),
                                interner_text(&table->python_texts, key.file), key.line};
}

struct python_line stack_table_python_line(struct stack_table *table, uint64_t offset)
{
    AUTO_LOCK(&table->lock);
    return read_python_line(table, offset);
}

static struct node *node_of(const struct stack_table *table, uint32_t id)
{
    return &table->nodes.items[id ? id - table->earlier_nodes : 0];
}

uint32_t stack_table_find_stack(struct stack_table *table, uint32_t parent, uint32_t address_id)
{
    uint32_t first_child = node_of(table, parent)->first_child;
    uint64_t key = map_key_of_pair(parent, address_id);
    uint32_t id = table->earlier_nodes + (uint32_t)table->nodes.count;

    if (!first_child) {
        node_of(table, parent)->first_child = id;
    } else if (node_of(table, first_child)->stored.address_id == address_id) {
        return first_child;
    } else {
        uint32_t known = map_get(&table->later_children, key);

        if (known)
            return known;
        map_put(&table->later_children, key, id);
    }
    *VECTOR_ADD(&table->nodes) = (struct node){.stored = {parent, address_id}};
    return id;
}

static uint32_t parent_of(const struct stack_table *table, uint32_t node)
{
    return node_of(table, node)->stored.parent;
}

static const struct address_row *address_of(const struct stack_table *table, uint32_t node)
{
    return &table->addresses.items[node_of(table, node)->stored.address_id - table->earlier_addresses - 1];
}

uint32_t stack_table_graft_stack(struct stack_table *table, uint32_t caller, uint32_t stack_id)
{
    VECTOR(uint32_t) address_ids = {0};
    uint32_t grafted =
        stack_table_find_stack(table, caller, stack_table_find_address(table, 0, STACK_TABLE_OTHER_THREAD));

    for (uint32_t node = stack_id; node; node = parent_of(table, node))
        *VECTOR_ADD(&address_ids) = node_of(table, node)->stored.address_id;
    while (address_ids.count)
        grafted = stack_table_find_stack(table, grafted, address_ids.items[--address_ids.count]);
    VECTOR_FREE(&address_ids);
    return grafted;
}

/* Returns the binary of a frame, or 0 if it has none or that is a runtime. */
static uint32_t library_of(const struct stack_table *table, uint32_t node)
{
    uint32_t binary_id = address_of(table, node)->binary_id;

    return binary_id && !table->binaries.items[binary_id - 1]->is_runtime ? binary_id : 0;
}

struct stack_outline stack_table_outline_stack(struct stack_table *table, uint32_t stack_id)
{
    struct stack_outline outline = {0};
    uint32_t interpreter = 0; /* the frame that a line of Python calls is the interpreter's */
    uint32_t outermost = 0;

    AUTO_LOCK(&table->lock);
    for (uint32_t node = stack_id; node; node = parent_of(table, node)) {
        if (!outline.python_node && address_of(table, node)->python) {
            outline.python_node = node;
            interpreter = outermost;
        }
        if (library_of(table, node))
            outermost = library_of(table, node);
    }
    outline.is_started_by_python = interpreter && outermost == interpreter;
    for (uint32_t node = stack_id; node != outline.python_node; node = parent_of(table, node))
        if (library_of(table, node) && library_of(table, node) != interpreter)
            library_set_add(&outline.libraries, library_of(table, node));
    return outline;
}

static bool is_set_up_line(struct python_line line)
{
    static const struct {
        const char *file; /* a part of its path */
        const char *function;
    } set_up_lines[] = {
        {"<frozen importlib._bootstrap", "*"},
        {"/torch/nn/modules/", "*__init__"},
        {"/torch/nn/modules/module.py", "*_apply"},
        {"/torch/nn/modules/module.py", "*load_state_dict"},
        {"/torch/serialization.py", "load"},
        {"/torch/jit/_serialization.py", "load"},
        {"/safetensors/", "load*"},
        {"/transformers/", "*from_pretrained"},
        {"/onnxruntime/", "*_create_inference_session"},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(set_up_lines); index++)
        if (strstr(line.file, set_up_lines[index].file) && fnmatch(set_up_lines[index].function, line.function, 0) == 0)
            return true;
    return false;
}

bool stack_table_is_set_up(struct stack_table *table, uint32_t stack_id)
{
    AUTO_LOCK(&table->lock);
    for (uint32_t node = stack_id; node; node = parent_of(table, node)) {
        const struct address_row *address = address_of(table, node);

        if (address->python && is_set_up_line(read_python_line(table, address->offset)))
            return true;
    }
    return false;
}

static bool is_own_line(const struct stack_table *table, uint32_t node)
{
    const struct address_row *address = address_of(table, node);

    return address->python &&
           !wrappers_match(&table->wrappers.rules, RULE_LIBRARY, read_python_line(table, address->offset).file);
}

uint32_t stack_table_find_common_line(struct stack_table *table, uint32_t one, uint32_t other)
{
    AUTO_LOCK(&table->lock);
    /* A parent's id is lower than its child's. */
    while (one != other) {
        if (one > other)
            one = parent_of(table, one);
        else
            other = parent_of(table, other);
    }
    while (one && !is_own_line(table, one))
        one = parent_of(table, one);
    return one;
}

struct stack_table_size stack_table_size(const struct stack_table *table)
{
    return (struct stack_table_size){table->addresses.count, table->nodes.count};
}

/* Copies the nodes for one row of the file. Returns how many they are, from the id `*first_id` on. */
static size_t take_nodes(struct stack_table *table, struct batch *batch, bool all, uint32_t *first_id,
                         struct stack_node *nodes)
{
    AUTO_LOCK(&table->lock);
    buffer_put(&batch->bytes, table->new_rows.bytes.items, table->new_rows.bytes.count);
    table->new_rows.bytes.count = 0;
    size_t count = table->nodes.count - table->nodes_collected;
    if (count >= NODES_PER_ROW)
        count = NODES_PER_ROW;
    else if (!all)
        count = 0;
    *first_id = table->earlier_nodes + (uint32_t)table->nodes_collected;
    for (size_t index = 0; index < count; index++)
        nodes[index] = table->nodes.items[table->nodes_collected++].stored;
    return count;
}

void stack_table_collect(struct stack_table *table, struct batch *batch, bool all)
{
    AUTO_FREE struct stack_node *nodes = memory_resize(NULL, NODES_PER_ROW, sizeof *nodes);
    uint32_t first_id = 0;

    for (size_t count = NODES_PER_ROW; count == NODES_PER_ROW;) {
        count = take_nodes(table, batch, all, &first_id, nodes);
        if (count)
            batch_put_stack_blob(batch, first_id, nodes, count);
    }
}

size_t stack_table_address_count(struct stack_table *table)
{
    AUTO_LOCK(&table->lock);
    return table->addresses.count;
}

size_t stack_table_copy_addresses(struct stack_table *table, size_t skipped, struct address_row *addresses,
                                  size_t capacity)
{
    AUTO_LOCK(&table->lock);
    size_t count = MIN(table->addresses.count - skipped, capacity);
    if (count)
        memcpy(addresses, table->addresses.items + skipped, count * sizeof *addresses);
    return count;
}

struct stack_table_binary *stack_table_binary(struct stack_table *table, uint32_t id)
{
    AUTO_LOCK(&table->lock);
    return table->binaries.items[id - 1];
}
