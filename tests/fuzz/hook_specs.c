/* Any text is refused with a reason, or gives rules that the tracer can follow without reading astray. */
#include "hooks/rules.h"
#include "tests/fuzz/fuzz.h"

const unsigned fuzz_rounds = 20000;
const size_t fuzz_longest = 16;

static const char *const examples[] = {
    "",
    "pool: alloc take(size); free give(block)",
    "arena: alloc ns::Arena::Alloc(this, size); realloc ns::Arena::operator()(this, block, int size)",
    "a: alloc get_*(&block, alignment, count, size) -> status\r\nb: free put?({_, block}) # a comment",
    "s: alloc copy(text) -> string; alloc _Zn[wa]m(_, _, _, _, _, _, _, _, _, _, _, _, _, {size}) -> backing",
};
static const char *const symbols[] = {"take", "get_one", "_ZN2ns5Arena5AllocEm", "_Znwm", "g", ""};

static void check_signature(const struct wire_signature *signature)
{
    const struct wire_operand operands[] = {signature->block, signature->stored, signature->size, signature->count,
                                            signature->alignment};

    REQUIRE(signature->action <= WIRE_ACTION_FREE, "a user's hook may only allocate and free");
    REQUIRE((signature->action == WIRE_ACTION_ALLOCATE) == !signature->block.argument, "only a free has a block");
    for (size_t index = 0; index < ARRAY_LENGTH(operands); index++)
        REQUIRE(operands[index].argument <= WIRE_REGISTER_ARGUMENTS + WIRE_STACK_ARGUMENTS, "it is not saved");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    AUTO_FREE char *text = fuzz_text(&input, examples, ARRAY_LENGTH(examples));
    CLEANUP(hook_rules_deinit) struct hook_rules rules = {0};
    struct error error = {0};

    if (!hook_rules_add_specs(&rules, text, &error)) {
        REQUIRE(*error.message && size > 1, text);
        return 0;
    }
    VECTOR_EACH (rule, &rules.rules) {
        REQUIRE(strlen(hook_rule_family(&rules, rule)->name) < WIRE_HEAP_NAME_SIZE, text);
        if (rule->kind == RULE_HOOK)
            check_signature(&rule->signature);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(symbols); index++) {
        const struct hook_rule *match = hook_rules_match(&rules, symbols[index]);

        REQUIRE(!match || (size_t)(match - rules.rules.items) < rules.rules.count, text);
    }
    return 0;
}
