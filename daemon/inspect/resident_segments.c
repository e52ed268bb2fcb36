#include "daemon/inspect/resident_series.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/constants.h"
#include "base/text.h"
#include "process/proc.h"
#include "process/timebase.h"

enum { BLOCK_SIZE = 512, START_MARGIN_SECONDS = 2 };

struct segment_search {
    struct resident_log *log;
    struct map mapped;    /* the inodes of the segments that the process still maps, as a set */
    int32_t tid;          /* any living thread of the process */
    int folder;           /* the process's /dev/shm */
    int64_t started_unix; /* when the process started, in seconds */
};

static void add_segment(struct resident_log *log, enum segment_kind kind, uint32_t stack_id, uint64_t size,
                        uint64_t resident_bytes)
{
    resident_log_add(log, (struct resident_key){.kind = RESIDENT_SEGMENTS, .number = kind, .stack_id = stack_id},
                     segment_kind_names[kind], (struct resident_point){0, 1, size, resident_bytes});
}

static bool is_segment(int folder, const char *path, int flags, const struct segment *segment, struct stat *status)
{
    return fstatat(folder, path, status, flags) == 0 && status->st_ino == segment->inode &&
           status->st_dev == segment->device;
}

/* The descriptor may have been reused for a file on a server that does not answer, so its link is read first. */
static bool is_held_open(const struct segment_search *search, const struct segment *segment, struct stat *status)
{
    AUTO_FREE char *link = text_format("/proc/%d/fd/%d", search->tid, segment->descriptor);
    char start[sizeof WIRE_SHM_FOLDER] = {0};

    return readlink(link, start, sizeof start - 1) > 0 &&
           (text_starts_with(start, WIRE_SHM_FOLDER) || text_starts_with(start, WIRE_MEMFD_PREFIX)) &&
           is_segment(AT_FDCWD, link, 0, segment, status);
}

static bool visit_segment(void *context, const struct segment *segment)
{
    const struct segment_search *search = context;
    struct stat status;

    if (map_get(&search->mapped, segment->inode))
        return true;
    bool is_named = segment->name && is_segment(search->folder, segment->name, AT_SYMLINK_NOFOLLOW, segment, &status);
    /* A segment that has not changed since the process started was made by another, and was only read. */
    if ((!is_named && !is_held_open(search, segment, &status)) || status.st_ctime < search->started_unix)
        return false;
    add_segment(search->log, is_named ? SEGMENT_NAMED : SEGMENT_OPEN, segment->stack_id, (uint64_t)status.st_size,
                (uint64_t)status.st_blocks * BLOCK_SIZE);
    return true;
}

static void measure_files(struct resident_log *log, struct traced_process *process, const struct address_space *space)
{
    int64_t age_seconds = (timebase_now_ms() - process->row.started_ms) / MS_PER_SECOND;
    struct segment_search search = {.log = log,
                                    .tid = space->living_tid,
                                    .folder = -1,
                                    .started_unix = time(NULL) - age_seconds - START_MARGIN_SECONDS};

    VECTOR_EACH (area, &space->areas)
        if (area->kind == AREA_SHARED)
            map_put(&search.mapped, area->inode, 1);
    if (credentials_assume(process->user)) {
        search.folder = proc_open(search.tid, O_PATH | O_DIRECTORY, "root" WIRE_SHM_FOLDER);
        segments_review(&process->segments, process->row.id, visit_segment, &search);
    }
    credentials_drop();
    cleanup_close(&search.folder);
    map_deinit(&search.mapped);
}

/* The kernel lists the segments of shmget, each with the pid that made it. */
static void measure_sysv(struct resident_log *log, int32_t pid)
{
    enum { SIZE = 3, MAKER = 4, ATTACHMENTS = 6, RESIDENT = 14, FIELDS };
    FILE *file = fopen("/proc/sysvipc/shm", "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;

    if (!file)
        return;
    while (getline(&line, &capacity, file) > 0) {
        uint64_t fields[FIELDS];
        char *rest = line;

        for (size_t field = 0; field < FIELDS; field++)
            fields[field] = strtoull(rest, &rest, DECIMAL);
        if (fields[MAKER] == (uint64_t)pid && !fields[ATTACHMENTS])
            add_segment(log, SEGMENT_SYSV, 0, fields[SIZE], fields[RESIDENT]);
    }
    fclose(file);
}

void resident_segments_measure(struct resident_log *log, struct traced_process *process,
                               const struct address_space *space)
{
    if (process->segments.list.count)
        measure_files(log, process, space);
    measure_sysv(log, process->row.pid);
}
