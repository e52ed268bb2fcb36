#include "analysis/owners.h"

#include <sys/param.h>

#include "analysis/names.h"

enum verdict { UNJUDGED, ONLY_WRAPPERS, HAS_OWNER };

/* Of an address's first frame that can be an owner, or else of its innermost. */
struct judgement {
    enum verdict verdict;
    uint32_t level;
    uint32_t function_id; /* 0 until the address owns a stack */
    uint32_t site_id;
    uint32_t component_id; /* plus one, once known */
};

struct owners {
    const struct recording *recording;
    const struct stack_table *stacks;
    const struct wrappers *wrappers;
    uint32_t *rules[RULE_SUBJECTS]; /* by the id of a binary or a string: the matching rule plus one, once known */
    struct judgement *judgements;   /* by address */
    uint32_t *text_ids;             /* by string: the same for equal texts, once known */
    uint32_t *owner_nodes;          /* by stack, once known */
    uint32_t *python_nodes;         /* by stack; NULL until one is asked for */
    struct interner identities;
};

struct owners *owners_create(const struct recording *recording, const struct stack_table *stacks,
                             const struct wrappers *wrappers)
{
    struct owners *owners = memory_allocate(1, sizeof *owners);

    *owners = (struct owners){
        .recording = recording,
        .stacks = stacks,
        .wrappers = wrappers,
        .rules[RULE_MODULE] = memory_allocate(recording->binaries.count + 1, sizeof(uint32_t)),
        .rules[RULE_UNNAMED] = memory_allocate(recording->binaries.count + 1, sizeof(uint32_t)),
        .rules[RULE_FUNCTION] = memory_allocate(stacks->strings.count, sizeof(uint32_t)),
        .rules[RULE_FILE] = memory_allocate(stacks->strings.count, sizeof(uint32_t)),
        .rules[RULE_LIBRARY] = memory_allocate(stacks->strings.count, sizeof(uint32_t)),
        .judgements = memory_allocate(stacks->addresses.count, sizeof(struct judgement)),
        .text_ids = memory_allocate(stacks->strings.count, sizeof(uint32_t)),
        .owner_nodes = memory_allocate(stacks->nodes.count, sizeof(uint32_t)),
    };
    return owners;
}

void owners_destroy(struct owners *owners)
{
    if (!owners)
        return;
    for (size_t subject = 0; subject < RULE_SUBJECTS; subject++)
        free(owners->rules[subject]);
    free(owners->judgements);
    free(owners->text_ids);
    free(owners->owner_nodes);
    free(owners->python_nodes);
    interner_deinit(&owners->identities);
    free(owners);
}

static uint32_t find_rule(struct owners *owners, enum rule_subject subject, uint32_t id)
{
    uint32_t *known = &owners->rules[subject][id];

    if (!id)
        return 0;
    if (!*known) {
        bool of_binary = subject == RULE_MODULE || subject == RULE_UNNAMED;
        const char *text =
            of_binary ? owners->recording->binaries.items[id - 1].path : owners->stacks->strings.items[id];

        *known = (text ? wrappers_match(&owners->wrappers->rules, subject, text) : 0) + 1;
    }
    return *known - 1;
}

static enum frame_role find_role(struct owners *owners, struct frame_position position)
{
    const struct address *address = stack_table_address(owners->stacks, position.node);
    const struct symbol_row *symbol = stack_table_symbol(owners->stacks, position);

    if (address->python || (!address->binary_id && name_is_marker(owners->stacks->strings.items[symbol->function_id])))
        return ROLE_MARKER;
    uint32_t by_module = find_rule(owners, RULE_MODULE, address->binary_id);
    uint32_t by_function = symbol->function_id ? find_rule(owners, RULE_FUNCTION, symbol->function_id)
                                               : find_rule(owners, RULE_UNNAMED, address->binary_id);
    uint32_t by_file = find_rule(owners, RULE_FILE, symbol->file_id);
    return wrappers_role(owners->wrappers, MAX(by_module, MAX(by_function, by_file)));
}

static bool can_own(enum frame_role role)
{
    return role == ROLE_OWNER || role == ROLE_LOADER;
}

static struct judgement *judge(struct owners *owners, uint32_t node)
{
    struct judgement *judgement = &owners->judgements[owners->stacks->nodes.items[node].address_id];

    if (judgement->verdict != UNJUDGED)
        return judgement;
    judgement->verdict = ONLY_WRAPPERS;
    for (uint32_t level = 0; level < stack_table_address(owners->stacks, node)->symbol_count; level++) {
        if (can_own(find_role(owners, (struct frame_position){node, level}))) {
            *judgement = (struct judgement){.verdict = HAS_OWNER, .level = level};
            break;
        }
    }
    return judgement;
}

static uint32_t find_text_id(struct owners *owners, uint32_t string_id)
{
    if (!owners->text_ids[string_id])
        owners->text_ids[string_id] = interner_add_text(&owners->identities, owners->stacks->strings.items[string_id]);
    return owners->text_ids[string_id];
}

static void identify(struct owners *owners, struct frame_position position, struct judgement *judgement)
{
    const struct address *address = stack_table_address(owners->stacks, position.node);
    const struct symbol_row *symbol = stack_table_symbol(owners->stacks, position);
    uint32_t name = find_text_id(owners, symbol->function_id);
    uint64_t function[] = {address->binary_id, name, name ? 0 : address->offset};

    judgement->function_id = interner_add(&owners->identities, function, sizeof function);
    uint32_t site[] = {judgement->function_id, find_text_id(owners, symbol->file_id), symbol->line};
    judgement->site_id = interner_add(&owners->identities, site, sizeof site);
}

static struct owner owner_at(struct owners *owners, uint32_t node)
{
    struct judgement *judgement = judge(owners, node);
    struct frame_position position = {node, judgement->level};
    if (!judgement->site_id)
        identify(owners, position, judgement);
    return (struct owner){
        .position = position,
        .binary_id = stack_table_address(owners->stacks, node)->binary_id,
        .function_id = judgement->function_id,
        .site_id = judgement->site_id,
    };
}

struct owner owners_find(struct owners *owners, uint32_t stack_id)
{
    if (!owners->owner_nodes[stack_id]) {
        uint32_t node = stack_id;

        while (node && judge(owners, node)->verdict != HAS_OWNER)
            node = owners->stacks->nodes.items[node].parent;
        owners->owner_nodes[stack_id] = node ? node : stack_id;
    }
    return owner_at(owners, owners->owner_nodes[stack_id]);
}

static const char *name_component(const struct owners *owners, struct frame_position position)
{
    const struct rule_list *rules = &owners->wrappers->components;
    struct frame frame = {0};

    stack_table_next_frame(owners->stacks, owners->recording, &position, &frame);
    const char *const texts[] = {
        [RULE_MODULE] = frame.module_path, [RULE_FUNCTION] = frame.function, [RULE_FILE] = frame.file};
    uint32_t last = 0;
    for (enum rule_subject subject = 0; subject < ARRAY_LENGTH(texts); subject++) {
        uint32_t rule = texts[subject] ? wrappers_match(rules, subject, texts[subject]) : 0;

        last = MAX(last, rule);
    }
    return last ? rules->items[last - 1].component : frame.module;
}

uint32_t owners_find_component(struct owners *owners, struct frame_position owner, const char **name)
{
    struct judgement *judgement = judge(owners, owner.node);

    if (!judgement->component_id)
        judgement->component_id = interner_add_text(&owners->identities, name_component(owners, owner)) + 1;
    if (name)
        *name = interner_text(&owners->identities, judgement->component_id - 1);
    return judgement->component_id - 1;
}

/* Code with a name like <string> may be the user's -c, or a method that dataclasses wrote. */
enum python_rank { NOT_PYTHON, IN_LIBRARY, IN_NO_FILE, IN_OWN_FILE };

static enum python_rank rank_python(struct owners *owners, uint32_t node)
{
    if (!stack_table_address(owners->stacks, node)->python)
        return NOT_PYTHON;
    uint32_t file_id = stack_table_symbol(owners->stacks, (struct frame_position){node, 0})->file_id;
    const char *file = owners->stacks->strings.items[file_id];
    if (!file || wrappers_role(owners->wrappers, find_rule(owners, RULE_LIBRARY, file_id)) != ROLE_OWNER)
        return IN_LIBRARY;
    return *file == '<' ? IN_NO_FILE : IN_OWN_FILE;
}

struct owner owners_find_python(struct owners *owners, uint32_t stack_id)
{
    size_t count = owners->stacks->nodes.count;

    if (!owners->python_nodes) {
        AUTO_FREE uint8_t *ranks = memory_allocate(count, sizeof *ranks);

        owners->python_nodes = memory_allocate(count, sizeof *owners->python_nodes);
        for (uint32_t node = 1; node < count; node++) {
            uint32_t parent = owners->stacks->nodes.items[node].parent;
            enum python_rank rank = rank_python(owners, node);

            owners->python_nodes[node] =
                rank != NOT_PYTHON && rank >= ranks[parent] ? node : owners->python_nodes[parent];
            ranks[node] = MAX(rank, ranks[parent]);
        }
    }
    return owner_at(owners, owners->python_nodes[stack_id]);
}

bool owners_is_loader(struct owners *owners, struct frame_position position)
{
    return find_role(owners, position) == ROLE_LOADER;
}

bool owners_find_named_caller(struct owners *owners, struct frame_position position, struct frame *caller)
{
    if (!stack_table_next_frame(owners->stacks, owners->recording, &position, caller))
        return false;
    for (struct frame_position at = position;
         stack_table_next_frame(owners->stacks, owners->recording, &position, caller); at = position)
        if (caller->function && can_own(find_role(owners, at)))
            return true;
    return false;
}

bool owners_find_opener(struct owners *owners, uint32_t stack_id, struct frame_position *opener)
{
    struct frame_position next = {stack_id, 0};
    struct frame frame;

    for (*opener = next; stack_table_next_frame(owners->stacks, owners->recording, &next, &frame); *opener = next)
        if (find_role(owners, *opener) == ROLE_OWNER)
            return true;
    return false;
}
