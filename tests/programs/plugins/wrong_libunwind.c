/* Stands in for the libunwind that the self-check asks, and gets the outermost frame of every stack wrong. */
#include <execinfo.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#define QUOTE(name) #name
#define UNUSED_EXPORT(variable, name) void *variable __asm__(QUOTE(name)) // NOLINT(bugprone-macro-parentheses)

UNUSED_EXPORT(initialize, unw_init_local);
UNUSED_EXPORT(step, unw_step);
UNUSED_EXPORT(get_register, unw_get_reg);
UNUSED_EXPORT(flush_cache, unw_flush_cache);
UNUSED_EXPORT(address_space, unw_local_addr_space);

int unw_backtrace(void **frames, int limit)
{
    int count = backtrace(frames, limit);

    if (count > 0 && count < limit)
        frames[count - 1] = frames[0];
    return count;
}
