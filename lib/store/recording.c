#include "store/recording.h"

#include <time.h>

#include "base/constants.h"
#include "base/search.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/units.h"
#include "store/format/file.h"
#include "store/format/schema.h"
#include "store/format/sqlite.h"

/* A daemon commits every second, even with nothing to add, so one that has not for this long is stuck. */
enum { STALLED_AFTER_MS = 5000 };

struct loading {
    struct recording *recording;
    const struct map *wanted; /* the ids of the processes to load, or NULL for all */
};

static const char *keep_text(struct recording *recording, const char *text)
{
    return interner_text(&recording->texts, interner_add_text(&recording->texts, text));
}

static const char *optional_text(const struct loading *loading, sqlite3_stmt *row, int column)
{
    return keep_text(loading->recording, column_text(row, column));
}

static const char *required_text(const struct loading *loading, sqlite3_stmt *row, int column)
{
    const char *text = optional_text(loading, row, column);

    return text ? text : "";
}

/* A recording that memtrack 0.1.0 made has its command lines as they were typed, secrets included. */
static const char *read_command(const struct loading *loading, sqlite3_stmt *row, int column)
{
    const char *stored = required_text(loading, row, column);
    AUTO_FREE char *hidden = secrets_hide(stored, strlen(stored));

    loading->recording->stores_secrets |= strcmp(hidden, stored) != 0;
    return keep_text(loading->recording, hidden);
}

static int64_t optional_number(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? STORE_UNKNOWN : column_i64(row, column);
}

struct process *recording_find_process(const struct recording *recording, uint64_t id)
{
    struct process *processes = recording->processes.items;
    size_t found = BINARY_SEARCH(index, recording->processes.count, processes[index].row.id < id);

    return found < recording->processes.count && processes[found].row.id == id ? &processes[found] : NULL;
}

const struct heap_row *process_find_heap(const struct process *process, const char *name)
{
    VECTOR_EACH (heap, &process->heaps)
        if (heap_has_name(heap, name))
            return heap;
    return NULL;
}

/* In these two, the row's first column is the id of a process. */
static struct process *find_process(const struct loading *loading, sqlite3_stmt *row)
{
    return recording_find_process(loading->recording, column_u64(row, 0));
}

static bool is_left_out(const struct loading *loading, sqlite3_stmt *row)
{
    return loading->wanted && !map_get(loading->wanted, column_u64(row, 0));
}

static bool read_fact(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;
    const char *key = required_text(loading, row, 0);

    if (strcmp(key, "host") == 0)
        loading->recording->host = required_text(loading, row, 1);
    else if (strcmp(key, "started_unix_ms") == 0)
        loading->recording->started_unix_ms = column_i64(row, 1);
    else if (strcmp(key, "duration_ms") == 0)
        loading->recording->duration_ms = column_i64(row, 1);
    else if (strcmp(key, "committed_unix_ms") == 0)
        loading->recording->committed_unix_ms = column_i64(row, 1);
    else if (strcmp(key, "finished") == 0)
        loading->recording->finished = sqlite3_column_int(row, 1);
    else if (strcmp(key, "scans_only_at_exit") == 0)
        loading->recording->scans_only_at_exit = sqlite3_column_int(row, 1);
    else if (strcmp(key, "socket") == 0)
        loading->recording->socket = optional_text(loading, row, 1);
    return true;
}

static bool read_process(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;

    if (is_left_out(loading, row))
        return true;
    VECTOR_ADD(&loading->recording->processes)->row = (struct process_row){
        .id = column_u32(row, 0),
        .pid = sqlite3_column_int(row, 1),
        .parent_pid = sqlite3_column_int(row, 2),
        .origin = column_enum(row, 3, process_origin_names, PROCESS_ORIGINS, STARTED_BY_EXEC),
        .command = read_command(loading, row, 4),
        .started_ms = column_i64(row, 5),
        .ended_ms = optional_number(row, 6),
        .ending = column_enum(row, 7, process_ending_names, PROCESS_ENDINGS, NOT_ENDED),
        .exit_code = (int32_t)optional_number(row, 8),
        .signal = (int32_t)optional_number(row, 9),
        .events = column_u64(row, 10),
        .host = optional_text(loading, row, 11),
        .rank = (int32_t)optional_number(row, 12),
        .sample_bytes = column_u64(row, 13),
    };
    return loading->wanted || column_u64(row, 0) == loading->recording->processes.count;
}

/* A kind that this version does not know is read as a pool, which adds nothing to a process's total. */
static bool read_heap(sqlite3_stmt *row, void *context)
{
    struct process *process = find_process(context, row);

    if (!process || column_u64(row, 1) != process->heaps.count)
        return is_left_out(context, row);
    const char *name = required_text(context, row, 2);
    struct heap_traits traits = heap_describe(column_u32(row, 1), name);
    *VECTOR_ADD(&process->heaps) = (struct heap_row){
        .process_id = process->row.id,
        .number = column_u32(row, 1),
        .name = name,
        .allocs = column_u64(row, 3),
        .frees = column_u64(row, 4),
        .bytes = column_u64(row, 5),
        .live_blocks = column_u64(row, 6),
        .live_bytes = column_u64(row, 7),
        .earlier_frees = column_u64(row, 8),
        .peak_blocks = column_u64(row, 9),
        .peak_bytes = column_u64(row, 10),
        .peak_ms = column_i64(row, 11),
        .peak_epoch = column_u64(row, 12),
        .kind = column_enum(row, 13, heap_kind_names, HEAP_KINDS, HEAP_KIND_POOL),
        .traits = traits,
        .reserved_bytes = optional_number(row, 14),
        .peak_reserved_bytes = optional_number(row, 15),
        .sample_bytes = traits.holds_ranges ? 0 : process->row.sample_bytes, /* --sample records every range */
    };
    return true;
}

static bool read_sampled_heap(sqlite3_stmt *row, void *context)
{
    struct process *process = find_process(context, row);

    if (!process || column_u64(row, 1) >= process->heaps.count)
        return is_left_out(context, row);
    process->heaps.items[column_u64(row, 1)].sample_bytes = column_u64(row, 2);
    return true;
}

static bool read_thread(sqlite3_stmt *row, void *context)
{
    struct process *process = find_process(context, row);

    if (!process || column_u64(row, 1) != process->threads.count + 1)
        return is_left_out(context, row);
    *VECTOR_ADD(&process->threads) = (struct thread_row){
        .process_id = process->row.id,
        .number = column_u32(row, 1),
        .tid = sqlite3_column_int(row, 2),
        .name = required_text(context, row, 3),
        .started_ms = column_i64(row, 4),
        .ended_ms = optional_number(row, 5),
    };
    return true;
}

static bool read_binary(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;

    *VECTOR_ADD(&loading->recording->binaries) = (struct binary_row){
        .id = column_u32(row, 0),
        .name = required_text(loading, row, 1),
        .path = required_text(loading, row, 2),
        .build_id = optional_text(loading, row, 3),
    };
    return column_u64(row, 0) == loading->recording->binaries.count;
}

static bool read_module(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;
    struct process *process = find_process(loading, row);

    if (!process || column_u64(row, 2) - 1 >= loading->recording->binaries.count)
        return is_left_out(loading, row);
    *VECTOR_ADD(&process->modules) = (struct module_row){
        .process_id = process->row.id,
        .number = column_u32(row, 1),
        .binary_id = column_u32(row, 2),
        .start = column_u64(row, 3),
        .end = column_u64(row, 4),
        .loaded_ms = column_i64(row, 5),
        .unloaded_ms = optional_number(row, 6),
        .stack_id = column_u32(row, 7),
    };
    return true;
}

static bool read_warning(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;

    *VECTOR_ADD(&loading->recording->warnings) =
        (struct warning_row){column_u32(row, 0), sqlite3_column_int(row, 1), required_text(loading, row, 2)};
    return column_u64(row, 0) <= loading->recording->processes.count;
}

static bool read_mark(sqlite3_stmt *row, void *context)
{
    struct loading *loading = context;

    *VECTOR_ADD(&loading->recording->marks) =
        (struct mark_row){required_text(loading, row, 0), column_i64(row, 1), column_u32(row, 2)};
    return column_u64(row, 2) <= loading->recording->processes.count;
}

static const struct {
    const char *sql;
    row_reader *read;
    bool needs_all_processes; /* recording_open_part skips the query */
} small_tables[] = {
    {"SELECT key, value FROM main.recording", .read = read_fact},
    {"SELECT id, pid, parent_pid, origin, command, started_ms, ended_ms, ending, exit_code, signal, events,"
     " host, rank, sample_bytes FROM main.processes ORDER BY id",
     .read = read_process},
    {"SELECT process_id, number, heap, allocs, frees, bytes, live_blocks, live_bytes, earlier_frees, peak_blocks,"
     " peak_bytes, peak_ms, peak_epoch, kind, reserved_bytes, peak_reserved_bytes FROM main.heaps"
     " ORDER BY process_id, number",
     .read = read_heap},
    {"SELECT process_id, number, tid, name, started_ms, ended_ms FROM main.threads ORDER BY process_id, number",
     .read = read_thread},
    {"SELECT id, name, path, build_id FROM main.binaries ORDER BY id", .read = read_binary},
    {"SELECT process_id, number, binary_id, start_address, end_address, loaded_ms, unloaded_ms, stack_id"
     " FROM main.modules ORDER BY process_id, number",
     .read = read_module},
    {"SELECT process_id, lost, message FROM main.warnings ORDER BY lost DESC, rowid", read_warning, true},
    /* A hook is usually meant for only one of a command's processes, so warn only if it matched in none. */
    {"SELECT max(process_id), 0, 'the hook on ' || function || ' for the heap ' || heap || ' has matched no function;"
     " check its name with nm, and that its module is loaded and has the symbol' FROM main.hooks"
     " GROUP BY heap, function HAVING total(matches) = 0",
     read_warning, true},
    {SCHEMA_SELECT_FAILURE_REASON, read_warning, true},
    {"SELECT name, ms, process_id FROM main.marks ORDER BY ms, rowid", read_mark, true},
};

static struct warning_row describe_unfinished(const struct recording *recording)
{
    int64_t committed_ms = recording->committed_unix_ms;

    if (!recording->being_written)
        return (struct warning_row){
            .lost = true,
            .message = "the recording is incomplete: memtrackd was stopped before it finished, so all that happened "
                       "after its last commit is missing"};
    if (committed_ms && committed_ms <= (int64_t)time(NULL) * MS_PER_SECOND - STALLED_AFTER_MS)
        return (struct warning_row){
            .lost = true,
            .message = "the recording is incomplete: memtrackd is stopped or stuck, so all that happened after its "
                       "last commit is missing until it runs again"};
    return (struct warning_row){.message = "the recording is still being written, so these figures are up to 2 s old"};
}

/* This warning goes first, since a report shows only the first few. */
static void warn_of_estimates(struct recording *recording)
{
    uint64_t sample_bytes = 0;
    size_t sampled = 0;

    VECTOR_EACH (process, &recording->processes) {
        sample_bytes = MAX(sample_bytes, process->row.sample_bytes);
        if (process->row.sample_bytes)
            sampled++;
    }
    recording->estimated = sampled > 0;
    if (!recording->estimated)
        return;
    AUTO_FREE char *message = text_format(
        "the figures%s are estimates: --sample recorded one allocation for about every %s, so the scan for lost "
        "blocks, the checks of frees, timing, pins and replay are off",
        sampled < recording->processes.count ? " of some processes" : "", size_format(sample_bytes).text);
    *VECTOR_ADD_FIRST(&recording->warnings) = (struct warning_row){.message = keep_text(recording, message)};
}

static void judge_completeness(struct recording *recording)
{
    recording->being_written &= !recording->finished;
    if (!recording->finished)
        *VECTOR_ADD(&recording->warnings) = describe_unfinished(recording);
    recording->complete = true;
    VECTOR_EACH (warning, &recording->warnings)
        recording->complete &= !warning->lost;
}

static void give_titles(struct recording *recording)
{
    VECTOR_EACH (process, &recording->processes) {
        recording->has_ranks |= process->row.rank != STORE_UNKNOWN;
        recording->has_several_hosts |= process->row.host != recording->processes.items->row.host;
    }
    VECTOR_EACH (process, &recording->processes) {
        AUTO_FREE char *place = process->row.rank == STORE_UNKNOWN ? NULL : text_format("rank %d", process->row.rank);
        AUTO_FREE char *title = text_format("pid %d", process->row.pid);

        if (recording->has_several_hosts && process->row.host)
            text_append(&place, " ", "on %s", process->row.host);
        if (place)
            text_append(&title, " ", "(%s)", place);
        process->title = keep_text(recording, title);
    }
}

static bool load_small_tables(struct recording *recording, const struct map *wanted, struct error *error)
{
    const struct database *database = &recording->database;
    struct loading loading = {recording, wanted};
    int64_t format = 0;

    if (recording->owns_connection && sqlite3_exec(database->connection, "BEGIN", NULL, NULL, NULL) != SQLITE_OK)
        return database_report_read_failure(database, error);
    if (!database_select_numbers(database, "PRAGMA main.user_version", 0, &format, error) ||
        !file_check_format(recording->path, format, error))
        return false;
    for (size_t index = 0; index < ARRAY_LENGTH(small_tables); index++) {
        if (wanted && small_tables[index].needs_all_processes)
            continue;
        if (!database_select(database, small_tables[index].sql, 0, small_tables[index].read, &loading, error))
            return false;
    }
    if (!schema_select_optional(database, "sampled_heaps",
                                "SELECT process_id, number, sample_bytes FROM main.sampled_heaps", 0, read_sampled_heap,
                                &loading, error))
        return false;
    VECTOR_EACH (process, &recording->processes)
        if (process->heaps.count < HEAP_COUNT)
            return database_report_damage(database, error);
    give_titles(recording);
    warn_of_estimates(recording);
    judge_completeness(recording);
    return true;
}

static struct recording *load(struct recording initial, const struct map *wanted, struct error *error)
{
    struct recording *recording = memory_allocate(1, sizeof *recording);

    *recording = initial;
    recording->path = keep_text(recording, initial.database.path);
    recording->database.path = recording->path;
    recording->host = "";
    if (load_small_tables(recording, wanted, error))
        return recording;
    recording_close(recording);
    return NULL;
}

static struct recording *connect_and_load(const char *path, bool being_written, const struct map *wanted,
                                          struct error *error)
{
    struct recording initial = {.owns_connection = true, .being_written = being_written};

    return database_open(&initial.database, path, SQLITE_OPEN_READONLY, error) ? load(initial, wanted, error) : NULL;
}

struct recording *recording_open(const char *path, struct error *error)
{
    bool being_written = false;

    return file_inspect(path, &being_written, error) ? connect_and_load(path, being_written, NULL, error) : NULL;
}

struct recording *recording_open_own(const char *path, struct error *error)
{
    return connect_and_load(path, true, NULL, error);
}

struct recording *recording_open_part(const char *path, const uint32_t *process_ids, size_t count, struct error *error)
{
    CLEANUP(map_deinit) struct map wanted = {0};

    for (size_t index = 0; index < count; index++)
        map_put(&wanted, process_ids[index], 1);
    return connect_and_load(path, true, &wanted, error);
}

struct recording *recording_borrow(sqlite3 *connection, struct error *error)
{
    const char *path = sqlite3_db_filename(connection, "main");

    return load((struct recording){.database = {connection, path && *path ? path : "the open database"}}, NULL, error);
}

struct recording *recording_adopt(struct database database, struct error *error)
{
    return load((struct recording){.database = database, .owns_connection = true}, NULL, error);
}

void recording_add_warning(struct recording *recording, const char *message)
{
    const char *kept = keep_text(recording, message);

    VECTOR_EACH (warning, &recording->warnings)
        if (warning->message == kept)
            return;
    *VECTOR_ADD(&recording->warnings) = (struct warning_row){.message = kept};
    if (recording->on_warning)
        recording->on_warning(recording->warning_context, kept);
}

bool recording_report_damage(const struct recording *recording, struct error *error)
{
    return database_report_damage(&recording->database, error);
}

void recording_disconnect(struct recording *recording)
{
    if (recording->owns_connection)
        sqlite3_close(recording->database.connection);
    recording->database.connection = NULL;
}

bool recording_reconnect(struct recording *recording, struct recording *fresh)
{
    if (fresh->started_unix_ms != recording->started_unix_ms || fresh->duration_ms != recording->duration_ms ||
        fresh->finished != recording->finished || fresh->being_written != recording->being_written ||
        fresh->complete != recording->complete || fresh->processes.count != recording->processes.count ||
        fresh->warnings.count != recording->warnings.count)
        return false;
    recording->database.connection = fresh->database.connection;
    fresh->database.connection = NULL;
    return true;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    recording_disconnect(recording);
    VECTOR_EACH (process, &recording->processes) {
        VECTOR_FREE(&process->heaps);
        VECTOR_FREE(&process->threads);
        VECTOR_FREE(&process->modules);
    }
    VECTOR_FREE(&recording->processes);
    VECTOR_FREE(&recording->binaries);
    VECTOR_FREE(&recording->warnings);
    VECTOR_FREE(&recording->marks);
    interner_deinit(&recording->texts);
    free(recording);
}
