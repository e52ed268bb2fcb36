#include "tracer/patch/patches.h"

#include <string.h>

#include "tracer/cpu.h"
#include "tracer/modules/allocator_code.h"
#include "tracer/modules/module_list.h"
#include "tracer/modules/real_functions.h"
#include "tracer/patch/code_page.h"
#include "tracer/record/heaps.h"
#include "tracer/record/record.h"
#include "tracer/system/lock.h"

/* The executable memory of one patch. The stub finds `function` and `enter` right behind itself. */
struct slot {
    uint8_t stub[CPU_STUB_SIZE];
    const struct patched_function *function;
    void (*enter)(void);
    uint8_t trampoline[WIRE_MAX_CODE];
};

_Static_assert(sizeof(struct slot) <= CODE_SLOT_SIZE, "a patch fits its slot");

struct patch {
    struct patched_function function; /* its entry is 0 if the patch is vacant */
    struct slot *slot;
    uint8_t moved[WIRE_JUMP_SIZE];
    uint8_t jump[WIRE_JUMP_SIZE];
};

/* Under the lock. */
static struct patch patches[WIRE_MAX_PATCHES];

static bool code_matches(uintptr_t entry, const uint8_t *bytes, size_t size)
{
    return system_can_read(entry) && system_can_read((entry + size - 1) & ~(uintptr_t)(sizeof(uint64_t) - 1)) &&
           memcmp((const void *)entry, bytes, size) == 0;
}

static bool is_well_formed(const struct wire_patch *plan)
{
    if (plan->signature.action >= WIRE_ACTIONS || plan->moved_size < WIRE_JUMP_SIZE ||
        plan->moved_size > WIRE_MAX_MOVED || plan->code_size > WIRE_MAX_CODE || plan->fixup_count > WIRE_MAX_FIXUPS)
        return false;
    for (size_t index = 0; index < plan->fixup_count; index++)
        if (plan->fixups[index].position > WIRE_MAX_CODE - sizeof(int32_t))
            return false;
    return true;
}

static bool assemble(struct slot *contents, const struct patch *patch, const struct wire_patch *plan)
{
    *contents = (struct slot){
        .stub = {CPU_STUB_BYTES},
        .function = &patch->function,
        .enter = plan->needs_care ? patched_call_enter_carefully : patched_call_enter,
    };
    if (plan->signature.action == WIRE_ACTION_SYSCALL)
        contents->enter = patched_call_enter_syscall;
    memcpy(contents->trampoline, plan->code, plan->code_size);
    for (const struct wire_fixup *fixup = plan->fixups; fixup < plan->fixups + plan->fixup_count; fixup++)
        if (!cpu_put_displacement(contents->trampoline + fixup->position,
                                  (uintptr_t)patch->slot->trampoline + fixup->next,
                                  plan->entry + (uintptr_t)fixup->target))
            return false;
    return true;
}

/* Returns the function's earlier patch, or else a vacant one, which may still have a slot, or else NULL. */
static struct patch *find_patch(uintptr_t entry)
{
    struct patch *vacant = NULL;

    for (struct patch *patch = patches; patch < patches + WIRE_MAX_PATCHES; patch++) {
        if (patch->function.entry == entry)
            return patch;
        if (!patch->function.entry && !vacant)
            vacant = patch;
    }
    return vacant;
}

static struct patched_function describe_function(const struct wire_patch *plan, uintptr_t original, uint8_t heap)
{
    const struct wire_signature *signature = &plan->signature;
    struct patched_function function = {
        .original = (any_function *)original,
        .may_return_vector = signature->action == WIRE_ACTION_FREE || signature->stored.argument,
        .entry = plan->entry,
        .signature = *signature,
        .heap = heap,
        .needs_care = plan->needs_care,
        .trusts_pointers = plan->is_known || plan->heap_kind == WIRE_KIND_MALLOC,
        .is_unusual = wire_action_allocates(signature->action) &&
                      (signature->result || signature->usable_size.argument || signature->own_buffer.argument),
    };

    for (size_t index = 0; index < WIRE_MAX_HELPERS; index++)
        function.helpers[index] = plan->helpers[index] ? plan->entry + (uintptr_t)plan->helpers[index] : 0;
    /* A known allocator's function calls other modules, so its callers keep no vector in a register. The exception is a
     * function that only measures a block, which may call nothing. */
    if (plan->needs_care && (!plan->is_known || signature->action == WIRE_ACTION_MEASURE))
        cpu_keep_vectors(&function, plan->is_exported);
    return function;
}

static enum wire_refusal build(struct wire_patch *plan)
{
    struct patch *patch = find_patch(plan->entry);
    struct slot contents;

    if (!is_well_formed(plan) || !code_matches(plan->entry, plan->moved, plan->moved_size))
        return WIRE_REFUSAL_CHANGED;
    uint8_t heap = plan->heap_kind == WIRE_KIND_MALLOC ? WIRE_HEAP_MALLOC : heaps_find(plan->heap, plan->heap_kind);
    if (!patch || (plan->heap_kind != WIRE_KIND_MALLOC && !heap))
        return WIRE_REFUSAL_NO_ROOM;
    /* A thread may still be in the old stub, which saves less or more than a new signature would expect. */
    if (patch->function.entry && patch->function.needs_care != plan->needs_care)
        return WIRE_REFUSAL_CHANGED;
    if (!patch->slot || !assemble(&contents, patch, plan))
        patch->slot = (struct slot *)code_page_take_slot(plan->entry);
    if (!patch->slot || !assemble(&contents, patch, plan) ||
        !cpu_put_jump(patch->jump, plan->entry, (uintptr_t)patch->slot))
        return WIRE_REFUSAL_NO_ROOM;
    if (memcmp(patch->slot, &contents, sizeof contents) != 0 &&
        !code_write((uintptr_t)patch->slot, &contents, sizeof contents))
        return WIRE_REFUSAL_PROTECTED;
    uintptr_t guard = real_guard_of(plan->entry);
    patch->function = describe_function(plan, guard ? guard : (uintptr_t)patch->slot->trampoline, heap);
    memcpy(patch->moved, plan->moved, WIRE_JUMP_SIZE);
    memcpy(plan->jump, patch->jump, WIRE_JUMP_SIZE);
    plan->trampoline = (uintptr_t)patch->slot->trampoline;
    return WIRE_REFUSAL_NONE;
}

void patches_build(struct wire_patch *plan)
{
    HOLD_LOCK;
    if (!plan->refusal)
        plan->refusal = build(plan);
}

static enum wire_problem_kind classify_refusal(const struct wire_patch *plan)
{
    if (plan->heap_kind == WIRE_KIND_POOL)
        return WIRE_PROBLEM_UNPATCHED_IN_POOL;
    return !session.attached && real_includes(plan->entry) ? WIRE_PROBLEM_UNPATCHED_BUT_EXPORTED
                                                           : WIRE_PROBLEM_UNPATCHED;
}

static void note_malloc(uintptr_t entry)
{
    const struct module *module = module_list_find(entry);

    allocator_code_add(module_list_range(entry));
    if (module && *module->link_map->l_name && !range_contains(allocator_code_libc, entry))
        allocator_code_library = module_list_range(entry);
}

void patches_adopt(const struct wire_patch *plan)
{
    enum { OPERATOR_REACH = 256 };
    enum wire_action action = plan->signature.action;
    char name[WIRE_NAME_SIZE] = "";

    /* These functions allocate nothing for the program, so a refusal is no loss. And the exported malloc_usable_size is
     * not redirected, since only the patch records it, unless the debug allocator would then call itself. */
    if (action == WIRE_ACTION_ABORT || action == WIRE_ACTION_INTERNAL ||
        (action == WIRE_ACTION_MEASURE && !real_is_guarded()))
        return;
    /* If the tracer was preloaded, its exports and its exit handler see these calls even without a patch. */
    if (plan->refusal && wire_action_affects_process(action) && !session.attached)
        return;
    if (!plan->refusal && action == WIRE_ACTION_EXIT && range_contains(allocator_code_libc, plan->entry))
        session.exit_is_patched = true;
    HOLD_LOCK;
    /* This is not done when the patch is built, since at an attach the modules are not known yet then. */
    if (!plan->refusal && plan->in_own_library)
        find_patch(plan->entry)->function.own_library = module_list_range(plan->entry);
    if (plan->refusal) {
        memcpy(name, plan->name, sizeof name - 1);
        record_problem(classify_refusal(plan), plan->refusal, plan->entry, name);
    } else if (plan->signature.form) {
        /* Only operator new is allocator code, not its module: an exception that it throws is the program's block. */
        allocator_code_add((struct range){plan->entry - plan->entry % OPERATOR_REACH, 2 * (uintptr_t)OPERATOR_REACH});
    } else if (plan->heap_kind == WIRE_KIND_MALLOC) {
        note_malloc(plan->entry);
        real_redirect(plan->entry, plan->trampoline);
    }
}

/* Only a stream holds records back at an abort, and the exported hooks already see an exec. */
static bool is_needed(enum wire_action action)
{
    if (action == WIRE_ACTION_ABORT)
        return session.transport == WIRE_TRANSPORT_STREAM;
    bool is_exec = action == WIRE_ACTION_EXECVE || action == WIRE_ACTION_EXECVEAT || action == WIRE_ACTION_FEXECVE;
    return session.attached || !is_exec;
}

void patches_apply(const struct wire_patch *plans, uint32_t request)
{
    KEEP_ERRNO;

    HOLD_LOCK;
    /* The ring of plans fills from its start. Reading past the first empty plan would make unused pages resident. */
    for (size_t index = 0; index < WIRE_MAX_PATCHES && plans[index].entry && session_is_running(); index++) {
        if (plans[index].request != request)
            continue;
        struct wire_patch plan = plans[index];
        if (!is_needed(plan.signature.action))
            continue;
        patches_build(&plan);
        if (!plan.refusal && !code_write(plan.entry, plan.jump, WIRE_JUMP_SIZE))
            plan.refusal = WIRE_REFUSAL_PROTECTED;
        patches_adopt(&plan);
    }
}

/* The jump is a single instruction, so no thread is in the middle of it, and one store restores the old code safely. */
bool patches_remove(void)
{
    bool restored = true;

    /* The debug allocator's patches stay, since libc's own free must never get a block with red zones. */
    if (real_is_guarded())
        return false;
    HOLD_LOCK;
    for (const struct patch *patch = patches; patch < patches + WIRE_MAX_PATCHES; patch++) {
        uintptr_t entry = patch->function.entry;
        /* abort is not aligned, so its jump may span two cache lines. A thread in it ends the process anyway. */
        bool is_safe =
            code_write_is_atomic(entry, WIRE_JUMP_SIZE) || patch->function.signature.action == WIRE_ACTION_ABORT;

        if (entry && code_matches(entry, patch->jump, WIRE_JUMP_SIZE))
            restored &= is_safe && code_write(entry, patch->moved, WIRE_JUMP_SIZE);
    }
    return restored;
}

void patches_forget(struct range module)
{
    HOLD_LOCK;
    for (struct patch *patch = patches; patch < patches + WIRE_MAX_PATCHES; patch++)
        if (range_contains(module, patch->function.entry))
            patch->function.entry = 0;
}
