/* Libraries, versions and symbols that a module needs and does not get. */
#include "base/text.h"
#include "doctor/binding.h"
#include "doctor/checks.h"
#include "elf/demangle.h"

/* Adds the advice on where the first library or symbol that data/doctor.txt knows comes from. */
static void advise_on_source(struct doctor_finding *finding, const text_list *names)
{
    VECTOR_EACH (name, names) {
        const struct rule_section *source = doctor_rules_match(SECTION_SOURCE, *name);

        if (source) {
            text_append(&finding->advice, " ", "%s", section_get(source, "advice")->text);
            return;
        }
    }
}

static void report_library(struct examination *examination, struct opening *opening, const struct module *module,
                           const char *name, bool was_tried)
{
    struct model *model = examination->model;
    CLEANUP(search_deinit) struct search search = {.elf_cache = model->elf_cache, .environment = &model->environment};

    if (search_library(&search, &module->file, name)) {
        struct requester found = {search.object, search.path, &module->file};

        /* A library that the loader refused is missing from the recording, though the search finds it. */
        if (check_refusal(examination, opening, &found) || !was_tried)
            return;
    }
    struct doctor_finding *finding =
        doctor_finding_add_failure(examination, DOCTOR_MISSING_LIBRARY, opening, module->name);
    doctor_finding_name_module(finding, name);
    if (search.object) {
        doctor_finding_say(finding, "%s needs %s, which was not loaded then, though it is at %s now.", module->name,
                           name, search.path);
        doctor_finding_advise(finding, "library_found_now", "");
        return;
    }
    if (search.path) {
        doctor_finding_say(finding, "%s needs %s, but %s.", module->name, name, search.remarks);
        doctor_finding_advise(finding, "unusable_library", search.path);
        return;
    }
    doctor_finding_say(finding, "%s needs %s, which is not where the loader looks: %s.", module->name, name,
                       search.places);
    if (search.remarks)
        doctor_finding_say(finding, "Passed over: %s.", search.remarks);
    if (!model->environment.is_known)
        doctor_finding_say(finding, "It also looks in the process's LD_LIBRARY_PATH, which is not known here.");
    doctor_finding_advise(finding, "missing_library", name);
    advise_on_source(finding, &(text_list){(char *[]){(char *)name}, 1, 1});
}

static void check_needed_files(struct examination *examination, struct opening *opening)
{
    /* The loader gave up at the first library that it lacked, and never tried the others. */
    bool was_tried = opening->outcome == OUTCOME_UNDONE;

    VECTOR_EACH (module, &opening->scope) {
        if (!(*module)->file.object)
            return;
        VECTOR_EACH (need, &(*module)->needs) {
            if (need->module || (*module)->opening->outcome == OUTCOME_LOADED)
                continue;
            report_library(examination, opening, *module, need->name, was_tried);
            was_tried = false;
        }
    }
}

static void check_versions(struct examination *examination, const struct module *module, const struct need *need)
{
    CLEANUP(text_list_deinit) text_list lacking = {0};

    VECTOR_EACH (version, &module->file.object->versions)
        if (!version->is_weak && text_is_same(version->library, need->name) &&
            object_lacks_version(need->module->file.object, version->name))
            *VECTOR_ADD(&lacking) = text_copy(version->name);
    if (!lacking.count)
        return;
    AUTO_FREE char *names = describe_names(examination, &lacking);
    struct doctor_finding *finding =
        doctor_finding_add_failure(examination, DOCTOR_UNDEFINED_SYMBOL, module->opening, module->name);
    doctor_finding_name_module(finding, need->module->name);
    doctor_finding_say(finding, "%s needs the symbol version %s of %s, which %s does not have.", module->name, names,
                       need->name, need->module->file.path);
    doctor_finding_advise(finding, "missing_version", need->name);
    advise_on_source(finding, &lacking);
}

void check_libraries(struct examination *examination)
{
    VECTOR_EACH (opening, &examination->model->openings)
        if ((*opening)->outcome != OUTCOME_LOADED)
            check_needed_files(examination, *opening);
    VECTOR_EACH (module, &examination->model->modules)
        VECTOR_EACH (need, &(*module)->needs)
            if ((*module)->opening->outcome != OUTCOME_LOADED && need->module && need->module->file.object)
                check_versions(examination, *module, need);
}

/* The references of one module that nothing in its scopes satisfies. */
struct unresolved {
    text_list names;
    module_set definers; /* modules outside its scopes that define some of them */
    bool is_lazy;        /* all of the references are bound only at their first call */
    bool is_certain;     /* some cannot have come from a library that was opened with RTLD_GLOBAL */
};

static void unresolved_deinit(struct unresolved *unresolved)
{
    text_list_deinit(&unresolved->names);
    VECTOR_FREE(&unresolved->definers);
}

static void find_unresolved(const struct examination *examination, struct module *module, struct unresolved *unresolved)
{
    const struct model *model = examination->model;
    bool did_load = module->opening->outcome == OUTCOME_LOADED;

    VECTOR_EACH (reference, &module->file.object->references) {
        if (reference->is_weak || reference->is_own || (did_load && !reference->is_lazy) ||
            binding_find(model, module, reference) ||
            (model->lacks_program && doctor_rules_match(SECTION_HOST, reference->name)))
            continue;
        struct module *definer = binding_find_anywhere(model, module, reference);
        if (definer && did_load && !model->knows_global && !model->died_in_loader)
            continue;
        if (definer)
            module_set_add(&unresolved->definers, definer);
        *VECTOR_ADD(&unresolved->names) = text_copy(reference->name);
        unresolved->is_lazy &= reference->is_lazy;
        unresolved->is_certain |= !definer || model->knows_global;
    }
}

static char *describe_symbols(const struct examination *examination, const text_list *symbols)
{
    CLEANUP(text_list_deinit) text_list names = {0};

    VECTOR_EACH (symbol, symbols) {
        char *name = symbol_is_mangled(*symbol) ? symbol_demangle(*symbol) : text_copy(*symbol);

        if (strcmp(name, *symbol) != 0)
            text_append(&name, " ", "[%s]", *symbol);
        *VECTOR_ADD(&names) = name;
    }
    return describe_names(examination, &names);
}

static struct doctor_finding *begin_symbol_finding(struct examination *examination, const struct module *module,
                                                   const struct unresolved *unresolved)
{
    struct opening *opening = module->opening;
    bool is_fatal = opening->outcome != OUTCOME_LOADED && !(opening->is_start && unresolved->is_lazy);

    if (is_fatal && unresolved->is_certain)
        return doctor_finding_add_failure(examination, DOCTOR_UNDEFINED_SYMBOL, opening, module->name);
    struct doctor_finding *finding =
        doctor_finding_add(examination, DOCTOR_UNDEFINED_SYMBOL,
                           examination->model->died_in_loader ? SEVERITY_ERROR : SEVERITY_WARNING, module->name);
    if (is_fatal)
        doctor_finding_say(finding, "%s was unloaded at once, so its dlopen may have failed.",
                           opening->scope.items[0]->name);
    return finding;
}

static void report_symbols(struct examination *examination, const struct module *module,
                           const struct unresolved *unresolved)
{
    const struct model *model = examination->model;
    AUTO_FREE_VECTOR module_set searched = {0};
    struct doctor_finding *finding = begin_symbol_finding(examination, module, unresolved);

    VECTOR_EACH (other, &model->global)
        if (module_is_relevant(*other))
            module_set_add(&searched, *other);
    VECTOR_EACH (other, &module->opening->scope)
        module_set_add(&searched, *other);
    AUTO_FREE char *symbols = describe_symbols(examination, &unresolved->names);
    AUTO_FREE char *places = describe_modules(examination, &searched);
    doctor_finding_say(finding, "%s needs %s, which no module in its scope defines; the loader looks in %s.",
                       module->name, symbols, places);
    if (unresolved->definers.count) {
        AUTO_FREE char *definers = describe_modules(examination, &unresolved->definers);

        doctor_finding_name_modules(finding, &unresolved->definers);
        doctor_finding_say(finding, "What %s defines is out of its reach without RTLD_GLOBAL.", definers);
        doctor_finding_advise(finding, "symbol_out_of_scope", definers);
    } else {
        doctor_finding_advise(finding, "undefined_symbol", module->name);
    }
    if (unresolved->is_lazy && module->opening->has_failed)
        doctor_finding_say(finding, "With RTLD_LAZY it loads, and the first such call ends the process.");
    else if (unresolved->is_lazy)
        doctor_finding_say(finding, model->died_in_loader
                                        ? "The process ended with status 127, as it does at such a call."
                                        : "The first such call ends the process.");
    advise_on_source(finding, &unresolved->names);
    if (model->lacks_program)
        doctor_finding_advise(finding, "undefined_without_host", module->file.path);
}

/* A module that could not be read may define anything. */
static bool is_fully_known(const struct model *model, const struct opening *opening)
{
    const module_set *visible = model->knows_global ? &model->global : &model->modules;

    VECTOR_EACH (module, visible)
        if (!(*module)->file.object && modules_coexist(*module, opening->scope.items[0]))
            return false;
    return !opening->is_partial && !model->openings.items[0]->is_partial;
}

void check_symbols(struct examination *examination)
{
    VECTOR_EACH (entry, &examination->model->openings) {
        struct opening *opening = *entry;

        if (opening->has_failed || !opening->scope.count || !is_fully_known(examination->model, opening))
            continue;
        VECTOR_EACH (module, &opening->scope) {
            CLEANUP(unresolved_deinit) struct unresolved unresolved = {.is_lazy = true};

            if ((*module)->opening == opening && !object_is_tracer((*module)->file.object))
                find_unresolved(examination, *module, &unresolved);
            if (unresolved.names.count)
                report_symbols(examination, *module, &unresolved);
        }
    }
}
