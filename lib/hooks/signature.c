#include "hooks/signature.h"

#include "base/lines.h"
#include "base/text.h"

static const char *const action_keywords[WIRE_ACTIONS] = {
    [WIRE_ACTION_ALLOCATE] = "alloc",
    [WIRE_ACTION_REALLOCATE] = "realloc",
    [WIRE_ACTION_FREE] = "free",
    [WIRE_ACTION_MEASURE] = "measure",
    [WIRE_ACTION_INTERNAL] = "internal",
    [WIRE_ACTION_DESTROY_HEAP] = "destroy_heap",
    [WIRE_ACTION_DESTROY_HEAPS] = "destroy_heaps",
    [WIRE_ACTION_CONTROL] = "control",
    [WIRE_ACTION_CONTROL_BY_MIB] = "control_by_mib",
    [WIRE_ACTION_MAP] = "map",
    [WIRE_ACTION_UNMAP] = "unmap",
    [WIRE_ACTION_REMAP] = "remap",
    [WIRE_ACTION_EXECVE] = "execve",
    [WIRE_ACTION_EXECVEAT] = "execveat",
    [WIRE_ACTION_FEXECVE] = "fexecve",
    [WIRE_ACTION_MLOCKALL] = "mlockall",
    [WIRE_ACTION_PRCTL] = "prctl",
    [WIRE_ACTION_SYSCALL] = "syscall",
    [WIRE_ACTION_EXIT] = "exit",
    [WIRE_ACTION_ABORT] = "abort",
};

static bool take(const char **text, const char *symbol)
{
    *text += strspn(*text, " ");
    if (!text_starts_with(*text, symbol))
        return false;
    *text += strlen(symbol);
    return true;
}

static bool name_operand(struct wire_signature *signature, const char **text, struct wire_operand operand,
                         struct error *error)
{
    operand.is_int = take(text, "int ");
    *text += strspn(*text, " ");
    size_t length = strcspn(*text, " ,(){}&");
    AUTO_FREE char *name = text_format("%.*s", (int)length, *text);
    bool stores = operand.field && (signature->action == WIRE_ACTION_ALLOCATE ||
                                    (signature->action == WIRE_ACTION_REALLOCATE && signature->block.argument));
    struct wire_operand *place = NULL;

    *text += length;
    if (strcmp(name, "block") == 0)
        place = stores ? &signature->stored : &signature->block;
    else if (strcmp(name, "size") == 0)
        place = &signature->size;
    else if (strcmp(name, "count") == 0)
        place = &signature->count;
    else if (strcmp(name, "alignment") == 0)
        place = &signature->alignment;
    else if (strcmp(name, "usable_size") == 0 && operand.field)
        place = &signature->usable_size;
    else if (strcmp(name, "own_buffer") == 0)
        place = &signature->own_buffer;
    else if (strcmp(name, "mallocx_flags") == 0)
        place = &signature->mallocx_flags;
    else
        return length || error_set(error, "an argument has no name; write _ for one that does not matter");
    if (place->argument)
        return error_set(error, "two arguments are named '%s'; rename one", name);
    *place = operand;
    return true;
}

static bool parse_argument(struct wire_signature *signature, const char **text, uint8_t argument, struct error *error)
{
    uint8_t field = 0;

    if (!take(text, "{"))
        return name_operand(signature, text, (struct wire_operand){.argument = argument, .field = take(text, "&")},
                            error);
    do {
        field++;
        if (field == UINT8_MAX)
            return error_set(error, "a structure has too many fields; leave out those after the last that matters");
        if (!name_operand(signature, text, (struct wire_operand){.argument = argument, .field = field}, error))
            return false;
    } while (take(text, ","));
    return take(text, "}") || error_set(error, "expected ',' or '}' at '%s'; give each field one word", *text);
}

static bool parse_arguments(struct wire_signature *signature, const char **text, struct error *error)
{
    uint8_t argument = 0;

    if (take(text, ")"))
        return true;
    do {
        argument++;
        if (argument > WIRE_REGISTER_ARGUMENTS + WIRE_STACK_ARGUMENTS)
            return error_set(error, "it has more than %d arguments; leave out those after the last that matters",
                             WIRE_REGISTER_ARGUMENTS + WIRE_STACK_ARGUMENTS);
        if (!parse_argument(signature, text, argument, error))
            return false;
    } while (take(text, ","));
    return take(text, ")") || error_set(error, "expected ',' or ')' at '%s'; give each argument one word", *text);
}

static bool check_operands(const struct wire_signature *signature, struct error *error)
{
    const char *action = action_keywords[signature->action];
    bool takes_block = signature->action == WIRE_ACTION_REALLOCATE || signature->action == WIRE_ACTION_FREE ||
                       signature->action == WIRE_ACTION_MEASURE;
    bool finds_size = signature->result == WIRE_RESULT_STRING || signature->result == WIRE_RESULT_BACKING ||
                      signature->result == WIRE_RESULT_MEASURE;

    if (wire_action_allocates(signature->action) && !signature->size.argument && !finds_size)
        return error_set(error, "%s needs an argument named size", action);
    if (takes_block && !signature->block.argument)
        return error_set(error, "%s needs an argument named block", action);
    if (!takes_block && signature->block.argument)
        return error_set(error, "%s takes no block; write &block where it stores one, or use realloc", action);
    return !signature->has_status || signature->stored.argument ||
           error_set(error, "'-> status' needs an argument &block");
}

static bool parse_result(struct wire_signature *signature, const char **text, struct error *error)
{
    static const char *const keywords[WIRE_RESULTS] = {
        [WIRE_RESULT_STRING] = "string", [WIRE_RESULT_BACKING] = "backing", [WIRE_RESULT_MEASURE] = "measure",
        [WIRE_RESULT_PAIR] = "pair",     [WIRE_RESULT_SIZE] = "size",       [WIRE_RESULT_FREES] = "frees"};

    if (take(text, "->")) {
        signature->has_status = take(text, "status");
        for (unsigned result = WIRE_RESULT_STRING; result < WIRE_RESULTS && !signature->result; result++)
            if (take(text, keywords[result]))
                signature->result = (uint8_t)result;
        if (!signature->has_status && !signature->result)
            return error_set(error, "'->' is followed by status, string or backing");
    }
    /* A realloc that returns a status stores the new block where it found the old one. */
    if (signature->has_status && !signature->stored.argument && signature->block.field)
        signature->stored = signature->block;
    return !**text || error_set(error, "unexpected '%s' after the arguments", *text + strspn(*text, " "));
}

char *signature_parse(const char *line, struct wire_signature *signature, struct error *error)
{
    *signature = (struct wire_signature){0};
    while (signature->action < WIRE_ACTIONS && !line_take_keyword(&line, action_keywords[signature->action]))
        signature->action++;
    const char *rest = strrchr(line, '(');
    if (signature->action == WIRE_ACTIONS || !rest || rest == line) {
        error_set(error, "write 'alloc FUNCTION(size)', 'realloc FUNCTION(block, size)' or 'free FUNCTION(block)'");
        return NULL;
    }
    int length = (int)(rest - line) - (rest[-1] == ' ' ? 1 : 0);
    rest++;
    if (!parse_arguments(signature, &rest, error) || !parse_result(signature, &rest, error))
        return NULL;
    return check_operands(signature, error) ? text_format("%.*s", length, line) : NULL;
}
