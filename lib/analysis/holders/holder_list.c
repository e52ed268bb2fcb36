#include "analysis/holders/holder_list.h"

#include "base/sort.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"

enum {
    MOST_TYPES_NAMED = 3,
    NAMED_TYPE_SHARE = 20,     /* a further type is named if it has 1/20 of the holder's bytes */
    TELLING_TYPE_SHARE = 1000, /* a class leads if it has 1/1000 of the holder's blocks */
};

/* What is known of one holder while a pair is being listed. */
struct holder_note {
    uint32_t key;         /* the same for holders that are matched */
    uint32_t first_inner; /* these two are holders' numbers, or 0 */
    uint32_t next_sibling;
    uint32_t entry; /* the outermost entry that is charged with it, as an index in the list plus one; or 0 */
};

struct listing {
    struct holder_list *list;
    const struct snapshot_pair *pair;
    struct analysis *analysis;
    struct interner keys;
    struct holder_note *earlier; /* both are indexed by the holders' numbers */
    struct holder_note *later;
    struct map earlier_by_key; /* to the number of the first such holder */
};

static void listing_deinit(struct listing *listing)
{
    interner_deinit(&listing->keys);
    map_deinit(&listing->earlier_by_key);
    free(listing->earlier);
    free(listing->later);
}

static struct holder_note *make_notes(const struct stored_snapshot *snapshot, struct interner *keys)
{
    struct holder_note *notes = memory_allocate(snapshot->holders.count + 1, sizeof *notes);

    for (uint32_t number = (uint32_t)snapshot->holders.count; number; number--) {
        const struct holder_row *holder = &snapshot->holders.items[number - 1];
        AUTO_FREE char *key = text_format("%d %s", holder->kind, holder->path);

        VECTOR_EACH (path, &holder->shared_by)
            text_append(&key, "\n", "%s", *path);
        notes[number].key = interner_add_text(keys, key);
        notes[number].next_sibling = notes[holder->parent].first_inner;
        notes[holder->parent].first_inner = number;
    }
    return notes;
}

static void add_after(struct holder_entry *entry, const struct holder_row *holder)
{
    entry->bytes.after += holder->retained_bytes;
    entry->blocks.after += holder->blocks;
    VECTOR_EACH (row, &holder->contents)
        *VECTOR_ADD(&entry->contents) = (struct type_entry){NULL, row->type, row->type_module,
                                                            .count.after = row->count, .bytes.after = row->bytes};
}

static void add_before(struct holder_entry *entry, const struct holder_row *holder)
{
    entry->bytes.before += holder->retained_bytes;
    entry->blocks.before += holder->blocks;
    VECTOR_EACH (row, &holder->contents)
        *VECTOR_ADD(&entry->contents) = (struct type_entry){NULL, row->type, row->type_module,
                                                            .count.before = row->count, .bytes.before = row->bytes};
}

/* Takes an inner holder of the earlier snapshot out of the entry of one around it. */
static void remove_before(struct holder_entry *entry, const struct holder_row *holder)
{
    entry->bytes.before -= MIN(holder->retained_bytes, entry->bytes.before);
    entry->blocks.before -= MIN(holder->blocks, entry->blocks.before);
    VECTOR_EACH (row, &holder->contents) {
        VECTOR_EACH (content, &entry->contents) {
            if (!content->count.before || strcmp(content->type, row->type) != 0 ||
                !text_is_same(content->type_module, row->type_module))
                continue;
            content->count.before -= MIN(row->count, content->count.before);
            content->bytes.before -= MIN(row->bytes, content->bytes.before);
            break;
        }
    }
}

struct line_sum {
    uint32_t stack_id;
    uint64_t bytes;
};

static bool passes(const struct listing *listing, const struct holder_stack_row *stack)
{
    return stack->stack_id && analysis_has_stack(listing->analysis, stack->stack_id, NULL) &&
           filter_has_heap(&listing->analysis->filter, &listing->pair->process->heaps.items[stack->heap]);
}

static void find_line(const struct listing *listing, struct holder_entry *entry, const struct holder_row *holder)
{
    struct analysis *analysis = listing->analysis;
    CLEANUP(map_deinit) struct map by_line = {0};
    AUTO_FREE_VECTOR VECTOR(struct line_sum) sums = {0};

    VECTOR_EACH (stack, &holder->stacks) {
        if (!passes(listing, stack))
            continue;
        uint32_t line_id = attribution_find_user_line(analysis->attribution, stack->stack_id).line_id;
        struct line_sum *sum = VECTOR_FOR_KEY(&sums, &by_line, line_id);
        if (!sum->stack_id)
            sum->stack_id = stack->stack_id;
        sum->bytes += stack->bytes;
    }
    VECTOR_EACH (sum, &sums) {
        if (sum->bytes <= entry->line_bytes)
            continue;
        entry->line = analysis_user_frame(analysis, sum->stack_id);
        entry->stack_id = sum->stack_id;
        entry->line_bytes = sum->bytes;
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct holder_entry *one = left;
    const struct holder_entry *other = right;

    return DESCENDING(change_size(one->bytes), change_size(other->bytes))
               ?: ASCENDING(one->process->row.id, other->process->row.id)
                      ?: strcmp(one->holder->path, other->holder->path);
}

static void entry_deinit(struct holder_entry *entry)
{
    VECTOR_EACH (inner, &entry->inner)
        entry_deinit(inner);
    VECTOR_FREE(&entry->inner);
    VECTOR_FREE(&entry->contents);
}

/* Whether a type is a class that says what its instances are for, unlike a container, a lock or a number. */
static bool is_telling_class(const char *type, const char *module)
{
    static const char *const plain_modules[] = {"builtins", "collections", "_queue", "_thread"};

    if (text_is_same(module, "builtins") && (strstr(type, "Error") || strstr(type, "Exception")))
        return true;
    for (size_t index = 0; index < ARRAY_LENGTH(plain_modules); index++)
        if (text_is_same(module, plain_modules[index]))
            return false;
    return module;
}

/* Goes down through containers, as long as one inner holder has most of the bytes. The largest is stored first. */
static const struct holder_row *find_items(const struct listing *listing, uint32_t number)
{
    const struct holder_row *holders = listing->pair->later.holders.items;
    const struct holder_row *outer = &holders[number - 1];

    if (!outer->type ||
        (is_telling_class(outer->type, outer->type_module) && !text_is_same(outer->type_module, "functools")))
        return NULL;
    for (number = listing->later[number].first_inner; number; number = listing->later[number].first_inner) {
        const struct holder_row *inner = &holders[number - 1];

        if (inner->retained_bytes <= outer->retained_bytes / 2)
            break;
        if (is_telling_class(inner->type, inner->type_module))
            return inner;
    }
    return NULL;
}

/* Adds `levels` levels of entries inside the one for the later holder `outer`. */
static void add_inner(const struct listing *listing, struct holder_entry *entry, uint32_t outer, size_t levels)
{
    const struct snapshot_pair *pair = listing->pair;

    entry->has_inner |= listing->later[outer].first_inner != 0;
    entry->items = find_items(listing, outer);
    if (!levels)
        return;
    for (uint32_t number = listing->later[outer].first_inner; number; number = listing->later[number].next_sibling) {
        struct holder_entry inner = {.process = pair->process, .holder = &pair->later.holders.items[number - 1]};
        uint32_t earlier = map_get(&listing->earlier_by_key, listing->later[number].key);

        add_after(&inner, inner.holder);
        if (earlier)
            add_before(&inner, &pair->earlier.holders.items[earlier - 1]);
        if (earlier && !change_of(inner.bytes)) {
            entry_deinit(&inner);
            continue;
        }
        type_list_finish(&inner.contents);
        add_inner(listing, &inner, number, levels - 1);
        *VECTOR_ADD(&entry->inner) = inner;
    }
    VECTOR_SORT(&entry->inner, compare_entries);
}

/* Returns the new entry's index plus one. */
static uint32_t add_entry(struct listing *listing, const struct holder_row *holder)
{
    *VECTOR_ADD(listing->list) = (struct holder_entry){.process = listing->pair->process, .holder = holder};
    return (uint32_t)listing->list->count;
}

/* Makes an entry for each outermost holder. In a change, holders that share a path cannot be told apart, as with a
 * local of two threads, so they share an entry. Both maps lead from keys to entries. */
static void add_later(struct listing *listing, bool is_change, size_t depth, struct map *outermost, struct map *inside)
{
    const struct stored_snapshot *later = &listing->pair->later;

    for (uint32_t number = 1; number <= later->holders.count; number++) {
        const struct holder_row *holder = &later->holders.items[number - 1];
        struct holder_note *note = &listing->later[number];

        if (holder->parent) {
            note->entry = listing->later[holder->parent].entry;
            map_put(inside, note->key, note->entry);
            continue;
        }
        note->entry = is_change ? map_get(outermost, note->key) : 0;
        if (!note->entry)
            note->entry = add_entry(listing, holder);
        map_put(outermost, note->key, note->entry);
        struct holder_entry *entry = &listing->list->items[note->entry - 1];
        add_after(entry, holder);
        find_line(listing, entry, holder);
        add_inner(listing, entry, number, depth - 1);
    }
}

/* An earlier holder goes to the entry with its path. Failing that, an inner one stays with the holder around it, and an
 * outermost one goes to the entry that now has it inside, or else it is gone. */
static void add_earlier(struct listing *listing, struct map *outermost, const struct map *inside)
{
    const struct stored_snapshot *earlier = &listing->pair->earlier;

    for (uint32_t number = 1; number <= earlier->holders.count; number++) {
        const struct holder_row *holder = &earlier->holders.items[number - 1];
        struct holder_note *note = &listing->earlier[number];
        uint32_t around = listing->earlier[holder->parent].entry;

        note->entry = map_get(outermost, note->key) ?: around ?: map_get(inside, note->key);
        if (!note->entry) {
            note->entry = add_entry(listing, holder);
            map_put(outermost, note->key, note->entry);
        }
        if (note->entry == around)
            continue;
        add_before(&listing->list->items[note->entry - 1], holder);
        if (around)
            remove_before(&listing->list->items[around - 1], holder);
    }
}

static void add_pair(struct holder_list *list, const struct snapshot_set *set, const struct snapshot_pair *pair,
                     struct analysis *analysis, size_t depth)
{
    CLEANUP(listing_deinit) struct listing listing = {.list = list, .pair = pair, .analysis = analysis};
    CLEANUP(map_deinit) struct map outermost = {0};
    CLEANUP(map_deinit) struct map inside = {0};

    listing.earlier = make_notes(&pair->earlier, &listing.keys);
    listing.later = make_notes(&pair->later, &listing.keys);
    for (uint32_t number = (uint32_t)pair->earlier.holders.count; number; number--)
        map_put(&listing.earlier_by_key, listing.earlier[number].key, number);
    add_later(&listing, set->is_change, depth, &outermost, &inside);
    add_earlier(&listing, &outermost, &inside);
}

void holder_list_find(struct holder_list *list, const struct snapshot_set *set, struct analysis *analysis, size_t depth)
{
    bool needs_stack = analysis->filter.heap || filter_selects_stacks(&analysis->filter);

    VECTOR_EACH (pair, set)
        if (snapshot_pair_has_holders(pair))
            add_pair(list, set, pair, analysis, MIN(depth, HOLDER_LIST_MAX_DEPTH));
    VECTOR_EACH (entry, list) {
        bool is_unchanged = set->is_change && !change_of(entry->bytes) && !change_of(entry->blocks);

        type_list_finish(&entry->contents);
        if (is_unchanged || (needs_stack && !entry->stack_id)) {
            entry_deinit(entry);
            entry->holder = NULL;
        }
    }
    VECTOR_KEEP_IF(entry, list, entry->holder);
    VECTOR_SORT(list, compare_entries);
}

void holder_list_deinit(struct holder_list *list)
{
    VECTOR_EACH (entry, list)
        entry_deinit(entry);
    VECTOR_FREE(list);
}

char *label_holder(const struct holder_row *holder)
{
    AUTO_FREE char *type = holder->type ? label_type(holder->type, holder->type_module) : NULL;

    /* A path may end in a remark of its own, such as "(lru_cache)", which says more than the type. */
    const char *remark = strrchr(holder->path, '(');
    bool has_remark =
        remark && remark > holder->path && remark[-1] == ' ' && holder->path[strlen(holder->path) - 1] == ')';

    return type && !has_remark ? text_format("%s (%s)", holder->path, type) : text_copy(holder->path);
}

static bool is_holder_itself(const struct holder_entry *entry, const struct type_entry *content)
{
    return content->count.after == 1 && text_is_same(content->type, entry->holder->type);
}

/* Instances of a class say what piles up better than the floats and buffers that they keep, though they are smaller.
 * A holder with no type is a sum of unrelated things, for which no class speaks. */
static const struct type_entry *find_telling_type(const struct holder_entry *entry)
{
    const struct holder_row *items = entry->items ?: entry->holder;

    VECTOR_EACH (content, &entry->contents)
        if (is_telling_class(items->type, items->type_module) && text_is_same(content->type, items->type) &&
            text_is_same(content->type_module, items->type_module) && change_size(content->count) > 1)
            return content;
    VECTOR_EACH (content, &entry->contents)
        if (entry->holder->type && is_telling_class(content->type, content->type_module) &&
            strcmp(content->type_module, "collections") != 0 && change_size(content->count) > 1 &&
            change_size(content->count) >= change_size(entry->blocks) / TELLING_TYPE_SHARE)
            return content;
    bool has_more = entry->contents.count > 1 &&
                    change_size(entry->contents.items[1].bytes) >= change_size(entry->bytes) / NAMED_TYPE_SHARE;
    return &entry->contents.items[has_more && is_holder_itself(entry, entry->contents.items) ? 1 : 0];
}

static char *label_content(const struct type_entry *content, bool is_change)
{
    AUTO_FREE char *type = label_type(content->type, content->type_module);
    const char *sign = change_of(content->count) < 0 ? "-" : "+";

    if (!change_of(content->count))
        return text_format("%s %s", change_of(content->bytes) < 0 ? "smaller" : "larger", type);
    return text_format("%s%s %s", is_change ? sign : "", count_format(change_size(content->count)).text, type);
}

static size_t measure_width(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);

    return text_width(printable);
}

static bool are_tensors_with_graphs(const struct holder_entry *entry, const struct type_entry *first)
{
    if (!text_is_same(first->type, "Tensor") || !text_is_same(first->type_module, "torch"))
        return false;
    VECTOR_EACH (content, &entry->contents)
        if (!content->type_module && text_starts_with(content->type, "torch::autograd::generated::"))
            return true;
    return false;
}

char *label_contents(const struct holder_entry *entry, bool is_change, size_t width)
{
    if (!entry->contents.count)
        return text_copy("");
    const struct type_entry *first = find_telling_type(entry);
    char *text = label_content(first, is_change);
    size_t named = 1;

    const char *graphs = change_size(first->count) == 1 ? ", and its autograd graph" : ", and their autograd graphs";
    if (are_tensors_with_graphs(entry, first) && measure_width(text) + strlen(graphs) <= width) {
        text_append(&text, "", "%s", graphs);
        return text;
    }
    VECTOR_EACH (content, &entry->contents) {
        bool is_major = change_size(content->bytes) >= change_size(entry->bytes) / 2;

        if (content == first || (is_holder_itself(entry, content) && !is_major))
            continue;
        AUTO_FREE char *next = label_content(content, is_change);
        if (named == MOST_TYPES_NAMED || change_size(content->bytes) < change_size(entry->bytes) / NAMED_TYPE_SHARE ||
            measure_width(text) + strlen(", ") + measure_width(next) > width)
            break;
        text_append(&text, ", ", "%s", next);
        named++;
    }
    return text;
}

static char *label_named_type(const struct type_entry *content)
{
    bool is_size_class = !content->type_module && strchr(content->type, ' ') && !strpbrk(content->type, ":<");

    return is_size_class ? NULL : label_type(content->type, content->type_module);
}

struct main_types label_main_types(const struct holder_row *holder)
{
    CLEANUP(entry_deinit) struct holder_entry entry = {.holder = holder};

    add_after(&entry, holder);
    type_list_finish(&entry.contents);
    if (!entry.contents.count)
        return (struct main_types){0};
    return (struct main_types){label_named_type(find_telling_type(&entry)), label_named_type(entry.contents.items)};
}
