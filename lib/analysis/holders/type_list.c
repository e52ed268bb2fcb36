#include "analysis/holders/type_list.h"

#include "base/sort.h"
#include "base/text.h"

static int compare_types(const void *left, const void *right)
{
    const struct type_entry *one = left;
    const struct type_entry *other = right;

    return ASCENDING((uintptr_t)one->process, (uintptr_t)other->process)
               ?: strcmp(one->type, other->type) ?: strcmp(one->type_module ?: "", other->type_module ?: "");
}

static int compare_sizes(const void *left, const void *right)
{
    const struct type_entry *one = left;
    const struct type_entry *other = right;

    return DESCENDING(change_size(one->bytes), change_size(other->bytes)) ?: compare_types(left, right);
}

void type_list_finish(struct type_list *list)
{
    size_t count = 0;

    VECTOR_SORT(list, compare_types);
    VECTOR_EACH (entry, list) {
        if (!count || compare_types(&list->items[count - 1], entry) != 0) {
            list->items[count++] = *entry;
            continue;
        }
        struct type_entry *sum = &list->items[count - 1];
        sum->count.before += entry->count.before;
        sum->count.after += entry->count.after;
        sum->bytes.before += entry->bytes.before;
        sum->bytes.after += entry->bytes.after;
    }
    list->count = count;
    VECTOR_KEEP_IF(entry, list, change_of(entry->count) || change_of(entry->bytes));
    VECTOR_SORT(list, compare_sizes);
}

void type_list_find(struct type_list *list, const struct snapshot_set *set)
{
    VECTOR_EACH (pair, set) {
        VECTOR_EACH (row, &pair->earlier.objects)
            *VECTOR_ADD(list) = (struct type_entry){pair->process, row->type, row->type_module,
                                                    .count.before = row->count, .bytes.before = row->bytes};
        VECTOR_EACH (row, &pair->later.objects)
            *VECTOR_ADD(list) = (struct type_entry){pair->process, row->type, row->type_module,
                                                    .count.after = row->count, .bytes.after = row->bytes};
    }
    type_list_finish(list);
}

char *label_type(const char *type, const char *type_module)
{
    bool needs_module = type_module && strcmp(type_module, "builtins") != 0 && strcmp(type_module, "__main__") != 0;

    return needs_module ? text_format("%s.%s", type_module, type) : text_copy(type);
}
