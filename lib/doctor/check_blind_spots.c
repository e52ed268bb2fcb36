/* What memtrack would not see in a process, and what could not be inspected. */
#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "doctor/checks.h"
#include "process/program.h"

/* `text` is a cause, which may be followed by a semicolon and its remedy. */
static void report_text(struct examination *examination, const struct module *module, const char *lead_in,
                        const char *text)
{
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_BLIND_SPOT, SEVERITY_NOTE, module->name);
    const char *end = strchrnul(text, ';');

    doctor_finding_say(finding, "%s %s%.*s.", module->name, lead_in, (int)(end - text), text);
    if (!text_starts_with(end, "; ")) {
        doctor_finding_advise(finding, "unhooked", "");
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
    const struct module *program = model->modules.items[0];
    AUTO_FREE char *running = text_format("/proc/%d/exe", model->environment.pid);
    const char *obstacle = NULL;
    if (model->environment.pid)
        obstacle = program_loading_obstacle(running);
    else if (!program->observation)
        obstacle = program_obstacle(program->file.path);
    if (obstacle)
        report_text(examination, program, "cannot be recorded: ", obstacle);
}

static void report_stripped(struct examination *examination, const struct module *module)
{
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_BLIND_SPOT, SEVERITY_NOTE, module->name);

    doctor_finding_say(
        finding,
        "%s has the strings of %s but not its symbols, so it probably hides a copy. memtrack sees the memory "
        "that this maps, but neither the blocks inside nor whether it serves the module's malloc and new.",
        module->name, module->file.object->allocators.stripped);
    doctor_finding_advise(finding, "stripped_allocator", module->name);
}

static void report_unread(struct examination *examination)
{
    AUTO_FREE_VECTOR module_set unread = {0};
    CLEANUP(text_list_deinit) text_list reasons = {0};

    VECTOR_EACH (module, &examination->model->modules)
        if (!(*module)->file.object)
            module_set_add(&unread, *module);
    if (!unread.count)
        return;
    VECTOR_EACH (module, &unread)
        *VECTOR_ADD(&reasons) = text_copy((*module)->observation->obstacle);
    AUTO_FREE char *text = describe_names(examination, &reasons);
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_BLIND_SPOT, SEVERITY_WARNING, NULL);
    doctor_finding_name_modules(finding, &unread);
    doctor_finding_say(finding, "%zu module%s could not be inspected, so findings may be missing: %s.", unread.count,
                       plural(unread.count), text);
    doctor_finding_advise(finding, "not_inspected", "");
}

void check_blind_spots(struct examination *examination)
{
    check_program(examination);
    report_unread(examination);
    VECTOR_EACH (module, &examination->model->modules) {
        if (!module_is_relevant(*module))
            continue;
        const struct own_allocators *own = &(*module)->file.object->allocators;
        VECTOR_EACH (text, &own->blind_spots)
            report_text(examination, *module, "", *text);
        if (own->stripped && !own->has_malloc)
            report_stripped(examination, *module);
    }
}
