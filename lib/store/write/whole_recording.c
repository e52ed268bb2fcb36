#include "store/write/whole_recording.h"

#include "store/batch_executor.h"
#include "store/format/sqlite.h"
#include "store/write/atomic_recording.h"
#include "store/write/output_file.h"

static bool fill(const struct database *database, const struct batch *batch, struct error *error)
{
    CLEANUP(batch_executor_deinit) struct batch_executor executor = {.database = *database};

    return schema_create(database, error) && database_begin(database, error) &&
           batch_executor_run(&executor, batch, error) && database_execute(database, "COMMIT", error);
}

bool whole_recording_check(const char *path, bool replaces, struct error *error)
{
    CLEANUP(atomic_recording_deinit) struct atomic_recording file = {0};

    return output_file_check(path, replaces, error) && atomic_recording_begin(&file, path, error);
}

bool whole_recording_write(const struct batch *batch, const char *path, bool replaces, struct error *error)
{
    CLEANUP(atomic_recording_deinit) struct atomic_recording file = {0};

    return atomic_recording_begin(&file, path, error) && fill(&file.database, batch, error) &&
           output_file_check(path, replaces, error) && atomic_recording_publish(&file, error);
}

struct recording *whole_recording_open(const struct batch *batch, const char *name, struct error *error)
{
    struct database database = {.path = name};

    if (sqlite3_open(":memory:", &database.connection) != SQLITE_OK)
        memory_run_out();
    if (fill(&database, batch, error))
        return recording_adopt(database, error);
    sqlite3_close(database.connection);
    return NULL;
}
