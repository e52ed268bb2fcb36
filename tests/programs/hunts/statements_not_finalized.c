/* A look-up returns early when it finds no row, without finalizing its statement. The connection keeps a list of those.
 * Right answer: about 50 MiB of SQLite's keeps growing, from the marked line.
 * The cause is that of https://github.com/meganz/sdk/pull/118 */
#include "../pacing.h"

#include <sqlite3.h>

enum { ROUNDS = 500, LOOK_UPS = 60, PAUSE_US = 1500 };

static OPAQUE bool has_node(sqlite3 *database, int id)
{
    sqlite3_stmt *statement = NULL;

    sqlite3_prepare_v2(database, "SELECT * FROM nodes WHERE id = ?", -1, &statement, NULL); /* @allocates */
    CHECK(sqlite3_bind_int(statement, 1, id) == SQLITE_OK);
    if (sqlite3_step(statement) != SQLITE_ROW)
        return false;
    sqlite3_finalize(statement);
    return true;
}

int main(void)
{
    static sqlite3 *database;

    CHECK(sqlite3_open(":memory:", &database) == SQLITE_OK);
    CHECK(sqlite3_exec(database, "CREATE TABLE nodes(id INTEGER PRIMARY KEY, name); INSERT INTO nodes VALUES (0, '/')",
                       NULL, NULL, NULL) == SQLITE_OK);
    REPEAT(ROUNDS)
    {
        for (int id = 0; id < LOOK_UPS; id++)
            has_node(database, id);
        usleep(PAUSE_US);
    }
    return 0;
}
