#include "tracer/unwind/frame_rule.h"

#include "tracer/cpu.h"
#include "tracer/unwind/frame_entry.h"

/* DW_CFA_*. The last three keep an operand in their low six bits. */
enum opcode {
    CFA_NOP = 0x00,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_DEFINE_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_SIGNED = 0x11,
    CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum { OPERATION_DEREFERENCE = 0x06, OPERATION_FROM_BP = 0x70 + CPU_REGISTER_BP }; /* DW_OP_deref and DW_OP_breg */
enum { WORD = 8, MAX_REMEMBERED = 4 };

enum base { UNCHANGED, UNDEFINED, OTHER, FROM_CFA, FROM_SP, FROM_BP, THROUGH_BP };

struct place {
    enum base base;
    int32_t offset;
};

/* Where the CFA is, and where the registers that a rule is about were saved. */
struct row {
    struct place cfa;
    struct place bp;
    struct place sp;
    struct place ip;
};

struct machine {
    const struct frame_entry *entry;
    uintptr_t location;
    struct row row;
    struct row initial;
    struct row remembered[MAX_REMEMBERED];
    unsigned remembered_count;
    struct place ignored;
};

static struct place *place_of(struct machine *machine, struct row *row, int64_t number)
{
    if (number == CPU_REGISTER_BP)
        return &row->bp;
    if (number == CPU_REGISTER_SP)
        return &row->sp;
    return number == CPU_REGISTER_IP ? &row->ip : &machine->ignored;
}

static int32_t read_offset(struct frame_bytes *program, bool is_signed, int64_t unit)
{
    int32_t offset = 0;

    program->failed |= __builtin_mul_overflow(frame_read_number(program, is_signed), unit, &offset);
    return offset;
}

static enum base read_base(struct frame_bytes *program)
{
    int64_t number = frame_read_number(program, false);

    if (number == CPU_REGISTER_SP)
        return FROM_SP;
    return number == CPU_REGISTER_BP ? FROM_BP : OTHER;
}

/* Knows the two expressions that GCC writes for a realigned frame: BP plus an offset, and the word at that address. */
static struct place read_expression(struct frame_bytes *program, enum base base)
{
    struct frame_bytes expression = frame_take(program, (uint64_t)frame_read_number(program, false));
    bool is_known = frame_read_fixed(&expression, 1) == OPERATION_FROM_BP;
    int32_t offset = read_offset(&expression, true, 1);

    is_known &= base != THROUGH_BP || frame_read_fixed(&expression, 1) == OPERATION_DEREFERENCE;
    return (struct place){is_known && !expression.failed && expression.next == expression.end ? base : OTHER, offset};
}

static void describe_register(struct machine *machine, struct frame_bytes *program, enum opcode opcode, int64_t number)
{
    struct place *place = place_of(machine, &machine->row, number);

    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
        *place = (struct place){FROM_CFA, read_offset(program, opcode == CFA_OFFSET_SIGNED, machine->entry->data_unit)};
        break;
    case CFA_RESTORE_EXTENDED:
        *place = *place_of(machine, &machine->initial, number);
        break;
    case CFA_EXPRESSION:
        *place = read_expression(program, FROM_BP);
        break;
    case CFA_REGISTER:
        frame_read_number(program, false);
        place->base = OTHER;
        break;
    default:
        place->base = opcode == CFA_UNDEFINED ? UNDEFINED : UNCHANGED;
    }
}

/* Returns false for an instruction that is unknown, or that leads to a state which no rule can describe. */
static bool execute(struct machine *machine, struct frame_bytes *program, uint8_t opcode)
{
    struct place *cfa = &machine->row.cfa;
    uint8_t operand = opcode % CFA_ADVANCE;

    switch (opcode >= CFA_ADVANCE ? opcode - operand : opcode) {
    case CFA_NOP:
        return true;
    case CFA_ADVANCE:
        machine->location += operand * machine->entry->code_unit;
        return true;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        machine->location += frame_read_fixed(program, 1U << (opcode - CFA_ADVANCE_1)) * machine->entry->code_unit;
        return true;
    case CFA_OFFSET:
    case CFA_RESTORE:
        describe_register(machine, program, opcode < CFA_RESTORE ? CFA_OFFSET_EXTENDED : CFA_RESTORE_EXTENDED, operand);
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
    case CFA_RESTORE_EXTENDED:
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
    case CFA_REGISTER:
    case CFA_EXPRESSION:
        describe_register(machine, program, opcode, frame_read_number(program, false));
        return true;
    case CFA_REMEMBER_STATE:
        machine->remembered[machine->remembered_count++ % MAX_REMEMBERED] = machine->row;
        return machine->remembered_count <= MAX_REMEMBERED;
    case CFA_RESTORE_STATE:
        machine->row = machine->remembered[--machine->remembered_count % MAX_REMEMBERED];
        return machine->remembered_count < MAX_REMEMBERED;
    case CFA_DEFINE:
        cfa->base = read_base(program);
        cfa->offset = read_offset(program, false, 1);
        return true;
    case CFA_DEFINE_REGISTER: {
        bool had_offset = cfa->base != THROUGH_BP;

        cfa->base = read_base(program);
        return had_offset;
    }
    case CFA_DEFINE_OFFSET:
        cfa->offset = read_offset(program, false, 1);
        return cfa->base != THROUGH_BP;
    case CFA_DEFINE_EXPRESSION:
        *cfa = read_expression(program, THROUGH_BP);
        return cfa->base == THROUGH_BP;
    case CFA_ARGUMENTS_SIZE:
        frame_read_number(program, false);
        return true;
    default:
        return false;
    }
}

static bool run(struct machine *machine, struct frame_bytes program, uintptr_t address)
{
    while (program.next < program.end && machine->location <= address)
        if (!execute(machine, &program, *program.next++))
            return false;
    return !program.failed;
}

/* A walk checks only that the frame is readable from its SP up to the CFA, so a rule that reads above is irregular. */
static union rule classify(struct row row)
{
    bool is_realigned = row.cfa.base == THROUGH_BP;
    bool saves_bp = row.bp.base != UNCHANGED;
    bool has_plain_cfa = row.cfa.base == FROM_BP || (row.cfa.base == FROM_SP && row.cfa.offset > 0) ||
                         (is_realigned && row.cfa.offset <= 0);
    bool has_plain_bp = row.bp.base == (is_realigned ? FROM_BP : FROM_CFA) && row.bp.offset >= INT16_MIN &&
                        row.bp.offset <= (is_realigned ? 0 : -WORD) && row.bp.offset % WORD == 0;

    if (row.ip.base == UNDEFINED)
        return (union rule){.kind = RULE_END};
    if (!has_plain_cfa || row.cfa.offset % WORD || (saves_bp && !has_plain_bp) || row.sp.base != UNCHANGED ||
        row.ip.base != FROM_CFA || row.ip.offset != CPU_RETURN_ADDRESS_OFFSET)
        return (union rule){.kind = RULE_IRREGULAR};
    union rule rule = {.cfa_offset = row.cfa.offset, .kind = RULE_THROUGH_BP, .saves_bp = saves_bp};
    if (!is_realigned)
        rule.kind = row.cfa.base == FROM_BP ? RULE_FROM_BP : RULE_FROM_SP;
    if (saves_bp)
        rule.bp_offset = (int16_t)row.bp.offset;
    return rule;
}

union rule frame_rule_read(const struct module *module, uintptr_t address)
{
    struct frame_entry entry = {0};
    enum frame_search search = frame_entry_find(module, address, &entry);
    struct machine machine = {.entry = &entry, .location = entry.start};

    if (search != FRAME_FOUND || !run(&machine, entry.common_program, address))
        return (union rule){.kind = search == FRAME_MISSING ? RULE_NO_DATA : RULE_IRREGULAR};
    machine.initial = machine.row;
    return run(&machine, entry.program, address) ? classify(machine.row) : (union rule){.kind = RULE_IRREGULAR};
}
