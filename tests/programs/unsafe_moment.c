/* unsafe_moment PLACE [PLUGIN]: a puppet that waits for its first order where no thread may be borrowed. */
#include <link.h>
#include <malloc.h>

#include "puppet.h"

/* The plugin `slow_constructor` calls this too. */
void linger(void);
void linger(void)
{
    struct order order;

    CHECK(take_order(&order));
    if (is(order.verb, "exec"))
        CHECK(execl(order.operand, order.operand, NULL) == 0);
}

static int linger_in_loader(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module;
    (void)size;
    linger();
    return !unused;
}

/* malloc_stats writes while it holds an arena's lock. */
static ssize_t linger_in_allocator(void *unused, const char *text, size_t size)
{
    static bool has_lingered;

    (void)unused;
    (void)text;
    if (!has_lingered)
        linger();
    has_lingered = true;
    return (ssize_t)size;
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

int main(int count, char **arguments)
{
    struct order order;

    CHECK(count > 1);
    if (strstr(arguments[1], "beside-idle-thread"))
        start_thread(idle, NULL, 0);
    if (strstr(arguments[1], "constructor")) {
        open_plugin(arguments[2]);
    } else if (strstr(arguments[1], "module-list")) {
        dl_iterate_phdr(linger_in_loader, NULL);
    } else {
        FILE *original = stderr;

        stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = linger_in_allocator});
        setbuf(stderr, NULL);
        malloc_stats();
        stderr = original;
    }
    while (take_order(&order))
        LEAK(LEAKS, 63); /* @leak */
    return PUPPET_STATUS;
}
