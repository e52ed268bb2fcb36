#include "daemon/planner.h"

#include <pthread.h>

struct planner {
    struct catalog *catalog;
    pthread_mutex_t lock;
    struct interner hooks;
    VECTOR(struct rule_book *) books; /* by the id of their hooks, less one */
};

struct planner *planner_create(struct catalog *catalog)
{
    struct planner *planner = memory_allocate(1, sizeof *planner);

    planner->catalog = catalog;
    pthread_mutex_init(&planner->lock, NULL);
    return planner;
}

static void destroy_book(struct rule_book *book)
{
    VECTOR_EACH (plan, &book->plans) {
        if (*plan)
            hook_plan_deinit(*plan);
        free(*plan);
    }
    VECTOR_FREE(&book->plans);
    hook_rules_deinit(&book->rules);
    free(book);
}

void planner_destroy(struct planner *planner)
{
    VECTOR_EACH (book, &planner->books)
        destroy_book(*book);
    VECTOR_FREE(&planner->books);
    interner_deinit(&planner->hooks);
    free(planner);
}

/* Rules are too large for the stack of a thread that each process has. */
static bool check_hooks(const char *hooks, struct error *error)
{
    AUTO_FREE struct hook_rules *trial = memory_allocate(1, sizeof *trial);
    bool are_sound = hook_rules_add_specs(trial, hooks, error);

    hook_rules_deinit(trial);
    return are_sound;
}

struct rule_book *planner_find_book(struct planner *planner, const char *hooks, struct error *error)
{
    if (*hooks && !check_hooks(hooks, error))
        return NULL;
    pthread_mutex_lock(&planner->lock);
    uint32_t id = interner_add_text(&planner->hooks, hooks);
    if (id > planner->books.count) {
        struct rule_book *added = *VECTOR_ADD(&planner->books) = memory_allocate(1, sizeof *added);

        hook_rules_add_built_in(&added->rules);
        added->built_in_count = added->rules.rules.count;
        hook_rules_add_specs(&added->rules, hooks, error);
    }
    struct rule_book *book = planner->books.items[id - 1];
    pthread_mutex_unlock(&planner->lock);
    return book;
}

static struct hook_plan *make_plan(const struct hook_rules *rules, const struct catalog_binary *binary)
{
    struct hook_plan *plan = memory_allocate(1, sizeof *plan);
    CLEANUP(code_image_deinit) struct code_image image = {0};

    if (binary->elf && code_image_init_file(&image, binary_file(binary->elf)))
        hook_plan_init(plan, rules, &image, basename(binary->path));
    return plan;
}

const struct hook_plan *planner_plan(struct planner *planner, struct rule_book *book, uint32_t binary_id)
{
    pthread_mutex_lock(&planner->lock);
    while (book->plans.count <= binary_id)
        *VECTOR_ADD(&book->plans) = NULL;
    if (!book->plans.items[binary_id])
        book->plans.items[binary_id] = make_plan(&book->rules, catalog_binary(planner->catalog, binary_id));
    const struct hook_plan *plan = book->plans.items[binary_id];
    pthread_mutex_unlock(&planner->lock);
    return plan;
}
