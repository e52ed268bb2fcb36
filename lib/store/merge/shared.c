#include "store/merge/shared.h"

#include "store/stacks.h"

enum { NODES_PER_BLOB = 1 << 15 };

struct adding {
    struct shared_rows *shared;
    struct source *source;
    struct batch *batch;
    struct stack_tree stacks;
    struct map repeats[ID_KINDS]; /* how many of this source's rows have had the same key */
    struct buffer key;
};

static void adding_deinit(struct adding *adding)
{
    stack_tree_deinit(&adding->stacks);
    for (size_t kind = 0; kind < ID_KINDS; kind++)
        map_deinit(&adding->repeats[kind]);
    buffer_deinit(&adding->key);
}

static uint32_t new_id(const struct adding *adding, enum id_kind kind, uint32_t old_id)
{
    return adding->source->ids[kind].items[old_id];
}

/* Gives the source's next row of a kind its merged id, by the bytes in `key`. Returns the id if it is new, or else 0.
 * Rows that one recording kept apart stay apart even with equal keys, like two files with one path and no build id. */
static uint32_t identify(struct adding *adding, enum id_kind kind, struct interner *known)
{
    struct buffer *key = &adding->key;
    size_t count = known->strings.count;
    uint32_t id = interner_add(known, key->items, key->count);
    uint32_t repeats = map_get(&adding->repeats[kind], id);

    map_put(&adding->repeats[kind], id, repeats + 1);
    if (repeats) {
        buffer_put_number(key, repeats);
        id = interner_add(known, key->items, key->count);
    }
    key->count = 0;
    *VECTOR_ADD(&adding->source->ids[kind]) = id;
    return id > count ? id : 0;
}

static void add_strings(struct adding *adding)
{
    struct interner *known = &adding->shared->strings;

    for (size_t old_id = 1; old_id < adding->stacks.strings.count; old_id++) {
        const char *text = adding->stacks.strings.items[old_id];
        size_t count = known->strings.count;
        uint32_t id = interner_add_text(known, text);

        *VECTOR_ADD(&adding->source->ids[ID_STRING]) = id;
        if (id > count)
            batch_put_string(adding->batch, id, text);
    }
}

static void add_binaries(struct adding *adding)
{
    VECTOR_EACH (binary, &adding->source->recording->binaries) {
        const char *build_id = binary->build_id ? binary->build_id : "";
        struct binary_row row = *binary;

        buffer_put(&adding->key, binary->path, strlen(binary->path) + 1);
        buffer_put(&adding->key, build_id, strlen(build_id) + 1);
        row.id = identify(adding, ID_BINARY, &adding->shared->binaries);
        /* The old identity named a device and an inode, which mean nothing to a daemon on another machine. */
        AUTO_FREE char *identity = text_format("merged %u", row.id);
        row.identity = identity;
        if (row.id)
            batch_put_binary(adding->batch, &row);
    }
}

static struct symbol_row translate_symbol(const struct adding *adding, const struct address *address, uint32_t level)
{
    struct symbol_row symbol = adding->stacks.symbols.items[address->first_symbol + level];

    symbol.function_id = new_id(adding, ID_STRING, symbol.function_id);
    symbol.file_id = new_id(adding, ID_STRING, symbol.file_id);
    return symbol;
}

/* An address's key includes its names, since machines may differ in their debugging information or their files. */
static void add_address(struct adding *adding, const struct address *address)
{
    struct address_row row = {0, new_id(adding, ID_BINARY, address->binary_id), address->offset, address->python};
    uint32_t levels = address->first_symbol ? address->symbol_count : 0;
    const uint64_t place[] = {row.binary_id, row.offset, row.python, levels};

    buffer_put(&adding->key, place, sizeof place);
    for (uint32_t level = 0; level < levels; level++) {
        struct symbol_row symbol = translate_symbol(adding, address, level);
        const uint32_t parts[] = {symbol.function_id, symbol.file_id, symbol.line, symbol.inlined};

        buffer_put(&adding->key, parts, sizeof parts);
    }
    row.id = identify(adding, ID_ADDRESS, &adding->shared->addresses);
    if (!row.id)
        return;
    batch_put_address(adding->batch, &row);
    for (uint32_t level = 0; level < levels; level++) {
        struct symbol_row symbol = translate_symbol(adding, address, level);

        symbol.address_id = row.id;
        batch_put_symbol(adding->batch, &symbol);
    }
}

static void add_stacks(struct adding *adding)
{
    struct map *known = &adding->shared->stacks;
    AUTO_FREE struct stack_node *added = memory_resize(NULL, adding->stacks.nodes.count, sizeof *added);
    uint32_t first_id = (uint32_t)known->count + 1;
    uint32_t count = 0;

    for (size_t old_id = 1; old_id < adding->stacks.nodes.count; old_id++) {
        struct stack_node old = adding->stacks.nodes.items[old_id];
        struct stack_node node = {new_id(adding, ID_STACK, old.parent), new_id(adding, ID_ADDRESS, old.address_id)};
        uint32_t id = map_number(known, map_key_of_pair(node.parent, node.address_id));

        if (id == first_id + count)
            added[count++] = node;
        *VECTOR_ADD(&adding->source->ids[ID_STACK]) = id;
    }
    for (uint32_t done = 0; done < count; done += NODES_PER_BLOB)
        batch_put_stack_blob(adding->batch, first_id + done, added + done, MIN(count - done, NODES_PER_BLOB));
}

bool shared_rows_add(struct shared_rows *shared, struct source *source, struct batch *batch, struct error *error)
{
    CLEANUP(adding_deinit) struct adding adding = {.shared = shared, .source = source, .batch = batch};

    if (!stack_tree_load(&adding.stacks, source->recording, error))
        return false;
    for (size_t kind = 0; kind < ID_KINDS; kind++)
        *VECTOR_ADD(&source->ids[kind]) = 0;
    add_strings(&adding);
    add_binaries(&adding);
    for (size_t old_id = 1; old_id < adding.stacks.addresses.count; old_id++)
        add_address(&adding, &adding.stacks.addresses.items[old_id]);
    add_stacks(&adding);
    return true;
}

void shared_rows_deinit(struct shared_rows *shared)
{
    interner_deinit(&shared->strings);
    interner_deinit(&shared->binaries);
    interner_deinit(&shared->addresses);
    map_deinit(&shared->stacks);
}
