#include "doctor/diagnosis.h"

#include "base/interner.h"
#include "base/text.h"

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

static void finding_deinit(struct doctor_finding *finding)
{
    text_list_deinit(&finding->modules);
    free(finding->message);
    free(finding->advice);
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
    VECTOR_EACH (finding, &diagnosis->findings)
        finding_deinit(finding);
    VECTOR_FREE(&diagnosis->findings);
}

void diagnosis_sort(struct diagnosis *diagnosis)
{
    CLEANUP(interner_deinit) struct interner messages = {0};
    AUTO_FREE_VECTOR VECTOR(struct doctor_finding) sorted = {0};

    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++)
        VECTOR_EACH (finding, &diagnosis->findings)
            if (finding->severity == severity)
                *VECTOR_ADD(&sorted) = *finding;
    diagnosis->findings.count = 0;
    VECTOR_EACH (finding, &sorted) {
        if (interner_add_new(&messages, finding->message))
            *VECTOR_ADD(&diagnosis->findings) = *finding;
        else
            finding_deinit(finding);
    }
}

void doctor_finding_say(struct doctor_finding *finding, const char *format, ...)
{
    AUTO_FREE char *sentence = TEXT_FORMAT_ARGUMENTS(format);

    text_append(&finding->message, " ", "%s", sentence);
}

void doctor_finding_name_module(struct doctor_finding *finding, const char *name)
{
    VECTOR_EACH (known, &finding->modules)
        if (strcmp(*known, name) == 0)
            return;
    *VECTOR_ADD(&finding->modules) = text_copy(name);
}
