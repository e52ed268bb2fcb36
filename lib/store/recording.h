/* A recording, open for reading. Everything read through it belongs to one moment, even while the daemon writes on;
 * close it soon, since an open reader makes the daemon's log grow.
 *
 * The small tables are loaded at once, and checked: every id in them names a row that exists. */
#pragma once

#include "base/interner.h"
#include "store/format/database.h"
#include "store/model.h"

struct process {
    struct process_row row;
    const char *title;                 /* "pid 12", or as much of "pid 12 (rank 3 on node2)" as tells it apart */
    VECTOR(struct heap_row) heaps;     /* by number */
    VECTOR(struct thread_row) threads; /* by number less one */
    VECTOR(struct module_row) modules; /* in the order of loading */
};

struct recording {
    const char *path;
    const char *host;
    const char *socket; /* where its daemon listens or last listened; may be NULL */
    int64_t started_unix_ms;
    int64_t committed_unix_ms; /* when its daemon last wrote to it */
    int64_t duration_ms;
    bool finished;           /* its daemon closed it */
    bool complete;           /* nothing was lost; otherwise `warnings` says what */
    bool estimated;          /* some process was sampled */
    bool being_written;      /* a daemon is still at work on it */
    bool scans_only_at_exit; /* that daemon cannot scan a process that is running */
    bool has_ranks;
    bool has_several_hosts;
    VECTOR(struct process) processes;   /* by id less one */
    VECTOR(struct binary_row) binaries; /* by id less one */
    VECTOR(struct warning_row) warnings;
    VECTOR(struct mark_row) marks; /* in the order of time */

    /* If set, this is called for each warning that recording_add_warning adds after the recording was opened. */
    void (*on_warning)(void *context, const char *message);
    void *warning_context;

    /* For the store alone. */
    struct database database;
    bool owns_connection;
    bool stores_secrets; /* the file's command lines show secrets, which those in `processes` hide */
    struct interner texts;
};

struct recording *recording_open(const char *path, struct error *error);
/* For the daemon that is writing `path`, which must not open the file by any other means. */
struct recording *recording_open_own(const char *path, struct error *error);
/* Like recording_open_own, but loads only the listed processes, and no warnings or marks, so that its memory does not
 * grow with the processes that have ended. `processes` is then not indexed by id: use recording_find_process. */
struct recording *recording_open_part(const char *path, const uint32_t *process_ids, size_t count, struct error *error);
/* Reads through somebody else's connection, in the middle of one of their statements. */
struct recording *recording_borrow(struct sqlite3 *connection, struct error *error);
/* Takes over an open connection, even after a failure. */
struct recording *recording_adopt(struct database database, struct error *error);
/* Lets go of the file. What is already loaded stays; nothing more can be read. */
void recording_disconnect(struct recording *recording);
/* Makes a disconnected `recording` readable again through `fresh`, a later opening of its file, unless the file has
 * changed since. Returns whether it did; `fresh` is then disconnected. */
bool recording_reconnect(struct recording *recording, struct recording *fresh);
void recording_close(struct recording *recording);

static inline void cleanup_recording(struct recording **recording)
{
    recording_close(*recording);
}

/* These return NULL if there is no such process or heap. Of heaps that share a name, this finds the first. */
struct process *recording_find_process(const struct recording *recording, uint64_t id);
const struct heap_row *process_find_heap(const struct process *process, const char *name);

/* Adds a warning that only some answers need, unless the recording already has it. */
void recording_add_warning(struct recording *recording, const char *message);

/* Reports that the file holds an id or a count that makes no sense. Returns false. */
bool recording_report_damage(const struct recording *recording, struct error *error);

/* Calls `visit` for each counter set of a process, in the order of their numbers. Heap and thread numbers are checked;
 * check a stack id against the stack tree before indexing with it. */
typedef void counter_set_visitor(const struct counter_set *counter_set, void *context);
bool recording_visit_counter_sets(struct recording *recording, const struct process *process,
                                  counter_set_visitor *visit, void *context, struct error *error);

/* The keys of a process's counter sets, by number: what an event's `counter_set` means. */
struct counter_set_keys {
    VECTOR(struct counter_set_key);
};

bool recording_load_counter_set_keys(struct recording *recording, const struct process *process,
                                     struct counter_set_keys *keys, struct error *error);
