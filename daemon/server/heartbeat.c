#include "daemon/server/heartbeat.h"

#include <uv.h>

#include "base/mutex.h"

struct heartbeat {
    uv_thread_t thread;
    uv_mutex_t lock;
    uv_cond_t has_sources;
    VECTOR(struct source *) sources;
};

static void beat_for_ever(void *argument)
{
    struct heartbeat *heartbeat = argument;

    for (;;) {
        uv_mutex_lock(&heartbeat->lock);
        while (!heartbeat->sources.count)
            uv_cond_wait(&heartbeat->has_sources, &heartbeat->lock);
        VECTOR_EACH (source, &heartbeat->sources)
            (*source)->methods->beat(*source);
        uv_mutex_unlock(&heartbeat->lock);
        uv_sleep(WIRE_HEARTBEAT_MS);
    }
}

struct heartbeat *heartbeat_start(void)
{
    struct heartbeat *heartbeat = memory_allocate(1, sizeof *heartbeat);

    if (uv_mutex_init(&heartbeat->lock) || uv_cond_init(&heartbeat->has_sources) ||
        uv_thread_create(&heartbeat->thread, beat_for_ever, heartbeat)) {
        free(heartbeat);
        return NULL;
    }
    return heartbeat;
}

void heartbeat_add(struct heartbeat *heartbeat, struct source *source)
{
    source->methods->beat(source);
    AUTO_LOCK(&heartbeat->lock);
    *VECTOR_ADD(&heartbeat->sources) = source;
    uv_cond_signal(&heartbeat->has_sources);
}

void heartbeat_remove(struct heartbeat *heartbeat, const struct source *source)
{
    AUTO_LOCK(&heartbeat->lock);
    VECTOR_KEEP_IF(other, &heartbeat->sources, *other != source);
}
