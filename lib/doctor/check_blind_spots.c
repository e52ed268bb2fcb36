/* What memtrack would not see in a process, and what could not be inspected. */
#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "doctor/checks.h"
#include "process/program.h"

/* `text` is a cause, which may be followed by a semicolon and its remedy. */
static void report_text(struct examination *examination, const struct member *member, const char *link,
                        const char *text)
{
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_BLIND_SPOT, SEVERITY_NOTE);
    const char *end = strchrnul(text, ';');

    doctor_finding_name_module(finding, member->name);
    doctor_finding_say(finding, "%s %s%.*s.", member->name, link, (int)(end - text), text);
    if (!text_starts_with(end, "; ")) {
        doctor_rules_advise(examination->doctor_rules, &finding->advice, "unhooked", "");
        return;
    }
    finding->advice = text_format("%s.", end + strlen("; "));
    finding->advice[0] = (char)toupper((unsigned char)finding->advice[0]);
}

static void check_program(struct examination *examination)
{
    const struct model *model = examination->model;

    if (model->lacks_program)
        return;
    const struct member *program = model->members.items[0];
    AUTO_FREE char *running = text_format("/proc/%d/exe", model->environment.pid);
    const char *obstacle = model->environment.pid ? program_loading_obstacle(running)
                           : program->sighting    ? NULL
                                                  : program_obstacle(program->file.path);
    if (obstacle)
        report_text(examination, program, "cannot be recorded: ", obstacle);
}

static void report_stripped(struct examination *examination, const struct member *member)
{
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_BLIND_SPOT, SEVERITY_NOTE);

    doctor_finding_name_module(finding, member->name);
    doctor_finding_say(
        finding,
        "%s has the strings of %s but not its symbols, so it probably hides a copy. memtrack sees the memory "
        "that this maps, but neither the blocks inside nor whether it serves the module's malloc and new.",
        member->name, member->file.object->allocators.stripped);
    doctor_rules_advise(examination->doctor_rules, &finding->advice, "stripped_allocator", member->name);
}

static void report_unread(struct examination *examination)
{
    CLEANUP(member_list_deinit) struct member_list unread = {0};

    VECTOR_EACH (member, &examination->model->members)
        if (!(*member)->file.object)
            member_list_add(&unread, *member);
    if (!unread.count)
        return;
    AUTO_FREE const char **reasons = memory_allocate(unread.count, sizeof *reasons);
    for (size_t index = 0; index < unread.count; index++)
        reasons[index] = unread.items[index]->sighting->obstacle;
    AUTO_FREE char *text = describe_names(examination, reasons, unread.count);
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_BLIND_SPOT, SEVERITY_WARNING);
    doctor_finding_name_members(finding, &unread);
    doctor_finding_say(finding, "%zu module%s could not be inspected, so findings may be missing: %s.", unread.count,
                       plural(unread.count), text);
    doctor_rules_advise(examination->doctor_rules, &finding->advice, "not_inspected", "");
}

void check_blind_spots(struct examination *examination)
{
    check_program(examination);
    report_unread(examination);
    VECTOR_EACH (member, &examination->model->members) {
        if (!member_counts(*member))
            continue;
        const struct own_allocators *own = &(*member)->file.object->allocators;
        VECTOR_EACH (text, &own->blind_spots)
            report_text(examination, *member, "", *text);
        if (own->stripped && !own->has_malloc)
            report_stripped(examination, *member);
    }
}
