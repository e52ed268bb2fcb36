/* Libraries that the loader finds, and then refuses for what their headers ask. */
#include "doctor/checks.h"

/* Whether a module of the start, or with `counts_observed` any that was seen to load, asks for an executable stack. */
static bool has_executable_stack(const struct model *model, bool counts_observed)
{
    VECTOR_EACH (module, &model->modules) {
        const struct object *object = (*module)->file.object;

        if (object && object->needs_executable_stack &&
            ((*module)->opening->is_start || (counts_observed && (*module)->observation)))
            return true;
    }
    return false;
}

static bool is_stack_refused(const struct model *model, const struct opening *opening, const struct object *object)
{
    const struct environment *environment = &model->environment;
    bool is_forced = environment->stack_policy == STACK_ALWAYS_EXECUTABLE && environment->traits.can_force_stack;

    if (!object->needs_executable_stack || !environment->traits.fixes_stack_at_start)
        return false;
    /* Every library that did load counts, since a recording does not have the tunable that may have allowed it. */
    return opening->is_start ? environment->stack_policy == STACK_NEVER_EXECUTABLE
                             : !is_forced && !has_executable_stack(model, true);
}

static void say_why_stack_is_executable(struct doctor_finding *finding, const struct object *object, const char *name)
{
    doctor_finding_say(finding, "%s %s for an executable stack.", name,
                       object->describes_stack ? "asks" : "has no GNU_STACK header, which is taken as a request");
}

static void report_stack(struct examination *examination, struct opening *opening, const struct requester *file)
{
    const char *name = basename(file->path);
    struct doctor_finding *finding = doctor_finding_add_failure(examination, DOCTOR_EXECUTABLE_STACK, opening, name);

    say_why_stack_is_executable(finding, file->object, name);
    doctor_finding_advise(finding, "executable_stack", file->path);
    if (opening->is_start) {
        doctor_finding_say(finding, "glibc.rtld.execstack=0 in GLIBC_TUNABLES forbids that.");
        return;
    }
    doctor_finding_say(finding,
                       "From glibc 2.41 on, dlopen \"cannot enable executable stack as shared object requires\".");
    if (examination->model->environment.traits.can_force_stack)
        doctor_finding_advise(finding, "executable_stack_tunable", "");
    doctor_finding_advise(finding, "executable_stack_preload", file->path);
}

static void report_no_dlopen(struct examination *examination, struct opening *opening, const struct requester *file)
{
    const char *name = basename(file->path);
    struct doctor_finding *finding = doctor_finding_add_failure(examination, DOCTOR_NO_DLOPEN, opening, name);

    doctor_finding_say(finding, "%s was linked with -z nodlopen, so the \"shared object cannot be dlopen()ed\".", name);
    doctor_finding_advise(finding, "no_dlopen", file->path);
}

bool check_refusal(struct examination *examination, struct opening *opening, const struct requester *file)
{
    bool forbids_dlopen = file->object->forbids_dlopen && !opening->is_start;
    bool is_for_stack = is_stack_refused(examination->model, opening, file->object);

    if (forbids_dlopen)
        report_no_dlopen(examination, opening, file);
    if (is_for_stack)
        report_stack(examination, opening, file);
    return forbids_dlopen || is_for_stack;
}

static void note_later_refusal(struct examination *examination, const struct module *module)
{
    struct doctor_finding *finding =
        doctor_finding_add(examination, DOCTOR_EXECUTABLE_STACK, SEVERITY_NOTE, module->name);

    say_why_stack_is_executable(finding, module->file.object, module->name);
    doctor_finding_say(finding, "This glibc grants that, but from glibc 2.41 on its dlopen fails.");
    doctor_finding_advise(finding, "executable_stack", module->file.path);
}

void check_refusals(struct examination *examination)
{
    const struct model *model = examination->model;

    /* A library that one dlopen was refused is not loaded, so it is checked again for each later one. */
    VECTOR_EACH (opening, &model->openings)
        VECTOR_EACH (module, &(*opening)->scope)
            if (!(*module)->observation && (*module)->opening->is_start == (*opening)->is_start)
                check_refusal(examination, *opening, &(*module)->file);
    if (model->environment.traits.fixes_stack_at_start || has_executable_stack(model, false))
        return;
    VECTOR_EACH (module, &model->modules)
        if ((*module)->file.object && (*module)->file.object->needs_executable_stack)
            note_later_refusal(examination, *module);
}
