/* Most cases build a module of one function, in a block of exactly its size, so that ASan sees any read outside it.
 * The register numbers and the expected offsets are those of x86-64. */
#include "tracer/unwind/frame_rule.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/base/unit.h"

#define BYTES(...) ((struct bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})

/* DW_CFA_* instructions. Each operand must fit in one byte. SAVED counts words below the CFA. */
#define NOP 0x00
#define ADVANCE(bytes) (0x40 | (bytes))
#define SAVED(number, words) (0x80 | (number)), (words)
#define RESTORE(number) (0xc0 | (number))
#define UNDEFINED(number) 0x07, (number)
#define SAME_VALUE(number) 0x08, (number)
#define IN_REGISTER(number, other) 0x09, (number), (other)
#define REMEMBER_STATE 0x0a
#define RESTORE_STATE 0x0b
#define CFA(number, offset) 0x0c, (number), (offset)
#define CFA_REGISTER(number) 0x0d, (number)
#define CFA_OFFSET(offset) 0x0e, (offset)
#define CFA_STORED_AT_BP(offset) 0x0f, 3, 0x76, (offset)&0x7f, 0x06
#define SAVED_AT_BP(number, offset) 0x10, (number), 2, 0x76, (offset)&0x7f
#define SAVED_SIGNED(number, words) 0x11, (number), (words)&0x7f
#define ARGUMENTS_SIZE(bytes) 0x2e, (bytes)

/* A CIE after its id: version, augmentation, code and data units, return address column, operands, instructions. */
#define ON_ENTRY CFA(SP, 8), SAVED(IP, 1)
#define USUAL_CIE BYTES(1, 'z', 'R', 0, 1, 0x78, IP, 1, 0x1b, ON_ENTRY)

enum { BX = 3, BP = 6, SP = 7, R10 = 10, IP = 16 };
enum { FUNCTION_START = 0x1000, FUNCTION_SIZE = 0x20000, INDEX_SIZE = 20, INDEX_COUNT_PLACE = 8 };

enum { NOT_SAVED = 1 }; /* in place of the offset of BP */

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct image {
    uint8_t data[256];
    size_t size;
};

static void put_bytes(struct image *image, struct bytes bytes)
{
    memcpy(image->data + image->size, bytes.data, bytes.size);
    image->size += bytes.size;
}

static void put_word(struct image *image, size_t value)
{
    put_bytes(image, (struct bytes){(const uint8_t *)&(uint32_t){(uint32_t)value}, sizeof(uint32_t)});
}

/* Lays out .eh_frame_hdr, the CIE and the FDE, in that order. */
static struct image build_image(struct bytes cie, struct bytes program)
{
    struct image image = {0};

    put_bytes(&image, BYTES(1, 0x1b, 0x03, 0x3b));
    put_word(&image, 0);
    put_word(&image, 1);
    put_word(&image, FUNCTION_START);
    put_word(&image, INDEX_SIZE + 2 * sizeof(uint32_t) + cie.size);
    put_word(&image, sizeof(uint32_t) + cie.size);
    put_word(&image, 0);
    put_bytes(&image, cie);
    put_word(&image, 3 * sizeof(uint32_t) + 1 + program.size);
    put_word(&image, image.size - INDEX_SIZE);
    put_word(&image, 0);
    put_word(&image, FUNCTION_SIZE);
    put_bytes(&image, BYTES(0));
    put_bytes(&image, program);
    return image;
}

static union rule read_image(struct image image, intptr_t offset)
{
    uint8_t *copy = memcpy(malloc(image.size), image.data, image.size);
    struct module module = {.description = {.start = (uintptr_t)copy, .end = (uintptr_t)copy + image.size},
                            .unwind_index = copy};
    union rule rule = frame_rule_read(&module, (uintptr_t)copy + FUNCTION_START + (uintptr_t)offset);

    free(copy);
    return rule;
}

static union rule rule_at(struct bytes program, intptr_t offset)
{
    return read_image(build_image(USUAL_CIE, program), offset);
}

static uint64_t rule_word(enum rule_kind kind, int32_t cfa_offset, int16_t bp_offset)
{
    bool saves_bp = bp_offset != NOT_SAVED;

    return (union rule){{cfa_offset, (int16_t)(saves_bp ? bp_offset : 0), kind, saves_bp}}.word;
}

#define assert_rule(found, ...) assert_int_equal((found).word, rule_word(__VA_ARGS__))
#define assert_irregular(...) assert_int_equal(rule_at(BYTES(__VA_ARGS__), 0).kind, RULE_IRREGULAR)

TEST(a_rule_changes_at_the_first_byte_after_each_instruction_of_a_prologue)
{
    struct bytes program = BYTES(ADVANCE(1), CFA_OFFSET(16), SAVED(BP, 2), ADVANCE(3), CFA_REGISTER(BP), ADVANCE(20),
                                 CFA(SP, 8), RESTORE(BP));

    assert_rule(rule_at(program, 0), RULE_FROM_SP, 8, NOT_SAVED);
    assert_rule(rule_at(program, 1), RULE_FROM_SP, 16, -16);
    assert_rule(rule_at(program, 3), RULE_FROM_SP, 16, -16);
    assert_rule(rule_at(program, 4), RULE_FROM_BP, 16, -16);
    assert_rule(rule_at(program, 24), RULE_FROM_SP, 8, NOT_SAVED);
}

TEST(advances_and_offsets_may_take_several_bytes)
{
    struct bytes program =
        BYTES(0x02, 0x80, CFA_OFFSET(16), 0x03, 0x80, 0x01, 0x0e, 0x80, 0x80, 0x04, 0x04, 0, 0, 1, 0, CFA_OFFSET(24));

    assert_rule(rule_at(program, 0x7f), RULE_FROM_SP, 8, NOT_SAVED);
    assert_rule(rule_at(program, 0x1ff), RULE_FROM_SP, 16, NOT_SAVED);
    assert_rule(rule_at(program, 0x101ff), RULE_FROM_SP, 0x10000, NOT_SAVED);
    assert_rule(rule_at(program, 0x10200), RULE_FROM_SP, 24, NOT_SAVED);
}

TEST(the_state_before_an_early_return_comes_back_after_it)
{
    struct bytes program =
        BYTES(CFA_OFFSET(48), SAVED(BP, 3), REMEMBER_STATE, CFA_OFFSET(8), SAME_VALUE(BP), ADVANCE(1), RESTORE_STATE);

    assert_rule(rule_at(program, 0), RULE_FROM_SP, 8, NOT_SAVED);
    assert_rule(rule_at(program, 1), RULE_FROM_SP, 48, -24);
    assert_irregular(RESTORE_STATE, ON_ENTRY);
    assert_irregular(REMEMBER_STATE, REMEMBER_STATE, REMEMBER_STATE, REMEMBER_STATE, REMEMBER_STATE);
}

TEST(other_registers_do_not_matter)
{
    struct bytes program = BYTES(CFA_OFFSET(32), SAVED(BX, 2), IN_REGISTER(R10, BX), UNDEFINED(BX), NOP,
                                 ARGUMENTS_SIZE(16), SAVED_AT_BP(BX, -8), SAVED_SIGNED(BP, 4));

    assert_rule(rule_at(program, 0), RULE_FROM_SP, 32, -32);
}

TEST(a_realigned_frame_loads_its_cfa)
{
    struct bytes program = BYTES(CFA(R10, 0), ADVANCE(1), SAVED_AT_BP(BP, 0), CFA_STORED_AT_BP(-40));

    assert_int_equal(rule_at(program, 0).kind, RULE_IRREGULAR);
    assert_rule(rule_at(program, 1), RULE_THROUGH_BP, -40, 0);
    assert_irregular(CFA_STORED_AT_BP(8));
    assert_irregular(CFA_STORED_AT_BP(-8), SAVED(BP, 2));
    assert_irregular(CFA_STORED_AT_BP(-8), CFA_OFFSET(0));
    assert_irregular(CFA_STORED_AT_BP(-8), CFA_REGISTER(BP));
    assert_irregular(0x0f, 2, 0x76, 0x78);             /* no load */
    assert_irregular(0x0f, 4, 0x76, 0x78, 0x06, 0x06); /* two loads */
}

TEST(an_undefined_return_address_ends_the_stack)
{
    assert_int_equal(rule_at(BYTES(CFA(R10, 3), UNDEFINED(IP)), 0).kind, RULE_END);
    assert_rule(rule_at(BYTES(UNDEFINED(IP), RESTORE(IP)), 0), RULE_FROM_SP, 8, NOT_SAVED);
}

TEST(what_a_walk_could_not_follow_safely_is_irregular)
{
    assert_irregular(CFA_OFFSET(0));
    assert_irregular(CFA_OFFSET(12));
    assert_irregular(0x0e, 0x88, 0x80, 0x80, 0x80, 0x10); /* an offset of 2^32 + 8 */
    assert_irregular(SAVED(BP, 0));
    assert_irregular(SAVED_SIGNED(BP, -1));
    assert_irregular(0x80 | BP, 0x81, 0x20); /* 4,097 words below, which 16 bits cannot hold */
    assert_irregular(IN_REGISTER(BP, BX));
    assert_irregular(SAVED(SP, 2));
    assert_irregular(SAVED(IP, 2));
    assert_irregular(IN_REGISTER(IP, BX));
    assert_irregular(0x3f);           /* an unknown instruction */
    assert_irregular(0x0c, BP, 0x90); /* an operand that runs past the end */
}

TEST(a_cie_may_have_a_personality_but_not_mark_a_signal_frame)
{
    const struct bytes refused[] = {
        BYTES(1, 'z', 'R', 'S', 0, 1, 0x78, IP, 2, 0x1b, 0, ON_ENTRY),
        BYTES(4, 'z', 'R', 0, 1, 0x78, IP, 1, 0x1b, ON_ENTRY),
        BYTES(1, 'z', 'R', 0, 1, 0x78, R10, 1, 0x1b, ON_ENTRY),
        BYTES(1, 'z', 'R', 0, 1, 0x78, IP, 1, 0x12, ON_ENTRY),
        BYTES(1, 0, 1, 0x78, IP, ON_ENTRY),
    };
    struct bytes cxx = BYTES(1, 'z', 'P', 'L', 'R', 0, 1, 0x78, IP, 7, 0x9b, 1, 2, 3, 4, 0x1b, 0x1b, ON_ENTRY);

    assert_rule(read_image(build_image(cxx, BYTES(NOP)), 0), RULE_FROM_SP, 8, NOT_SAVED);
    for (size_t index = 0; index < ARRAY_LENGTH(refused); index++)
        assert_int_equal(read_image(build_image(refused[index], BYTES(NOP)), 0).kind, RULE_IRREGULAR);
}

TEST(code_outside_every_function_has_no_data)
{
    struct image image = build_image(USUAL_CIE, BYTES(NOP));

    assert_int_equal(read_image(image, -1).kind, RULE_NO_DATA);
    assert_int_equal(read_image(image, FUNCTION_SIZE - 1).kind, RULE_FROM_SP);
    assert_int_equal(read_image(image, FUNCTION_SIZE).kind, RULE_NO_DATA);
    assert_int_equal(frame_rule_read(NULL, FUNCTION_START).kind, RULE_NO_DATA);
    assert_int_equal(frame_rule_read(&(struct module){0}, FUNCTION_START).kind, RULE_NO_DATA);
    image.data[INDEX_COUNT_PLACE] = UINT8_MAX;
    assert_int_equal(read_image(image, 0).kind, RULE_NO_DATA);
}

TEST(damaged_data_leads_to_no_read_outside_the_module)
{
    const struct image whole = build_image(USUAL_CIE, BYTES(REMEMBER_STATE, SAVED_AT_BP(BP, 0), CFA_STORED_AT_BP(-8)));

    for (size_t place = 0; place < whole.size; place++) {
        struct image image = whole;

        for (int value = 0; value <= UINT8_MAX; value++) {
            image.data[place] = (uint8_t)value;
            assert_int_not_equal(read_image(image, 0).kind, RULE_UNKNOWN);
        }
        image = whole;
        image.size = place;
        if (place >= INDEX_SIZE)
            assert_int_equal(read_image(image, 0).kind, RULE_IRREGULAR);
    }
}

static int describe_program(struct dl_phdr_info *info, size_t size UNUSED, void *context)
{
    struct module *module = context;

    module->description.start = info->dlpi_addr;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        if (segment->p_type == PT_LOAD)
            module->description.end = info->dlpi_addr + segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            module->unwind_index = (const uint8_t *)(info->dlpi_addr + segment->p_vaddr);
    }
    return 1;
}

/* Steps over its caller's frame by the rule, which must lead to `expected`. */
static __attribute__((noinline)) void check_caller(const void *expected)
{
    const uintptr_t *frame = __builtin_frame_address(0);
    struct module program = {0};

    dl_iterate_phdr(describe_program, &program);
    union rule rule = frame_rule_read(&program, (uintptr_t)__builtin_return_address(0) - 1);
    assert_true(rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_BP);
    uintptr_t cfa = (rule.kind == RULE_FROM_SP ? (uintptr_t)(frame + 2) : frame[0]) + (uintptr_t)rule.cfa_offset;
    assert_ptr_equal(((void **)cfa)[-1], expected);
}

TEST(the_compilers_own_data_leads_to_the_return_address)
{
    volatile char padding[1000] = {0};

    check_caller(__builtin_return_address(0));
    assert_int_equal(padding[0], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_changes_at_the_first_byte_after_each_instruction_of_a_prologue),
        cmocka_unit_test(advances_and_offsets_may_take_several_bytes),
        cmocka_unit_test(the_state_before_an_early_return_comes_back_after_it),
        cmocka_unit_test(other_registers_do_not_matter),
        cmocka_unit_test(a_realigned_frame_loads_its_cfa),
        cmocka_unit_test(an_undefined_return_address_ends_the_stack),
        cmocka_unit_test(what_a_walk_could_not_follow_safely_is_irregular),
        cmocka_unit_test(a_cie_may_have_a_personality_but_not_mark_a_signal_frame),
        cmocka_unit_test(code_outside_every_function_has_no_data),
        cmocka_unit_test(damaged_data_leads_to_no_read_outside_the_module),
        cmocka_unit_test(the_compilers_own_data_leads_to_the_return_address),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
