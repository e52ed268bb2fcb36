#include "snapshot/python/members.h"

#include "snapshot/python/builtin_types.h"

enum { HEADER = 16, MOST_WORDS = 512, LONGEST_NAME = 128 };

struct word_roles {
    struct python_heap *python;
    struct python_type *type;
    size_t count;
    struct word_role {
        bool is_reference;
        enum reference_kind kind;
        char *name;
    } words[MOST_WORDS];
};

static struct word_role *role_at(struct word_roles *roles, uint64_t offset)
{
    bool is_field = offset >= HEADER + (uint64_t)roles->python->layout->header_extra && offset % WORD == 0;

    return is_field && offset / WORD < roles->count ? &roles->words[offset / WORD] : NULL;
}

static void set_reference(struct word_roles *roles, uint64_t offset, enum reference_kind kind, const char *name)
{
    struct word_role *role = role_at(roles, offset);

    if (role) {
        free(role->name);
        *role = (struct word_role){true, kind, text_copy(name)};
    }
}

static void set_no_reference(struct word_roles *roles, uint64_t offset)
{
    struct word_role *role = role_at(roles, offset);

    if (role)
        role->is_reference = false;
}

static void describe_fields(struct word_roles *roles, const char *fields)
{
    AUTO_FREE char *copy = text_copy(fields);
    uint64_t offset = HEADER + roles->python->layout->header_extra;
    char *rest = NULL;

    for (char *field = strtok_r(copy, " ", &rest); field; field = strtok_r(NULL, " ", &rest), offset += WORD) {
        if (*field == '?' || *field == '~')
            set_reference(roles, offset, *field == '?' ? REFERENCE_POSSIBLE : REFERENCE_DOUBTFUL, NULL);
        else if (*field == '=')
            *VECTOR_ADD(&roles->type->buffers) = (uint32_t)offset;
        else if (*field != '-')
            set_reference(roles, offset, REFERENCE_COUNTED, *field == '+' ? NULL : field);
    }
}

/* The tables of methods and the like are allocated by some binding generators. The caches of the specializer, which
 * come last, are borrowed. */
static void describe_type_object(struct word_roles *roles)
{
    uint64_t extra = roles->python->layout->header_extra;
    uint64_t heap_fields = roles->python->layout->heap_type_name;

    for (uint64_t field = PYTHON_TYPE_MEMBERS - WORD; field <= PYTHON_TYPE_MEMBERS + WORD; field += WORD)
        set_reference(roles, extra + field, REFERENCE_POSSIBLE, NULL);
    set_reference(roles, extra + PYTHON_TYPE_NAME, REFERENCE_POSSIBLE, NULL);
    set_reference(roles, extra + PYTHON_TYPE_BASE, REFERENCE_COUNTED, "__base__");
    set_reference(roles, extra + PYTHON_TYPE_BASES, REFERENCE_COUNTED, "__bases__");
    set_reference(roles, extra + PYTHON_TYPE_MRO, REFERENCE_COUNTED, "__mro__");
    set_reference(roles, extra + PYTHON_TYPE_SUBCLASSES, REFERENCE_COUNTED, NULL);
    set_reference(roles, heap_fields, REFERENCE_COUNTED, "__name__");
    set_reference(roles, heap_fields + PYTHON_HEAP_SLOTS, REFERENCE_COUNTED, NULL);
    set_reference(roles, heap_fields + PYTHON_HEAP_QUALNAME, REFERENCE_COUNTED, "__qualname__");
    set_reference(roles, heap_fields + PYTHON_HEAP_MODULE, REFERENCE_COUNTED, NULL);
}

/* Reads tp_members, and takes those that hold objects and lie at or above `start`. */
static void describe_members(struct word_roles *roles, uint64_t start)
{
    enum { OBJECT = 6, OBJECT_OR_ERROR = 16, MOST_MEMBERS = 1024 };
    struct memory_source *source = roles->python->source;
    uint64_t table =
        memory_source_word(source, roles->type->address + roles->python->layout->header_extra + PYTHON_TYPE_MEMBERS);
    enum reference_kind kind = roles->type->flags & PYTHON_HAS_GC ? REFERENCE_COUNTED : REFERENCE_CERTAIN;

    for (size_t index = 0; table && index < MOST_MEMBERS; index++) {
        struct {
            uint64_t name, type, offset, flags, doc;
        } member;
        char name[LONGEST_NAME];

        if (!memory_source_read(source, table + index * sizeof member, &member, sizeof member) || !member.name)
            return;
        bool is_object = (uint32_t)member.type == OBJECT || (uint32_t)member.type == OBJECT_OR_ERROR;
        if (is_object && member.offset >= start)
            set_reference(roles, member.offset, kind,
                          memory_source_text(source, member.name, name, sizeof name) ? name : NULL);
    }
}

/* The items of a tuple, an int or a bytes lie where a subclass would add its words. */
static bool has_items_after_base(const struct python_type *type)
{
    return type->base && type->base->item_size && type->kind != PYTHON_TYPE;
}

static uint64_t weak_list_offset(const struct python_heap *python, const struct python_type *type)
{
    return memory_source_word(python->source,
                              type->address + python->layout->header_extra + PYTHON_TYPE_WEAK_LIST_OFFSET);
}

/* Some types, such as those of the io module, put other fields where their base has its dict and its weak list. Those
 * two words are described later, wherever this type has them. */
static void inherit_words(struct word_roles *roles, const struct python_type *base)
{
    VECTOR_EACH (member, &base->members)
        set_reference(roles, member->offset, member->kind, member->name);
    VECTOR_EACH (offset, &base->buffers)
        *VECTOR_ADD(&roles->type->buffers) = *offset;
    set_reference(roles, (uint64_t)base->dict_offset, REFERENCE_POSSIBLE, NULL);
    set_reference(roles, weak_list_offset(roles->python, base), REFERENCE_POSSIBLE, NULL);
}

static void describe_added_words(struct word_roles *roles)
{
    const struct python_type *type = roles->type;
    uint64_t start = type->base ? roundup(type->base->basic_size, WORD) : 0;

    if (type->base)
        inherit_words(roles, type->base);
    if (has_items_after_base(type)) {
        /* A named tuple that is written in C, such as os.stat_result, has members beyond its length. */
        describe_members(roles, 0);
        return;
    }
    for (uint64_t offset = start; offset + WORD <= MIN(type->basic_size, MOST_WORDS * WORD); offset += WORD)
        set_reference(roles, offset, REFERENCE_POSSIBLE, NULL);
    describe_members(roles, start);
}

/* A class that is written in Python may have any name, but it is never static and has no dot in its tp_name. */
static const struct builtin_type *find_builtin(const struct python_heap *python, const struct python_type *type,
                                               const char *c_name)
{
    if (type->flags & PYTHON_IS_HEAP_TYPE && !strchr(c_name, '.'))
        return NULL;
    return builtin_type_find(c_name, python->minor);
}

void python_members_find(struct python_heap *python, struct python_type *type, const char *c_name)
{
    AUTO_FREE struct word_roles *roles = memory_resize(NULL, 1, sizeof *roles);
    const struct builtin_type *builtin = find_builtin(python, type, c_name);

    if (builtin)
        type->kind = builtin->kind;
    else if (strcmp(c_name, "pybind11_object") == 0)
        type->kind = PYTHON_PYBIND;
    else if (type->base)
        type->kind = type->base->kind;
    roles->python = python;
    roles->type = type;
    roles->count = type->kind == PYTHON_TUPLE ? MOST_WORDS : MIN(type->basic_size / WORD, MOST_WORDS);
    memset(roles->words, 0, roles->count * sizeof *roles->words);

    if (!builtin)
        describe_added_words(roles);
    else if (builtin->kind == PYTHON_TYPE)
        describe_type_object(roles);
    else
        describe_fields(roles, builtin->fields);
    set_no_reference(roles, weak_list_offset(python, type));
    if (type->dict_offset > 0)
        set_reference(roles, (uint64_t)type->dict_offset, REFERENCE_COUNTED, "__dict__");

    for (size_t index = 0; index < roles->count; index++) {
        const struct word_role *role = &roles->words[index];

        if (role->is_reference)
            *VECTOR_ADD(&type->members) = (struct python_member){(uint32_t)index * WORD, role->kind, role->name};
        else
            free(role->name);
    }
    if (has_items_after_base(type))
        type->known_size = type->base->known_size;
    else if ((type->item_size && !builtin && type->kind == PYTHON_OTHER) || type->basic_size > MOST_WORDS * WORD)
        type->known_size = (uint32_t)roles->count * WORD;
}
