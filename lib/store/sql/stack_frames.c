/* The table stack_frames: every source frame of every stack that an allocation or a module refers to.
 *
 * Conditions on names and on depth are used only to skip frames. SQLite still checks them on the frames that remain. */
#include "store/sql/virtual_table.h"

/* The columns from MODULE to SOURCE_FILE are in the order of enum frame_text. */
enum column { STACK_ID, DEPTH, MODULE, MODULE_PATH, FUNCTION, SOURCE_FILE, LINE, INLINED, PYTHON, OFFSET };

#define DECLARATION                                                                                            \
    "CREATE TABLE x(stack_id INTEGER, depth INTEGER, module TEXT, module_path TEXT, function TEXT, file TEXT," \
    " line INTEGER, inlined INTEGER, python INTEGER, offset INTEGER)"

/* A plan's number says whether its first argument is a stack. Its text has two letters for each other argument: the
 * column, and the test, which is a text_test or TEST_AT_MOST. */
enum { PLAN_LETTERS = 2, FIRST_LETTER = 'a', TEST_AT_MOST = TEST_GLOB + 1, TEST_NONE };

enum {
    FRAMES_PER_STACK = 60, /* this and the next are guesses, for planning */
    FRAMES_PER_MATCH = 30,
    ROWID_DEPTH_BITS = 24,
};

struct frame_cursor {
    struct table_cursor common;
    struct frame_conditions conditions;
    double max_depth;
    int64_t stack_id;
    int64_t last_stack_id;
    struct frame_position next;
    struct frame frame;
    uint32_t depth;
};

static int choose_test(sqlite3_index_info *plan, int index)
{
    const struct sqlite3_index_constraint *constraint = &plan->aConstraint[index];
    bool equality = constraint->op == SQLITE_INDEX_CONSTRAINT_EQ;

    if (constraint->usable && constraint->iColumn == DEPTH &&
        (equality || constraint->op == SQLITE_INDEX_CONSTRAINT_LT || constraint->op == SQLITE_INDEX_CONSTRAINT_LE))
        return TEST_AT_MOST;
    if (!constraint->usable || constraint->iColumn < MODULE || constraint->iColumn > SOURCE_FILE)
        return TEST_NONE;
    if (equality && sqlite3_stricmp(sqlite3_vtab_collation(plan, index), "BINARY") == 0)
        return TEST_EQUAL;
    if (constraint->op == SQLITE_INDEX_CONSTRAINT_LIKE)
        return TEST_LIKE;
    return constraint->op == SQLITE_INDEX_CONSTRAINT_GLOB ? TEST_GLOB : TEST_NONE;
}

static int plan_query(sqlite3_vtab *table, sqlite3_index_info *plan)
{
    char letters[MAX_TEXT_CONDITIONS * PLAN_LETTERS + 1] = "";
    size_t length = 0;
    int argument_count = 0;

    plan->idxNum = table_plan_equality(plan, STACK_ID, &argument_count);
    for (int index = 0; index < plan->nConstraint && length < sizeof letters - 1; index++) {
        int test = choose_test(plan, index);

        if (test == TEST_NONE)
            continue;
        plan->aConstraintUsage[index].argvIndex = ++argument_count;
        letters[length++] = (char)(FIRST_LETTER + plan->aConstraint[index].iColumn);
        letters[length++] = (char)(FIRST_LETTER + test);
    }
    plan->estimatedCost = (plan->idxNum ? 1 : table_count_blocks(table, EVERY_BLOCK)) * FRAMES_PER_STACK;
    if (length)
        plan->estimatedCost /= FRAMES_PER_MATCH;
    plan->estimatedRows = (sqlite3_int64)plan->estimatedCost;
    plan->idxStr = sqlite3_mprintf("%s", letters);
    plan->needToFreeIdxStr = true;
    return plan->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    frame_conditions_deinit(&((struct frame_cursor *)base)->conditions);
    return table_close(base);
}

static bool next_in_stack(struct frame_cursor *cursor)
{
    const struct unpacked_file *unpacked = cursor->common.unpacked;

    if (!cursor->next.level)
        cursor->next.node = frame_search(unpacked->frame_memo, &cursor->conditions, cursor->next.node);
    if (!cursor->next.node)
        return false;
    cursor->depth =
        unpacked->frame_counts[cursor->stack_id] - unpacked->frame_counts[cursor->next.node] + cursor->next.level;
    return cursor->depth <= cursor->max_depth &&
           stack_tree_next_frame(&unpacked->stacks, &cursor->next, &cursor->frame);
}

static int next_row(sqlite3_vtab_cursor *base)
{
    struct frame_cursor *cursor = (struct frame_cursor *)base;

    while (!cursor->next.node || !next_in_stack(cursor)) {
        cursor->stack_id++;
        if (cursor->stack_id > cursor->last_stack_id) {
            cursor->common.ended = true;
            break;
        }
        bool used = cursor->common.unpacked->used_stacks[cursor->stack_id];
        cursor->next = (struct frame_position){used ? (uint32_t)cursor->stack_id : 0, 0};
    }
    return SQLITE_OK;
}

static void add_condition(struct frame_cursor *cursor, int column, int test, sqlite3_value *value)
{
    int type = sqlite3_value_type(value);

    if (test != TEST_AT_MOST && type == SQLITE_TEXT && sqlite3_value_text(value))
        cursor->conditions.items[cursor->conditions.count++] =
            (struct text_condition){column - MODULE, test, text_copy((const char *)sqlite3_value_text(value))};
    else if (test == TEST_AT_MOST && (type == SQLITE_INTEGER || type == SQLITE_FLOAT) &&
             sqlite3_value_double(value) < cursor->max_depth)
        cursor->max_depth = sqlite3_value_double(value);
}

static int start_query(sqlite3_vtab_cursor *base, int one_stack, const char *letters, int count,
                       sqlite3_value **arguments)
{
    struct frame_cursor *cursor = (struct frame_cursor *)base;
    struct unpacked_file *unpacked = cursor->common.unpacked;
    struct error error;

    if (!unpacked_file_load_stacks(unpacked, &error))
        return table_fail(base->pVtab, &error);
    frame_conditions_deinit(&cursor->conditions);
    cursor->common.ended = false;
    cursor->max_depth = UINT32_MAX;
    cursor->next = (struct frame_position){0};
    cursor->stack_id = 0;
    cursor->last_stack_id = (int64_t)unpacked->stacks.nodes.count - 1;
    if (one_stack) {
        int64_t id = table_read_id(arguments[0]);

        cursor->last_stack_id = id <= cursor->last_stack_id ? id : 0;
        cursor->stack_id = id > 0 ? id - 1 : 0;
    }
    for (int index = one_stack; index < count; index++, letters += PLAN_LETTERS)
        add_condition(cursor, letters[0] - FIRST_LETTER, letters[1] - FIRST_LETTER, arguments[index]);
    return next_row(base);
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const struct frame_cursor *cursor = (struct frame_cursor *)base;
    const struct frame *frame = &cursor->frame;
    const int64_t numbers[] = {
        [STACK_ID] = cursor->stack_id, [DEPTH] = cursor->depth,  [LINE] = frame->line,
        [INLINED] = frame->inlined,    [PYTHON] = frame->python, [OFFSET] = (int64_t)frame->offset,
    };

    if (column >= MODULE && column <= SOURCE_FILE)
        sqlite3_result_text(result, frame_text(frame, column - MODULE), -1, SQLITE_TRANSIENT);
    else if (column != LINE || frame->line)
        sqlite3_result_int64(result, numbers[column]);
    return SQLITE_OK;
}

static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct frame_cursor *cursor = (struct frame_cursor *)base;

    *rowid = cursor->stack_id << ROWID_DEPTH_BITS | cursor->depth;
    return SQLITE_OK;
}

static const sqlite3_module module = TABLE_MODULE;

const struct table_kind stack_frames_table = {"stack_frames", DECLARATION, &module, sizeof(struct frame_cursor),
                                              EVERY_BLOCK};
