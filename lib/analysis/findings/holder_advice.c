#include "analysis/findings/holder_advice.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"

enum { FEW_BLOCKS = 8 }; /* growth in fewer blocks than this is that of one buffer or table */

/* The advice for a holder is `before`, the variable and `after` of the first rule whose globs match. */
static const struct holder_rule {
    const char *path;
    const char *type;
    const char *before;
    const char *after;
} rules[] = {
    {"*.[A-Z]*.* (lru_cache)", "*", "The cache of ",
     " has self in its keys, so it keeps every instance. Give each instance its own, as with functools.cached_property,"
     " or set a small maxsize."},
    {"* (lru_cache)", "*", "The cache of ",
     " keeps each call's arguments and result. Set a small maxsize, or call its cache_clear()."},
    {"*.__traceback__*", "traceback", "Each raise of the same exception adds to ",
     ", which keeps every frame with its locals. Raise a new exception each time."},
    {"atexit.register*", "*", "",
     " keeps each callback, and its object, until the exit. Call atexit.unregister when done, or use "
     "weakref.finalize."},
    {"sys.intern*", "*", "", " keeps these strings for good, so do not intern keys that are unique."},
    {"*.loggerDict", "dict", "",
     " keeps every logger for good. Use a fixed set of names, and a LoggerAdapter for what varies."},
    {"*", "list", "Remove items from ", " once they are used, or make it a collections.deque with a maxlen."},
    {"*", "deque", "Take items out of ", " as fast as they are added, or give it a maxlen."},
    {"*", "*Queue", "Take items out of ", " as fast as they are added, or bound it."},
    {"*", "*[Dd]ict", "Delete entries from ", " once they are no longer needed, or bound it by evicting the oldest."},
    {"*", "set", "Discard members of ", " once they are no longer needed, or make it a weakref.WeakSet."},
    {"*", "bytearray", "", " gets ever larger. Delete what has been used from it, or write that out."},
    {"*", "*IO", "", " gets ever larger. Truncate it, or write to a file instead."},
    {"*", "*", "", " keeps these. Release each from it once it is no longer needed, or bound how many it keeps."},
};

static const struct holder_rule rules_by_means[] = {
    [MEANS_VIEWS] = {.before = "If ",
                     .after =
                         " keeps slices, store slice.copy(), since each keeps the whole array. Otherwise bound it."},
    [MEANS_GRAPHS] = {.before = "",
                      .after = " keeps tensors with their autograd graphs. Store or add up loss.item() or "
                               "tensor.detach(), and run inference under torch.no_grad()."},
    [MEANS_TRACEBACKS] = {.before = "",
                          .after = " keeps exceptions, whose tracebacks keep every frame with its locals. Store only "
                                   "each one's message."},
};

/* The variable as the program's source has it, without the main module's name or a remark such as "(lru_cache)". */
static char *name_variable(const char *path)
{
    static const char *const prefixes[] = {"the rest of ", "small variables of ", "shared by ", "__main__."};

    for (size_t index = 0; index < ARRAY_LENGTH(prefixes); index++)
        if (text_starts_with(path, prefixes[index]) && !strstr(path, " and "))
            path += strlen(prefixes[index]);
    const char *remark = strstr(path, " (");
    return remark ? text_format("%.*s", (int)(remark - path), path) : text_copy(path);
}

static const struct holder_rule *choose_rule(const struct named_holder *holder)
{
    const struct holder_rule *rule = rules;

    while (fnmatch(rule->path, holder->path, 0) != 0 || fnmatch(rule->type, holder->type ?: "", 0) != 0)
        rule++;
    bool is_by_path = strcmp(rule->path, "*") != 0;
    return is_by_path || holder->means == MEANS_PLAIN ? rule : &rules_by_means[holder->means];
}

static char *advise_on_garbage(const struct named_holder *holder)
{
    return text_format("%s objects are in reference cycles, and the collector counts objects, not bytes. Break the "
                       "cycle, for example with a weakref, or call gc.collect().",
                       holder->type ?: "These");
}

static char *advise_on_holder(const struct finding *finding, const struct named_holder *holder)
{
    if (holder->kind == HOLDER_GARBAGE)
        return advise_on_garbage(holder);
    if (holder->kind == HOLDER_LOST && finding->line.python)
        return text_copy("No variable keeps these. The native code beneath this line fails to release them, as with a "
                         "missing Py_DECREF or free. Fix or report that.");
    if (holder->kind == HOLDER_LOST)
        return text_copy("Nothing points to these blocks any more. Free each before its last pointer goes.");
    if (holder->is_shared)
        return text_format("These are %s. Each alone keeps them, so remove them from all.", holder->path);
    AUTO_FREE char *variable = name_variable(holder->path);
    const struct holder_rule *rule = choose_rule(holder);
    if (rule == &rules[ARRAY_LENGTH(rules) - 1] && finding->blocks && finding->blocks < FEW_BLOCKS)
        return text_format("%s gets ever larger. Drop what is no longer needed from it, or write that out.", variable);
    return text_format("%s%s%s", rule->before, variable, rule->after);
}

static char *advise_on_split(const struct named_holders *holders)
{
    AUTO_FREE char *variables = NULL;
    size_t shared = 0;

    VECTOR_EACH (holder, holders)
        shared += holder->is_shared;
    size_t left = holders->count - shared + (shared > 0);
    VECTOR_EACH (holder, holders) {
        if (holder->is_shared)
            continue;
        AUTO_FREE char *variable = name_variable(holder->path);
        left--;
        text_append(&variables, left ? ", " : " and ", "%s", variable);
    }
    if (shared)
        text_append(&variables, " and ", "what several share");
    return text_format("No one variable keeps most of this. Look at %s, and bound or clear what need not stay.",
                       variables);
}

/* The contents' own advice offers a graph as one possibility, which the snapshot has now confirmed. */
static void mark_advice_on_graphs(struct finding *finding)
{
    for (size_t index = 0; index < finding->advice.count && index < CHAR_BIT * sizeof finding->guesses; index++)
        if (strstr(finding->advice.items[index], "gradients") || strstr(finding->advice.items[index], "no_grad"))
            finding->guesses |= 1U << index;
}

void finding_apply_holders(struct finding *finding)
{
    const struct named_holder *holder = named_holders_find_main(&finding->holders);
    bool piles_up = finding->kind == FINDING_GROWING || finding->kind == FINDING_GREW;

    if (!finding->holders.count)
        return;
    if (holder && holder->contents.largest && finding->is_vague && holder->bytes > holder->retained_bytes / 2) {
        free(finding->what);
        finding->what = text_copy(holder->contents.largest);
    }
    /* Advice with no guess in it is the remedy for a known cause, such as a library's cache, and stays first. */
    if (!finding->guesses && !(holder && holder->kind == HOLDER_GARBAGE))
        return;
    if (holder && holder->kind == HOLDER_GARBAGE && piles_up) {
        finding->kind = FINDING_GARBAGE;
        free(finding->headline);
        finding->headline = text_copy(GARBAGE_HEADLINE);
    }
    if (holder && holder->means == MEANS_GRAPHS)
        mark_advice_on_graphs(finding);
    finding_replace_guesses(finding, holder ? advise_on_holder(finding, holder) : advise_on_split(&finding->holders));
}
