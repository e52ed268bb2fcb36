#include "daemon/inspect/oom_watch.h"

#include <pthread.h>
#include <sys/queue.h>

#include "process/proc.h"
#include "process/timebase.h"

enum { POLL_INTERVAL_MS = 250, MOST_CGROUPS = 64, CANDIDATE_WAIT_US = 150000 };

/* How many of a cgroup's OOM kills have been attributed to a process. Each is attributed only once, since a launcher
 * often answers the death of one worker by killing the rest. */
struct explained_kills {
    char *folder;
    int64_t kills;
};

/* A process that has died, and may be the victim of an OOM kill. */
struct candidate {
    const char *folder;
    uint64_t bytes;
    LIST_ENTRY(candidate) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct explained_kills records[MOST_CGROUPS];
static size_t records_made;
static LIST_HEAD(, candidate) candidates;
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

void oom_watch_poll(struct oom_watch *watch, int32_t pid)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (timebase_now_ms() < watch->next_poll_ms)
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
    if (watch->limit_bytes)
        watch->room_bytes = cgroup_find_room(&watch->own.cgroup);
    watch->next_poll_ms = timebase_now_ms() + POLL_INTERVAL_MS;
}

/* Called with the lock held. */
static struct explained_kills *find_explained_kills(const char *folder)
{
    for (size_t index = 0; index < MIN(records_made, MOST_CGROUPS); index++)
        if (strcmp(records[index].folder, folder) == 0)
            return &records[index];
    struct explained_kills *record = &records[records_made++ % MOST_CGROUPS];
    free(record->folder);
    *record = (struct explained_kills){.folder = text_copy(folder)};
    return record;
}

/* The daemon's threads for processes that die together come here in any order. So each waits for the others, and the
 * kills go to the largest processes, since those are the ones that the kernel chooses. */
static enum killer attribute_kill(const struct oom_count *count, uint64_t bytes)
{
    int64_t kills = cgroup_count_oom_kills(&count->cgroup);
    struct candidate own = {.folder = count->cgroup.folder, .bytes = bytes};

    if (kills < 0 || count->survived < 0)
        return KILLER_UNKNOWN;
    if (kills <= count->survived)
        return KILLER_OTHER;
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&candidates, &own, link);
    pthread_mutex_unlock(&lock);
    usleep(CANDIDATE_WAIT_US);
    kills = MAX(kills, cgroup_count_oom_kills(&count->cgroup));
    pthread_mutex_lock(&lock);
    struct explained_kills *record = find_explained_kills(count->cgroup.folder);
    /* A count that has fallen belongs to a new cgroup of the same name. */
    int64_t explained = MAX(record->kills <= kills ? record->kills : 0, count->survived);
    int64_t larger = 0;
    for (const struct candidate *other = LIST_FIRST(&candidates); other; other = LIST_NEXT(other, link))
        if (other->bytes > bytes && strcmp(other->folder, own.folder) == 0)
            larger++;
    bool is_victim = kills > explained + larger;
    if (is_victim)
        record->kills = explained + 1;
    LIST_REMOVE(&own, link);
    pthread_mutex_unlock(&lock);
    return is_victim ? KILLER_OOM : KILLER_OTHER;
}

enum killer oom_watch_find_killer(struct oom_watch *watch, uint64_t bytes)
{
    /* The limit may have been changed, and the cgroup may be gone. */
    if (cgroup_count_oom_kills(&watch->own.cgroup) >= 0)
        watch->limit_bytes = cgroup_find_limit(&watch->own.cgroup);
    enum killer killer = attribute_kill(&watch->own, bytes);
    return killer == KILLER_UNKNOWN ? attribute_kill(&watch->parent, bytes) : killer;
}

void oom_watch_deinit(struct oom_watch *watch)
{
    free(watch->membership);
    cgroup_deinit(&watch->own.cgroup);
    cgroup_deinit(&watch->parent.cgroup);
    *watch = (struct oom_watch){0};
}
