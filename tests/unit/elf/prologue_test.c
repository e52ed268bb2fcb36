/* Prologues are moved, and then the trampolines are run: each must do what its function does. */
#include "elf/instructions.h"

#include <sys/mman.h>

#include "tests/unit/base/unit.h"

#define CODE(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

enum { ARENA_SIZE = 4096, TRAMPOLINE_OFFSET = 2048, BREAKPOINT = 0xcc, RANDOM_ROUNDS = 100000, RANDOM_SIZE = 24 };

typedef long function(long argument);

/* From a block of just the right size, so that a read past it is caught. */
static enum wire_refusal move(const uint8_t *code, size_t available, size_t size, struct wire_patch *patch)
{
    AUTO_FREE uint8_t *copy = memory_allocate(available, 1);

    *patch = (struct wire_patch){0};
    memcpy(copy, code, available);
    return prologue_move(copy, size, available, patch);
}

static enum wire_refusal refusal_of(const uint8_t *code, size_t size)
{
    struct wire_patch patch;

    return move(code, size, size, &patch);
}

static void place_trampoline(uint8_t *arena, const struct wire_patch *patch)
{
    memcpy(arena + TRAMPOLINE_OFFSET, patch->code, patch->code_size);
    for (const struct wire_fixup *fixup = patch->fixups; fixup < patch->fixups + patch->fixup_count; fixup++) {
        int32_t displacement = (int32_t)(fixup->target - TRAMPOLINE_OFFSET - fixup->next);

        memcpy(arena + TRAMPOLINE_OFFSET + fixup->position, &displacement, sizeof displacement);
    }
}

/* `size` bytes are the function, and the rest its data and callees. The moved bytes become breakpoints. */
static void assert_moves(size_t size, size_t moved_size, const uint8_t *code, size_t available)
{
    uint8_t *arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct wire_patch patch;

    assert_ptr_not_equal(arena, MAP_FAILED);
    assert_int_equal(move(code, available, size, &patch), WIRE_REFUSAL_NONE);
    assert_int_equal(patch.moved_size, moved_size);
    assert_memory_equal(patch.moved, code, moved_size);
    place_trampoline(arena, &patch);
    for (long argument = 0; argument < 3; argument++) {
        memcpy(arena, code, available);
        long expected = ((function *)arena)(argument);
        memset(arena, BREAKPOINT, moved_size);
        assert_int_equal(((function *)(arena + TRAMPOLINE_OFFSET))(argument), expected);
    }
    munmap(arena, ARENA_SIZE);
}

TEST(plain_instructions_move_whole)
{
    /* push %rbx; mov %rdi, %rbx; lea 7(%rbx), %rax; pop %rbx; ret */
    assert_moves(10, 8, CODE(0x53, 0x48, 0x89, 0xfb, 0x48, 0x8d, 0x43, 0x07, 0x5b, 0xc3));
    /* endbr64; mov %rdi, %rax; ret */
    assert_moves(8, 7, CODE(0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x89, 0xf8, 0xc3));
}

TEST(data_is_still_reached)
{
    /* mov 1(%rip), %eax; ret; the data */
    assert_moves(7, 6, CODE(0x8b, 0x05, 1, 0, 0, 0, 0xc3, 42, 0, 0, 0));
    /* imul $3, 1(%rip), %eax, where an immediate follows the displacement */
    assert_moves(8, 7, CODE(0x6b, 0x05, 1, 0, 0, 0, 3, 0xc3, 42, 0, 0, 0));
}

TEST(branches_keep_their_targets_and_conditions)
{
    /* test %edi, %edi; je +6, short and then long; mov $1, %eax; ret; mov $2, %eax; ret */
    assert_moves(16, 9, CODE(0x85, 0xff, 0x74, 6, 0xb8, 1, 0, 0, 0, 0xc3, 0xb8, 2, 0, 0, 0, 0xc3));
    assert_moves(20, 8, CODE(0x85, 0xff, 0x0f, 0x84, 6, 0, 0, 0, 0xb8, 1, 0, 0, 0, 0xc3, 0xb8, 2, 0, 0, 0, 0xc3));
    /* Nothing but a jump to: mov %rdi, %rax; ret */
    assert_moves(5, 5, CODE(0xe9, 1, 0, 0, 0, BREAKPOINT, 0x48, 0x89, 0xf8, 0xc3));
}

TEST(a_moved_call_returns_to_the_function_itself)
{
    /* call +1; ret; and a callee that gives its return address: mov (%rsp), %rax; ret */
    assert_moves(6, 5, CODE(0xe8, 1, 0, 0, 0, 0xc3, 0x48, 0x8b, 0x04, 0x24, 0xc3));
    /* mov %edi, %eax; call +1; ret; and a callee that leaves RAX alone */
    assert_moves(8, 7, CODE(0x89, 0xf8, 0xe8, 1, 0, 0, 0, 0xc3, 0xc3));
}

TEST(a_call_through_the_got_becomes_a_jump_through_it)
{
    struct wire_patch patch;

    assert_int_equal(move(CODE(0xff, 0x15, 0x10, 0, 0, 0, 0xc3), 7, &patch), WIRE_REFUSAL_NONE);
    assert_int_equal(patch.fixups[0].target, 6);
    assert_int_equal(patch.fixups[1].target, 6 + 0x10);
    assert_memory_equal(patch.code + patch.fixups[1].position - 2, "\xff\x25", 2);
}

TEST(a_short_function_needs_padding_after_it)
{
    assert_moves(3, 5, CODE(0x89, 0xf8, 0xc3, 0x66, 0x90));
    assert_moves(3, 5, CODE(0x89, 0xf8, 0xc3, BREAKPOINT, BREAKPOINT));
    assert_int_equal(move(CODE(0x89, 0xf8, 0xc3, 0x31, 0xc0, 0xc3), 3, &(struct wire_patch){0}),
                     WIRE_REFUSAL_TOO_SHORT);
    assert_int_equal(refusal_of(CODE(0xc3)), WIRE_REFUSAL_TOO_SHORT);
    /* A symbol with no size may be anything, even if it begins with room for a patch. */
    assert_int_equal(move(CODE(0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3), 0, &(struct wire_patch){0}),
                     WIRE_REFUSAL_TOO_SHORT);
}

TEST(each_instruction_says_where_it_went)
{
    enum { NONE = WIRE_NOT_AN_INSTRUCTION };
    struct wire_patch patch;

    /* push %rbx; je +3, which grows to six bytes; xor %eax, %eax; pop %rbx; ret */
    assert_int_equal(move(CODE(0x53, 0x74, 3, 0x31, 0xc0, 0x5b, 0xc3), 7, &patch), WIRE_REFUSAL_NONE);
    assert_memory_equal(patch.moved_to, ((uint8_t[]){0, 1, NONE, 7, NONE}), WIRE_JUMP_SIZE);
}

TEST(what_cannot_move_is_refused)
{
    assert_int_equal(refusal_of(CODE(0x31, 0xc0, 0x0f, 0x05, 0x90, 0xc3)), WIRE_REFUSAL_IMMOVABLE); /* syscall */
    assert_int_equal(refusal_of(CODE(0xff, 0xd7, 0x90, 0x90, 0x90, 0xc3)), WIRE_REFUSAL_IMMOVABLE); /* call *%rdi */
    assert_int_equal(refusal_of(CODE(0xe3, 0x03, 0x90, 0x90, 0x90, 0xc3)), WIRE_REFUSAL_IMMOVABLE); /* jrcxz */
    assert_int_equal(refusal_of(CODE(BREAKPOINT, 0x90, 0x90, 0x90, 0x90, 0xc3)), WIRE_REFUSAL_IMMOVABLE);
    assert_int_equal(refusal_of(CODE(0x06, 0x90, 0x90, 0x90, 0x90, 0xc3)), WIRE_REFUSAL_IMMOVABLE); /* not valid */
    assert_int_equal(refusal_of(CODE(0x90, 0x48, 0x8b, 0x05, 0)), WIRE_REFUSAL_IMMOVABLE);          /* cut short */
}

TEST(a_jump_into_the_moved_bytes_is_refused)
{
    /* xor %eax, %eax; inc %eax; cmp $2, %eax; jne to the inc, to the entry, and to just past the jump; ret */
    assert_int_equal(refusal_of(CODE(0x31, 0xc0, 0xff, 0xc0, 0x83, 0xf8, 2, 0x75, 0xf9, 0xc3)),
                     WIRE_REFUSAL_JUMPED_INTO);
    assert_int_equal(refusal_of(CODE(0x31, 0xc0, 0xff, 0xc0, 0x83, 0xf8, 2, 0x75, 0xf7, 0xc3)),
                     WIRE_REFUSAL_JUMPED_INTO);
    assert_int_equal(refusal_of(CODE(0x31, 0xc0, 0xff, 0xc0, 0x83, 0xf8, 2, 0x75, 0xfe, 0xc3)), WIRE_REFUSAL_NONE);
    /* A call to itself only enters the hook again. */
    assert_int_equal(refusal_of(CODE(0xb8, 1, 0, 0, 0, 0xe8, 0xf6, 0xff, 0xff, 0xff, 0xc3)), WIRE_REFUSAL_NONE);
}

TEST(random_bytes_give_a_sound_plan_or_none)
{
    unsigned seed = 1;
    size_t accepted = 0;

    for (int round = 0; round < RANDOM_ROUNDS; round++) {
        uint8_t code[RANDOM_SIZE];
        struct wire_patch patch;
        size_t available = 1 + (size_t)rand_r(&seed) % sizeof code;

        for (size_t index = 0; index < available; index++)
            code[index] = (uint8_t)rand_r(&seed);
        if (move(code, available, (size_t)rand_r(&seed) % (available + 1), &patch))
            continue;
        accepted++;
        assert_in_range(patch.moved_size, WIRE_JUMP_SIZE, available < WIRE_MAX_MOVED ? available : WIRE_MAX_MOVED);
        assert_in_range(patch.code_size, WIRE_JUMP_SIZE, WIRE_MAX_CODE);
        for (const struct wire_fixup *fixup = patch.fixups; fixup < patch.fixups + patch.fixup_count; fixup++)
            assert_in_range(fixup->next, fixup->position + sizeof(int32_t), patch.code_size);
    }
    assert_true(accepted > RANDOM_ROUNDS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_instructions_move_whole),
        cmocka_unit_test(data_is_still_reached),
        cmocka_unit_test(branches_keep_their_targets_and_conditions),
        cmocka_unit_test(a_moved_call_returns_to_the_function_itself),
        cmocka_unit_test(a_call_through_the_got_becomes_a_jump_through_it),
        cmocka_unit_test(a_short_function_needs_padding_after_it),
        cmocka_unit_test(each_instruction_says_where_it_went),
        cmocka_unit_test(what_cannot_move_is_refused),
        cmocka_unit_test(a_jump_into_the_moved_bytes_is_refused),
        cmocka_unit_test(random_bytes_give_a_sound_plan_or_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
