#include "daemon/traced/segments.h"

#include "base/mutex.h"
#include "base/text.h"

enum { MOST_OF_PROCESS = 1 << 16, MOST_CLAIMS = 1 << 20 };

/* The process that each segment counts for. A claim outlives its process, as the segment may. */
static struct map claims;
static pthread_mutex_t claims_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t identify(uint64_t device, uint64_t inode)
{
    return hash_integer(device) ^ inode;
}

static bool claim(uint64_t identity, uint32_t process_id, bool is_maker)
{
    AUTO_LOCK(&claims_lock);
    if (claims.count == MOST_CLAIMS)
        map_deinit(&claims);
    uint32_t owner = map_get(&claims, identity);
    if (!owner || is_maker) {
        owner = process_id;
        map_put(&claims, identity, owner);
    }
    return owner == process_id;
}

static void give_up_claim(uint64_t identity)
{
    AUTO_LOCK(&claims_lock);
    map_remove(&claims, identity);
}

void segments_add(struct segments *segments, uint32_t process_id, const struct wire_segment *segment, const char *path,
                  uint32_t stack_id)
{
    uint64_t identity = identify(segment->device, segment->inode);
    const char *name = text_starts_with(path, WIRE_SHM_FOLDER) ? path + strlen(WIRE_SHM_FOLDER) : NULL;

    if (segments->list.count == MOST_OF_PROCESS || map_get(&segments->known, identity) ||
        !claim(identity, process_id, segment->is_empty))
        return;
    map_put(&segments->known, identity, 1);
    /* The daemon will look the name up in /dev/shm, and one with a slash could lead out of that folder. */
    *VECTOR_ADD(&segments->list) =
        (struct segment){segment->device, segment->inode, name && !strchr(name, '/') ? text_copy(name) : NULL,
                         segment->descriptor, stack_id};
}

void segments_review(struct segments *segments, uint32_t process_id, segment_visitor *visit, void *context)
{
    size_t kept = 0;

    VECTOR_EACH (segment, &segments->list) {
        uint64_t identity = identify(segment->device, segment->inode);
        bool is_own = claim(identity, process_id, false);

        if (is_own && visit(context, segment)) {
            segments->list.items[kept++] = *segment;
            continue;
        }
        if (is_own)
            give_up_claim(identity);
        map_remove(&segments->known, identity);
        free(segment->name);
    }
    segments->list.count = kept;
}

void segments_deinit(struct segments *segments)
{
    VECTOR_EACH (segment, &segments->list)
        free(segment->name);
    VECTOR_FREE(&segments->list);
    map_deinit(&segments->known);
}
