#include "analysis/stacks/attribution.h"

#include "analysis/stacks/names.h"
#include "analysis/stacks/user_lines.h"

enum address_kind { UNJUDGED, ONLY_WRAPPERS, HAS_OWNER, ENDS_THREAD };

/* What is known of an address. `level` and the ids are of its first frame that can own, or else of its innermost. */
struct judgement {
    enum address_kind kind;
    uint32_t level;
    uint32_t function_id; /* 0 until the address owns a stack */
    uint32_t site_id;
    uint32_t line_id;
    uint32_t component_id; /* plus one, once known */
};

struct attribution {
    const struct recording *recording;
    const struct stack_tree *stacks;
    const struct wrappers *wrappers;
    uint32_t *rules[RULE_SUBJECTS]; /* by the id of a binary or a string: the matching rule plus one, once known */
    struct judgement *judgements;   /* by address */
    uint32_t *text_ids;             /* by string: an id that equal texts share, once known */
    uint32_t *owner_nodes;          /* by stack, once known */
    struct user_lines user_lines;   /* empty until one is asked for */
    /* These two find the user's lines in native code. They are NULL until one is asked for. */
    struct judgement *own_judgements; /* by address: of its first frame in the program's own code */
    uint32_t *own_nodes;              /* by stack: the innermost node that has such a frame */
    struct interner identities;
};

struct attribution *attribution_create(const struct recording *recording, const struct stack_tree *stacks,
                                       const struct wrappers *wrappers)
{
    struct attribution *attribution = memory_allocate(1, sizeof *attribution);

    *attribution = (struct attribution){
        .recording = recording,
        .stacks = stacks,
        .wrappers = wrappers,
        .rules[RULE_MODULE] = memory_allocate(recording->binaries.count + 1, sizeof(uint32_t)),
        .rules[RULE_UNNAMED] = memory_allocate(recording->binaries.count + 1, sizeof(uint32_t)),
        .rules[RULE_FUNCTION] = memory_allocate(stacks->strings.count, sizeof(uint32_t)),
        .rules[RULE_FILE] = memory_allocate(stacks->strings.count, sizeof(uint32_t)),
        .rules[RULE_SYSTEM] = memory_allocate(stacks->strings.count, sizeof(uint32_t)),
        .judgements = memory_allocate(stacks->addresses.count, sizeof(struct judgement)),
        .text_ids = memory_allocate(stacks->strings.count, sizeof(uint32_t)),
        .owner_nodes = memory_allocate(stacks->nodes.count, sizeof(uint32_t)),
    };
    return attribution;
}

void attribution_destroy(struct attribution *attribution)
{
    if (!attribution)
        return;
    for (size_t subject = 0; subject < RULE_SUBJECTS; subject++)
        free(attribution->rules[subject]);
    free(attribution->judgements);
    free(attribution->text_ids);
    free(attribution->owner_nodes);
    user_lines_deinit(&attribution->user_lines);
    free(attribution->own_judgements);
    free(attribution->own_nodes);
    interner_deinit(&attribution->identities);
    free(attribution);
}

static uint32_t find_rule(struct attribution *attribution, enum rule_subject subject, uint32_t id)
{
    uint32_t *known = &attribution->rules[subject][id];

    if (!id)
        return 0;
    if (!*known) {
        bool of_binary = subject == RULE_MODULE || subject == RULE_UNNAMED;
        const char *text =
            of_binary ? attribution->recording->binaries.items[id - 1].path : attribution->stacks->strings.items[id];

        *known = (text ? wrappers_match(&attribution->wrappers->rules, subject, text) : 0) + 1;
    }
    return *known - 1;
}

static enum frame_role find_role(struct attribution *attribution, struct frame_position position)
{
    const struct address *address = stack_tree_address(attribution->stacks, position.node);
    const struct symbol_row *symbol = stack_tree_symbol(attribution->stacks, position);

    if (address->python ||
        (!address->binary_id && name_is_marker(attribution->stacks->strings.items[symbol->function_id])))
        return ROLE_MARKER;
    uint32_t by_module = find_rule(attribution, RULE_MODULE, address->binary_id);
    uint32_t by_function = symbol->function_id ? find_rule(attribution, RULE_FUNCTION, symbol->function_id)
                                               : find_rule(attribution, RULE_UNNAMED, address->binary_id);
    uint32_t by_file = find_rule(attribution, RULE_FILE, symbol->file_id);
    return wrappers_role(attribution->wrappers, MAX(by_module, MAX(by_function, by_file)));
}

static bool can_own(enum frame_role role)
{
    return role == ROLE_OWNER || role == ROLE_LOADER;
}

/* Whether a node is the marker past which the frames are another thread's. Those cannot own this thread's blocks. */
static bool ends_thread(const struct attribution *attribution, uint32_t node)
{
    const struct address *address = stack_tree_address(attribution->stacks, node);
    uint32_t function_id = stack_tree_symbol(attribution->stacks, (struct frame_position){node, 0})->function_id;

    return !address->binary_id && !address->python && function_id &&
           strcmp(attribution->stacks->strings.items[function_id], MARKER_OTHER_THREAD) == 0;
}

static struct judgement *judge(struct attribution *attribution, uint32_t node)
{
    struct judgement *judgement = &attribution->judgements[attribution->stacks->nodes.items[node].address_id];

    if (judgement->kind != UNJUDGED)
        return judgement;
    judgement->kind = ends_thread(attribution, node) ? ENDS_THREAD : ONLY_WRAPPERS;
    for (uint32_t level = 0; level < stack_tree_address(attribution->stacks, node)->symbol_count; level++) {
        if (can_own(find_role(attribution, (struct frame_position){node, level}))) {
            *judgement = (struct judgement){.kind = HAS_OWNER, .level = level};
            break;
        }
    }
    return judgement;
}

static uint32_t find_text_id(struct attribution *attribution, uint32_t string_id)
{
    if (!attribution->text_ids[string_id])
        attribution->text_ids[string_id] =
            interner_add_text(&attribution->identities, attribution->stacks->strings.items[string_id]);
    return attribution->text_ids[string_id];
}

static void identify(struct attribution *attribution, struct frame_position position, struct judgement *judgement)
{
    const struct address *address = stack_tree_address(attribution->stacks, position.node);
    const struct symbol_row *symbol = stack_tree_symbol(attribution->stacks, position);
    uint32_t name = find_text_id(attribution, symbol->function_id);
    uint64_t function[] = {address->binary_id, name, name ? 0 : address->offset};

    judgement->function_id = interner_add(&attribution->identities, function, sizeof function);
    uint32_t site[] = {judgement->function_id, find_text_id(attribution, symbol->file_id), symbol->line};
    judgement->site_id = interner_add(&attribution->identities, site, sizeof site);
    uint32_t python_line[] = {0, site[1], symbol->line};
    judgement->line_id = address->python && site[1]
                             ? interner_add(&attribution->identities, python_line, sizeof python_line)
                             : judgement->site_id;
}

static struct owner make_owner(struct attribution *attribution, uint32_t node, struct judgement *judgement)
{
    struct frame_position position = {node, judgement->level};

    if (!judgement->site_id)
        identify(attribution, position, judgement);
    return (struct owner){
        .position = position,
        .binary_id = stack_tree_address(attribution->stacks, node)->binary_id,
        .function_id = judgement->function_id,
        .site_id = judgement->site_id,
        .line_id = judgement->line_id,
    };
}

static struct owner owner_at(struct attribution *attribution, uint32_t node)
{
    return make_owner(attribution, node, judge(attribution, node));
}

struct owner attribution_find_owner(struct attribution *attribution, uint32_t stack_id)
{
    if (!attribution->owner_nodes[stack_id]) {
        uint32_t node = stack_id;

        while (node && judge(attribution, node)->kind == ONLY_WRAPPERS)
            node = attribution->stacks->nodes.items[node].parent;
        attribution->owner_nodes[stack_id] = judge(attribution, node)->kind == HAS_OWNER && node ? node : stack_id;
    }
    return owner_at(attribution, attribution->owner_nodes[stack_id]);
}

static const char *name_component(const struct attribution *attribution, struct frame_position position)
{
    const struct rule_list *rules = &attribution->wrappers->components;
    struct frame frame = {0};

    stack_tree_next_frame(attribution->stacks, &position, &frame);
    const char *const texts[] = {
        [RULE_MODULE] = frame.module_path, [RULE_FUNCTION] = frame.function, [RULE_FILE] = frame.file};
    uint32_t last = 0;
    for (enum rule_subject subject = 0; subject < ARRAY_LENGTH(texts); subject++) {
        uint32_t rule = texts[subject] ? wrappers_match(rules, subject, texts[subject]) : 0;

        last = MAX(last, rule);
    }
    return last ? rules->items[last - 1].component : frame.module;
}

uint32_t attribution_find_component(struct attribution *attribution, struct frame_position owner, const char **name)
{
    struct judgement *judgement = judge(attribution, owner.node);

    if (!judgement->component_id)
        judgement->component_id = interner_add_text(&attribution->identities, name_component(attribution, owner)) + 1;
    if (name)
        *name = interner_text(&attribution->identities, judgement->component_id - 1);
    return judgement->component_id - 1;
}

static const struct user_lines *find_user_lines(struct attribution *attribution)
{
    size_t count = attribution->recording->binaries.count;

    if (!attribution->user_lines.traits) {
        AUTO_FREE bool *loaders = memory_allocate(count + 1, sizeof *loaders);

        for (uint32_t id = 1; id <= count; id++)
            loaders[id] = wrappers_role(attribution->wrappers, find_rule(attribution, RULE_MODULE, id)) == ROLE_LOADER;
        attribution->user_lines = user_lines_find(attribution->stacks, attribution->wrappers, loaders);
    }
    return &attribution->user_lines;
}

struct owner attribution_find_python(struct attribution *attribution, uint32_t stack_id)
{
    return owner_at(attribution, find_user_lines(attribution)->python_nodes[stack_id]);
}

bool attribution_is_inferred(struct attribution *attribution, uint32_t stack_id)
{
    return attribution->stacks->has_python && find_user_lines(attribution)->traits[stack_id].is_inferred;
}

bool attribution_is_import(struct attribution *attribution, uint32_t stack_id)
{
    return find_user_lines(attribution)->traits[stack_id].is_import;
}

/* An executable is the user's own wherever it is installed. A shared library is, unless a `system` rule matches it. */
static bool is_own_binary(const struct attribution *attribution, const struct binary_row *binary)
{
    const struct wrappers *wrappers = attribution->wrappers;

    return binary->path &&
           (!strstr(basename(binary->path), ".so") ||
            wrappers_role(wrappers, wrappers_match(&wrappers->rules, RULE_SYSTEM, binary->path)) == ROLE_OWNER);
}

static struct judgement judge_own_code(struct attribution *attribution, uint32_t node)
{
    for (uint32_t level = 0; level < stack_tree_address(attribution->stacks, node)->symbol_count; level++) {
        struct frame_position position = {node, level};
        const struct symbol_row *symbol = stack_tree_symbol(attribution->stacks, position);

        if (symbol->line && symbol->file_id &&
            wrappers_role(attribution->wrappers, find_rule(attribution, RULE_SYSTEM, symbol->file_id)) == ROLE_OWNER &&
            find_role(attribution, position) == ROLE_OWNER)
            return (struct judgement){.kind = HAS_OWNER, .level = level};
    }
    return (struct judgement){.kind = ONLY_WRAPPERS};
}

static void find_own_nodes(struct attribution *attribution)
{
    const struct stack_tree *stacks = attribution->stacks;
    AUTO_FREE bool *own_binaries = memory_allocate(attribution->recording->binaries.count + 1, sizeof *own_binaries);

    for (size_t index = 0; index < attribution->recording->binaries.count; index++)
        own_binaries[index + 1] = is_own_binary(attribution, &attribution->recording->binaries.items[index]);
    attribution->own_judgements = memory_allocate(stacks->addresses.count, sizeof *attribution->own_judgements);
    attribution->own_nodes = memory_allocate(stacks->nodes.count, sizeof *attribution->own_nodes);
    for (uint32_t node = 1; node < stacks->nodes.count; node++) {
        struct stack_node frame = stacks->nodes.items[node];
        struct judgement *judgement = &attribution->own_judgements[frame.address_id];

        if (attribution->user_lines.python_nodes[node])
            continue;
        if (judgement->kind == UNJUDGED && own_binaries[stack_tree_address(stacks, node)->binary_id])
            *judgement = judge_own_code(attribution, node);
        attribution->own_nodes[node] = judgement->kind == HAS_OWNER ? node : attribution->own_nodes[frame.parent];
    }
}

struct owner attribution_find_user_line(struct attribution *attribution, uint32_t stack_id)
{
    uint32_t node = find_user_lines(attribution)->python_nodes[stack_id];

    if (node)
        return owner_at(attribution, node);
    if (!attribution->own_nodes)
        find_own_nodes(attribution);
    node = attribution->own_nodes[stack_id];
    if (!node)
        return attribution_find_owner(attribution, stack_id);
    return make_owner(attribution, node,
                      &attribution->own_judgements[attribution->stacks->nodes.items[node].address_id]);
}

bool attribution_is_loader(struct attribution *attribution, struct frame_position position)
{
    return find_role(attribution, position) == ROLE_LOADER;
}

bool attribution_find_named_caller(struct attribution *attribution, struct frame_position position,
                                   struct frame *caller)
{
    if (!stack_tree_next_frame(attribution->stacks, &position, caller))
        return false;
    for (struct frame_position at = position;
         !ends_thread(attribution, at.node) && stack_tree_next_frame(attribution->stacks, &position, caller);
         at = position)
        if (caller->function && can_own(find_role(attribution, at)))
            return true;
    return false;
}

bool attribution_find_opener(struct attribution *attribution, uint32_t stack_id, struct frame_position *opener)
{
    struct frame_position next = {stack_id, 0};
    struct frame frame;

    for (*opener = next; stack_tree_next_frame(attribution->stacks, &next, &frame); *opener = next)
        if (find_role(attribution, *opener) == ROLE_OWNER)
            return true;
    return false;
}
