#include "base/text.h"
#include "base/units.h"
#include "doctor/checks.h"

enum { LONGEST_LIST = 5 };

const char *const doctor_finding_kind_names[DOCTOR_KIND_COUNT] = {
    [DOCTOR_STATIC_TLS] = "static_tls",
    [DOCTOR_MISSING_LIBRARY] = "missing_library",
    [DOCTOR_UNDEFINED_SYMBOL] = "undefined_symbol",
    [DOCTOR_EXECUTABLE_STACK] = "executable_stack",
    [DOCTOR_NO_DLOPEN] = "no_dlopen",
    [DOCTOR_SYMBOL_CLASH] = "symbol_clash",
    [DOCTOR_DUPLICATE_RUNTIME] = "duplicate_runtime",
    [DOCTOR_ALLOCATOR_OVERRIDE] = "allocator_override",
    [DOCTOR_BLIND_SPOT] = "blind_spot",
};

const char *const severity_names[SEVERITY_COUNT] = {
    [SEVERITY_ERROR] = "error", [SEVERITY_WARNING] = "warning", [SEVERITY_NOTE] = "note", [SEVERITY_INFO] = "info"};

struct doctor_finding *doctor_finding_add(struct examination *examination, enum doctor_finding_kind kind,
                                          enum severity severity)
{
    struct doctor_finding *finding = VECTOR_ADD(&examination->diagnosis->findings);

    *finding = (struct doctor_finding){
        .kind = kind, .severity = severity, .pid = examination->model ? examination->model->pid : 0};
    return finding;
}

void doctor_finding_deinit(struct doctor_finding *finding)
{
    VECTOR_EACH (name, &finding->modules)
        free(*name);
    VECTOR_FREE(&finding->modules);
    free(finding->message);
    free(finding->advice);
}

void doctor_finding_say(struct doctor_finding *finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *sentence = text_format_list(format, arguments);
    va_end(arguments);
    text_append(&finding->message, " ", "%s", sentence);
}

void doctor_finding_name_module(struct doctor_finding *finding, const char *name)
{
    VECTOR_EACH (known, &finding->modules)
        if (strcmp(*known, name) == 0)
            return;
    *VECTOR_ADD(&finding->modules) = text_copy(name);
}

void doctor_finding_name_members(struct doctor_finding *finding, const struct member_list *members)
{
    VECTOR_EACH (member, members)
        doctor_finding_name_module(finding, (*member)->name);
}

struct doctor_finding *doctor_finding_add_failure(struct examination *examination, enum doctor_finding_kind kind,
                                                  struct opening *opening, const char *subject)
{
    struct doctor_finding *finding = doctor_finding_add(examination, kind, SEVERITY_ERROR);
    const struct member *root = opening->scope.items[0];
    const char *opener = root->sighting ? root->sighting->opener : NULL;

    opening->has_failed = true;
    doctor_finding_name_module(finding, subject);
    doctor_finding_name_module(finding, root->name);
    if (opening->outcome == OUTCOME_UNDONE)
        doctor_finding_say(finding, "The dlopen of %s%s%s failed.", root->name, opener ? " from " : "",
                           opener ? opener : "");
    else if (opening->is_start)
        doctor_finding_say(finding, "%s will not start.", examination->model->lacks_program ? "A program" : root->name);
    else
        doctor_finding_say(finding, "A dlopen of %s will fail.", root->name);
    return finding;
}

const char *member_label(const struct examination *examination, const struct member *member)
{
    VECTOR_EACH (other, &examination->model->members)
        if (strcmp((*other)->name, member->name) == 0 && strcmp((*other)->file.path, member->file.path) != 0)
            return member->file.path;
    return member->name;
}

char *describe_names(const struct examination *examination, const char *const *names, size_t count)
{
    size_t shown = examination->diagnosis->is_verbose || count <= LONGEST_LIST ? count : LONGEST_LIST - 1;
    char *text = text_copy("");

    for (size_t index = 0; index < shown; index++)
        text_append(&text, index + 1 == count ? " and " : ", ", "%s", names[index]);
    if (shown < count)
        text_append(&text, " and ", "%s more", count_format(count - shown).text);
    return text;
}

char *describe_members(const struct examination *examination, const struct member_list *members)
{
    AUTO_FREE const char **names = memory_allocate(members->count, sizeof *names);

    for (size_t index = 0; index < members->count; index++)
        names[index] = member_label(examination, members->items[index]);
    return describe_names(examination, names, members->count);
}
