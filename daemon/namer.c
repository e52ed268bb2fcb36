#include "daemon/namer.h"

#include <uv.h>

#include "base/interner.h"
#include "store/stacks.h"

enum { ADDRESSES_PER_ROUND = 4096, PAUSE_NS = 20000000, STACK_SIZE = 16 << 20 /* for the demangler */ };

static const char *const marker_names[WIRE_MARKER_COUNT] = {
    [CATALOG_OTHER_THREAD] = MARKER_OTHER_THREAD,
    [WIRE_FRAME_CUT] = "[stack cut]",
    [WIRE_FRAME_NO_DATA] = "[no unwind data]",
};

struct namer {
    struct catalog *catalog;
    struct scribe *scribe;
    uv_thread_t thread;
    uv_mutex_t lock;
    uv_cond_t woken;
    bool finishing;
    _Atomic size_t named;

    /* For the thread alone. */
    uint32_t earlier_strings;
    struct interner strings;
    struct batch batch;
    VECTOR(struct symbol_row) symbols;
    struct address_row addresses[ADDRESSES_PER_ROUND];
};

static uint32_t string_id(struct namer *namer, const char *text)
{
    size_t known = namer->strings.strings.count;
    uint32_t id = interner_add_text(&namer->strings, text);

    if (id > known)
        batch_put_string(&namer->batch, namer->earlier_strings + id, text);
    return id ? namer->earlier_strings + id : 0;
}

static void look_up(struct namer *namer, struct binary *elf, const struct address_row *address)
{
    struct source_frame frames[BINARY_MAX_INLINE_DEPTH];
    size_t count = binary_lookup(elf, address->offset, frames);

    for (size_t level = 0; level < count; level++)
        *VECTOR_ADD(&namer->symbols) = (struct symbol_row){
            .address_id = address->id,
            .level = (uint32_t)level,
            .function_id = string_id(namer, frames[level].function),
            .file_id = string_id(namer, frames[level].file),
            .line = frames[level].line,
            .inlined = level + 1 < count,
        };
}

/* The addresses are all in one binary. Their names count only if the file was the same afterwards. */
static void name_in_binary(struct namer *namer, const struct address_row *addresses, size_t count)
{
    struct catalog_binary *binary = catalog_binary(namer->catalog, addresses->binary_id);
    bool readable = binary->elf && !binary->rewritten && credentials_assume(binary->has_user ? &binary->user : NULL);

    for (size_t index = 0; readable && index < count; index++)
        look_up(namer, binary->elf, &addresses[index]);
    credentials_drop();
    if (readable && !binary_is_unchanged(binary->elf)) {
        binary->rewritten = true;
        binary->problem = text_copy("its file was written over while it was loaded");
        namer->symbols.count = 0;
    }
    if (binary->problem)
        scribe_warn(namer->scribe, 0, false, "names in %s are missing, so offsets stand in for them: %s", binary->path,
                    binary->problem);
    free(binary->problem);
    binary->problem = NULL;
}

static void name_without_binary(struct namer *namer, const struct address_row *addresses, size_t count)
{
    for (const struct address_row *address = addresses; address < addresses + count; address++) {
        struct python_line line = {0};

        if (address->python)
            line = catalog_python_line(namer->catalog, address->offset);
        else if (address->offset < WIRE_MARKER_COUNT)
            line.function = marker_names[address->offset];
        if (line.function)
            *VECTOR_ADD(&namer->symbols) = (struct symbol_row){.address_id = address->id,
                                                               .function_id = string_id(namer, line.function),
                                                               .file_id = string_id(namer, line.file),
                                                               .line = line.line};
    }
}

static int compare_addresses(const void *left, const void *right)
{
    const struct address_row *one = left;
    const struct address_row *other = right;

    if (one->binary_id != other->binary_id)
        return one->binary_id < other->binary_id ? -1 : 1;
    return one->id < other->id ? -1 : 1;
}

static size_t name_round(struct namer *namer)
{
    struct address_row *addresses = namer->addresses;
    size_t count = catalog_copy_addresses(namer->catalog, namer->named, addresses, ADDRESSES_PER_ROUND);

    if (!count)
        return 0;
    qsort(addresses, count, sizeof *addresses, compare_addresses);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && addresses[end].binary_id == addresses[start].binary_id)
            end++;
        namer->symbols.count = 0;
        (addresses[start].binary_id ? name_in_binary : name_without_binary)(namer, addresses + start, end - start);
        VECTOR_EACH (symbol, &namer->symbols)
            batch_put_symbol(&namer->batch, symbol);
    }
    scribe_submit_names(namer->scribe, &namer->batch, namer->named + count);
    namer->named += count;
    return count;
}

static void name_addresses(void *argument)
{
    struct namer *namer = argument;

    for (bool finishing = false; !finishing;) {
        uv_mutex_lock(&namer->lock);
        if (!namer->finishing)
            uv_cond_timedwait(&namer->woken, &namer->lock, PAUSE_NS);
        finishing = namer->finishing;
        uv_mutex_unlock(&namer->lock);
        while (name_round(namer) == ADDRESSES_PER_ROUND)
            ;
    }
}

struct namer *namer_start(struct catalog *catalog, struct scribe *scribe, uint32_t earlier_strings)
{
    struct namer *namer = memory_allocate(1, sizeof *namer);
    uv_thread_options_t options = {.flags = UV_THREAD_HAS_STACK_SIZE, .stack_size = STACK_SIZE};

    namer->catalog = catalog;
    namer->scribe = scribe;
    namer->earlier_strings = earlier_strings;
    if (uv_mutex_init(&namer->lock) || uv_cond_init(&namer->woken) ||
        uv_thread_create_ex(&namer->thread, &options, name_addresses, namer)) {
        free(namer);
        return NULL;
    }
    return namer;
}

size_t namer_backlog(struct namer *namer)
{
    size_t named = namer->named;

    return catalog_address_count(namer->catalog) - named;
}

void namer_finish(struct namer *namer)
{
    uv_mutex_lock(&namer->lock);
    namer->finishing = true;
    uv_cond_signal(&namer->woken);
    uv_mutex_unlock(&namer->lock);
    uv_thread_join(&namer->thread);
}
