#include "daemon/inspect/oom_watch.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "process/proc.h"
#include "process/timebase.h"

enum { LOOK_INTERVAL_MS = 250, MOST_CLAIMS = 64, RIVAL_TIMEOUT_US = 150000 };

/* How many of a cgroup's kills are accounted for. A launcher often answers the death of one worker by killing the rest.
 */
struct claim {
    char *folder;
    int64_t kills;
};

/* A process that has died, and may claim a kill. */
struct rival {
    const char *folder;
    uint64_t bytes;
    LIST_ENTRY(rival) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct claim claims[MOST_CLAIMS];
static size_t claims_made;
static LIST_HEAD(, rival) rivals;
static char *mounts;

static void read_mounts(void)
{
    mounts = proc_read(getpid(), "mountinfo", NULL);
}

static struct oom_count start_count(struct cgroup cgroup)
{
    int64_t kills = cgroup_count_oom_kills(&cgroup);

    return (struct oom_count){cgroup, kills, kills};
}

static void update_count(struct oom_count *count)
{
    int64_t kills = cgroup_count_oom_kills(&count->cgroup);

    count->survived = count->latest;
    count->latest = MAX(count->latest, kills);
}

void oom_watch_look(struct oom_watch *watch, int32_t pid)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (timebase_now_ms() < watch->next_look_ms)
        return;
    AUTO_FREE char *membership = proc_read(pid, "cgroup", NULL);
    if (membership && (!watch->membership || strcmp(membership, watch->membership) != 0)) {
        pthread_once(&once, read_mounts);
        oom_watch_deinit(watch);
        watch->membership = text_copy(membership);
        watch->own = start_count(cgroup_find(membership, mounts));
        watch->parent = start_count(cgroup_find_parent(&watch->own.cgroup));
        watch->limit_bytes = cgroup_find_limit(&watch->own.cgroup);
    } else {
        update_count(&watch->own);
        update_count(&watch->parent);
    }
    watch->next_look_ms = timebase_now_ms() + LOOK_INTERVAL_MS;
}

/* Called with the lock held. */
static struct claim *find_claim(const char *folder)
{
    for (size_t index = 0; index < MIN(claims_made, MOST_CLAIMS); index++)
        if (strcmp(claims[index].folder, folder) == 0)
            return &claims[index];
    struct claim *claim = &claims[claims_made++ % MOST_CLAIMS];
    free(claim->folder);
    *claim = (struct claim){.folder = text_copy(folder)};
    return claim;
}

/* Called with the lock held. */
static int64_t count_larger_rivals(const struct rival *own)
{
    int64_t count = 0;

    for (const struct rival *rival = LIST_FIRST(&rivals); rival; rival = LIST_NEXT(rival, link))
        count += rival->bytes > own->bytes && strcmp(rival->folder, own->folder) == 0;
    return count;
}

/* The readers of processes that die together come here in any order. So each waits for the others, and the kills go to
 * the largest, as the kernel chooses. */
static enum killer claim_kill(const struct oom_count *count, uint64_t bytes)
{
    int64_t kills = cgroup_count_oom_kills(&count->cgroup);
    struct rival own = {.folder = count->cgroup.folder, .bytes = bytes};

    if (kills < 0 || count->survived < 0)
        return KILLER_UNKNOWN;
    if (kills <= count->survived)
        return KILLER_OTHER;
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&rivals, &own, link);
    pthread_mutex_unlock(&lock);
    usleep(RIVAL_TIMEOUT_US);
    kills = MAX(kills, cgroup_count_oom_kills(&count->cgroup));
    pthread_mutex_lock(&lock);
    struct claim *claim = find_claim(count->cgroup.folder);
    /* A count that has fallen belongs to a new cgroup of the same name. */
    int64_t explained = MAX(claim->kills <= kills ? claim->kills : 0, count->survived);
    bool is_victim = kills > explained + count_larger_rivals(&own);
    if (is_victim)
        claim->kills = explained + 1;
    LIST_REMOVE(&own, link);
    pthread_mutex_unlock(&lock);
    return is_victim ? KILLER_OOM : KILLER_OTHER;
}

enum killer oom_watch_find_killer(struct oom_watch *watch, uint64_t bytes)
{
    /* The limit may have been changed, and the cgroup may be gone. */
    if (cgroup_count_oom_kills(&watch->own.cgroup) >= 0)
        watch->limit_bytes = cgroup_find_limit(&watch->own.cgroup);
    enum killer killer = claim_kill(&watch->own, bytes);
    if (killer == KILLER_UNKNOWN)
        return claim_kill(&watch->parent, bytes);
    return killer;
}

void oom_watch_deinit(struct oom_watch *watch)
{
    free(watch->membership);
    cgroup_deinit(&watch->own.cgroup);
    cgroup_deinit(&watch->parent.cgroup);
    *watch = (struct oom_watch){0};
}
