#include "doctor/checks.h"

#include <assert.h>

#include "base/text.h"
#include "base/units.h"

enum { LONGEST_LIST = 5 };

struct doctor_finding *doctor_finding_add(struct examination *examination, enum doctor_finding_kind kind,
                                          enum severity severity, const char *subject)
{
    struct doctor_finding *finding = VECTOR_ADD(&examination->diagnosis->findings);

    *finding = (struct doctor_finding){
        .kind = kind, .severity = severity, .pid = examination->model ? examination->model->pid : 0};
    if (subject)
        doctor_finding_name_module(finding, subject);
    return finding;
}

void doctor_finding_advise(struct doctor_finding *finding, const char *name, const char *value)
{
    const struct rule_section *section = doctor_rules_find(SECTION_ADVICE, name);
    const char *advice = section ? section_get(section, "text")->text : NULL;

    assert(advice);
    const char *gap = strstr(advice, "{}");
    if (gap)
        text_append(&finding->advice, " ", "%.*s%s%s", (int)(gap - advice), advice, value, gap + strlen("{}"));
    else
        text_append(&finding->advice, " ", "%s", advice);
}

void doctor_finding_name_modules(struct doctor_finding *finding, const module_set *modules)
{
    VECTOR_EACH (module, modules)
        doctor_finding_name_module(finding, (*module)->name);
}

struct doctor_finding *doctor_finding_add_failure(struct examination *examination, enum doctor_finding_kind kind,
                                                  struct opening *opening, const char *subject)
{
    struct doctor_finding *finding = doctor_finding_add(examination, kind, SEVERITY_ERROR, subject);
    const struct module *root = opening->scope.items[0];
    const char *opener = root->observation ? root->observation->opener : NULL;

    opening->has_failed = true;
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

const char *module_label(const struct examination *examination, const struct module *module)
{
    VECTOR_EACH (other, &examination->model->modules)
        if (strcmp((*other)->name, module->name) == 0 && strcmp((*other)->file.path, module->file.path) != 0)
            return module->file.path;
    return module->name;
}

char *describe_names(const struct examination *examination, const text_list *names)
{
    size_t count = names->count;
    size_t shown = examination->diagnosis->is_verbose || count <= LONGEST_LIST ? count : LONGEST_LIST - 1;
    char *text = text_copy("");

    for (size_t index = 0; index < shown; index++)
        text_append(&text, index + 1 == count ? " and " : ", ", "%s", names->items[index]);
    if (shown < count)
        text_append(&text, " and ", "%s more", count_format(count - shown).text);
    return text;
}

char *describe_modules(const struct examination *examination, const module_set *modules)
{
    CLEANUP(text_list_deinit) text_list names = {0};

    VECTOR_EACH (module, modules)
        *VECTOR_ADD(&names) = text_copy(module_label(examination, *module));
    return describe_names(examination, &names);
}
