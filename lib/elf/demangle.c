#include "elf/demangle.h"

#include <ctype.h>
#include <setjmp.h>

/* Keeps libiberty.h from declaring a basename that conflicts with glibc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/bytes.h"

#define ELLIPSIS "..."

/* libiberty's printer puts up to 64 bytes on the stack for each pair of a template and a reference to a parameter. */
enum { MAX_TEMPLATE_REFERENCE_PAIRS = 48 * 1024 };

static const struct clone_suffix {
    const char *text;
    bool needs_number;
} clone_suffixes[] = {
    {".cold", false}, {".localalias", false}, {".isra", true},        {".constprop", true},
    {".part", true},  {".clone", true},       {".lto_priv", true},    {"._omp_fn", true},
    {".llvm", true},  {".__uniq", true},      {".specialized", true},
};

struct output {
    struct buffer text;
    jmp_buf full;
};

bool symbol_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static size_t without_last_suffix(const char *symbol, size_t length)
{
    size_t end = length;

    while (end && isdigit((unsigned char)symbol[end - 1]))
        end--;
    bool numbered = end && end < length && symbol[end - 1] == '.';
    end = numbered ? end - 1 : length;
    for (size_t index = 0; index < ARRAY_LENGTH(clone_suffixes); index++) {
        const struct clone_suffix *suffix = &clone_suffixes[index];
        size_t size = strlen(suffix->text);

        if ((numbered || !suffix->needs_number) && size < end && memcmp(symbol + end - size, suffix->text, size) == 0)
            return end - size;
    }
    return length;
}

size_t symbol_base_length(const char *symbol)
{
    size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;

    if (!memchr(symbol, '.', length))
        return length;
    while (without_last_suffix(symbol, length) < length)
        length = without_last_suffix(symbol, length);
    return length;
}

/* libiberty's own limit refuses every name over 1,024 bytes, which real templates exceed. Without it, the parser's
 * stack grows with the length of the name, and the printer's with templates times references, overestimated here. */
static bool fits_on_stack(const char *symbol)
{
    size_t templates = 0;
    size_t references = 0;

    for (const char *next = symbol; *next; next++) {
        if (next[0] == 'I')
            templates++;
        if ((next[0] == 'R' || next[0] == 'O') && (next[1] == 'T' || next[1] == 'S'))
            references++;
    }
    return templates * references <= MAX_TEMPLATE_REFERENCE_PAIRS;
}

/* Back references let a short name expand exponentially, and longjmp is the only way to stop the printer. */
static void collect(const char *text, size_t size, void *context)
{
    struct output *output = context;
    size_t room = DEMANGLE_MAX_OUTPUT - output->text.count;

    buffer_put(&output->text, text, MIN(size, room));
    if (size > room)
        longjmp(output->full, 1);
}

static bool demangle_into(struct output *output, const char *symbol)
{
    if (setjmp(output->full)) {
        buffer_put(&output->text, ELLIPSIS, strlen(ELLIPSIS));
        return true;
    }
    /* Rust goes first, since its legacy names are valid C++ too. */
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, collect, output))
        return true;
    output->text.count = 0;
    return fits_on_stack(symbol) &&
           cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, collect,
                                      output);
}

char *symbol_demangle(const char *symbol)
{
    size_t length = symbol_base_length(symbol);
    char *base = memcpy(memory_allocate(length + 1, 1), symbol, length);
    struct output output = {0};

    if (!symbol_is_mangled(base) || length > DEMANGLE_MAX_INPUT || !demangle_into(&output, base) ||
        !output.text.count) {
        buffer_deinit(&output.text);
        return base;
    }
    free(base);
    buffer_put(&output.text, "", 1);
    return memory_resize(output.text.items, output.text.count, 1);
}
