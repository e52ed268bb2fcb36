#include "daemon/symbols/symbolizer.h"

#include <uv.h>

#include "base/sort.h"
#include "store/stacks.h"

enum { ADDRESSES_PER_ROUND = 4096, PAUSE_NS = 20000000, STACK_SIZE = 16 << 20 /* for the demangler */ };

static const char *const marker_names[WIRE_MARKER_COUNT] = {
    [STACK_TABLE_OTHER_THREAD] = MARKER_OTHER_THREAD,
    [WIRE_FRAME_CUT] = "[stack cut]",
    [WIRE_FRAME_NO_DATA] = "[no unwind data]",
};

struct symbolizer {
    struct stack_table *stack_table;
    names_sink *sink;
    void *context;
    uv_thread_t thread;
    uv_mutex_t lock;
    uv_cond_t woken;
    bool finishing;
    _Atomic size_t named;

    /* Only the symbolizer's thread uses these. */
    uint32_t earlier_strings;
    struct interner strings;
    struct batch batch;
    VECTOR(struct symbol_row) symbols;
    struct address_row addresses[ADDRESSES_PER_ROUND];
};

static uint32_t string_id(struct symbolizer *symbolizer, const char *text)
{
    size_t known = symbolizer->strings.strings.count;
    uint32_t id = interner_add_text(&symbolizer->strings, text);

    if (id > known)
        batch_put_string(&symbolizer->batch, symbolizer->earlier_strings + id, text);
    return id ? symbolizer->earlier_strings + id : 0;
}

static void look_up(struct symbolizer *symbolizer, struct binary *elf, const struct address_row *address)
{
    struct source_frame frames[MAX_INLINE_DEPTH];
    size_t count = binary_lookup(elf, address->offset, frames);

    for (size_t level = 0; level < count; level++)
        *VECTOR_ADD(&symbolizer->symbols) = (struct symbol_row){
            .address_id = address->id,
            .level = (uint32_t)level,
            .function_id = string_id(symbolizer, frames[level].function),
            .file_id = string_id(symbolizer, frames[level].file),
            .line = frames[level].line,
            .inlined = level + 1 < count,
        };
}

/* The addresses are all in one binary. Their names are dropped if the file was written over meanwhile. */
static void name_in_binary(struct symbolizer *symbolizer, const struct address_row *addresses, size_t count)
{
    struct stack_table_binary *binary = stack_table_binary(symbolizer->stack_table, addresses->binary_id);
    bool readable = binary->elf && !binary->rewritten && credentials_assume(binary->has_user ? &binary->user : NULL);

    for (size_t index = 0; readable && index < count; index++)
        look_up(symbolizer, binary->elf, &addresses[index]);
    credentials_drop();
    if (readable && !binary_is_unchanged(binary->elf)) {
        binary->rewritten = true;
        binary->problem = text_copy("its file was written over while it was loaded");
        symbolizer->symbols.count = 0;
    }
    if (!binary->problem)
        return;
    AUTO_FREE char *message =
        text_format("names in %s are missing, so offsets stand in for them: %s", binary->path, binary->problem);
    batch_put_warning(&symbolizer->batch, &(struct warning_row){0, false, message});
    free(binary->problem);
    binary->problem = NULL;
}

static void name_without_binary(struct symbolizer *symbolizer, const struct address_row *addresses, size_t count)
{
    for (const struct address_row *address = addresses; address < addresses + count; address++) {
        struct python_line line = {0};

        if (address->python)
            line = stack_table_python_line(symbolizer->stack_table, address->offset);
        else if (address->offset < WIRE_MARKER_COUNT)
            line.function = marker_names[address->offset];
        if (line.function)
            *VECTOR_ADD(&symbolizer->symbols) = (struct symbol_row){.address_id = address->id,
                                                                    .function_id = string_id(symbolizer, line.function),
                                                                    .file_id = string_id(symbolizer, line.file),
                                                                    .line = line.line};
    }
}

static int compare_addresses(const void *left, const void *right)
{
    const struct address_row *one = left;
    const struct address_row *other = right;

    return ASCENDING(one->binary_id, other->binary_id) ?: ASCENDING(one->id, other->id);
}

static size_t name_round(struct symbolizer *symbolizer)
{
    struct address_row *addresses = symbolizer->addresses;
    size_t count =
        stack_table_copy_addresses(symbolizer->stack_table, symbolizer->named, addresses, ADDRESSES_PER_ROUND);

    if (!count)
        return 0;
    qsort(addresses, count, sizeof *addresses, compare_addresses);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && addresses[end].binary_id == addresses[start].binary_id)
            end++;
        symbolizer->symbols.count = 0;
        if (addresses[start].binary_id)
            name_in_binary(symbolizer, addresses + start, end - start);
        else
            name_without_binary(symbolizer, addresses + start, end - start);
        VECTOR_EACH (symbol, &symbolizer->symbols)
            batch_put_symbol(&symbolizer->batch, symbol);
    }
    symbolizer->sink(symbolizer->context, &symbolizer->batch, symbolizer->named + count);
    symbolizer->named += count;
    return count;
}

static void name_addresses(void *argument)
{
    struct symbolizer *symbolizer = argument;

    for (bool finishing = false; !finishing;) {
        uv_mutex_lock(&symbolizer->lock);
        if (!symbolizer->finishing)
            uv_cond_timedwait(&symbolizer->woken, &symbolizer->lock, PAUSE_NS);
        finishing = symbolizer->finishing;
        uv_mutex_unlock(&symbolizer->lock);
        while (name_round(symbolizer) == ADDRESSES_PER_ROUND)
            ;
    }
}

struct symbolizer *symbolizer_start(struct stack_table *stack_table, uint32_t earlier_strings, names_sink *sink,
                                    void *context)
{
    struct symbolizer *symbolizer = memory_allocate(1, sizeof *symbolizer);
    uv_thread_options_t options = {.flags = UV_THREAD_HAS_STACK_SIZE, .stack_size = STACK_SIZE};

    symbolizer->stack_table = stack_table;
    symbolizer->sink = sink;
    symbolizer->context = context;
    symbolizer->earlier_strings = earlier_strings;
    if (uv_mutex_init(&symbolizer->lock) || uv_cond_init(&symbolizer->woken) ||
        uv_thread_create_ex(&symbolizer->thread, &options, name_addresses, symbolizer)) {
        free(symbolizer);
        return NULL;
    }
    return symbolizer;
}

size_t symbolizer_backlog(struct symbolizer *symbolizer)
{
    size_t named = symbolizer->named;

    return stack_table_address_count(symbolizer->stack_table) - named;
}

void symbolizer_finish(struct symbolizer *symbolizer)
{
    uv_mutex_lock(&symbolizer->lock);
    symbolizer->finishing = true;
    uv_cond_signal(&symbolizer->woken);
    uv_mutex_unlock(&symbolizer->lock);
    uv_thread_join(&symbolizer->thread);
}
