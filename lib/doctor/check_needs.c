/* Libraries, versions and symbols that a module needs and does not get. */
#include "base/text.h"
#include "doctor/binding.h"
#include "doctor/checks.h"
#include "elf/demangle.h"

struct name_list {
    const char **items;
    size_t count;
    size_t capacity;
};

static void name_list_deinit(struct name_list *names)
{
    VECTOR_FREE(names);
}

static void advise_on_source(const struct examination *examination, struct doctor_finding *finding,
                             const char *const *names, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        const struct topic *source = doctor_rules_match(examination->doctor_rules, "source", names[index]);

        if (source) {
            text_append(&finding->advice, " ", "%s", topic_get(source, "advice")->text);
            return;
        }
    }
}

static void report_library(struct examination *examination, struct opening *opening, const struct member *member,
                           const char *name, bool was_tried)
{
    struct model *model = examination->model;
    CLEANUP(search_deinit) struct search search = {.elf_cache = model->elf_cache, .environment = &model->environment};

    if (search_library(&search, &member->file, name)) {
        struct requester found = {search.object, search.path, &member->file};

        /* A library that is refused never gets into a recording. */
        if (check_refusal(examination, opening, &found) || !was_tried)
            return;
    }
    struct doctor_finding *finding =
        doctor_finding_add_failure(examination, DOCTOR_MISSING_LIBRARY, opening, member->name);
    doctor_finding_name_module(finding, name);
    if (search.object) {
        doctor_finding_say(finding, "%s needs %s, which was not loaded then, though it is at %s now.", member->name,
                           name, search.path);
        doctor_rules_advise(examination->doctor_rules, &finding->advice, "library_found_now", "");
        return;
    }
    if (search.path) {
        doctor_finding_say(finding, "%s needs %s, but %s.", member->name, name, search.remarks);
        doctor_rules_advise(examination->doctor_rules, &finding->advice, "unusable_library", search.path);
        return;
    }
    doctor_finding_say(finding, "%s needs %s, which is not where the loader looks: %s.", member->name, name,
                       search.places);
    if (search.remarks)
        doctor_finding_say(finding, "Passed over: %s.", search.remarks);
    if (!model->environment.is_known)
        doctor_finding_say(finding, "It also looks in the process's LD_LIBRARY_PATH, which is not known here.");
    doctor_rules_advise(examination->doctor_rules, &finding->advice, "missing_library", name);
    advise_on_source(examination, finding, &name, 1);
}

static void check_needed_files(struct examination *examination, struct opening *opening)
{
    /* The loader gave up at the first that it lacked, and never came to the others. */
    bool was_tried = opening->outcome == OUTCOME_UNDONE;

    VECTOR_EACH (member, &opening->scope) {
        if (!(*member)->file.object)
            return;
        VECTOR_EACH (need, &(*member)->needs) {
            if (need->member || (*member)->opening->outcome == OUTCOME_LOADED)
                continue;
            report_library(examination, opening, *member, need->name, was_tried);
            was_tried = false;
        }
    }
}

static void check_versions(struct examination *examination, const struct member *member, const struct need *need)
{
    CLEANUP(name_list_deinit) struct name_list lacking = {0};

    VECTOR_EACH (version, &member->file.object->versions)
        if (version->library && !version->is_weak && strcmp(version->library, need->name) == 0 &&
            object_lacks_version(need->member->file.object, version->name))
            *VECTOR_ADD(&lacking) = version->name;
    if (!lacking.count)
        return;
    AUTO_FREE char *names = describe_names(examination, lacking.items, lacking.count);
    struct doctor_finding *finding =
        doctor_finding_add_failure(examination, DOCTOR_UNDEFINED_SYMBOL, member->opening, member->name);
    doctor_finding_name_module(finding, need->member->name);
    doctor_finding_say(finding, "%s needs the symbol version %s of %s, which %s does not have.", member->name, names,
                       need->name, need->member->file.path);
    doctor_rules_advise(examination->doctor_rules, &finding->advice, "missing_version", need->name);
    advise_on_source(examination, finding, lacking.items, lacking.count);
}

void check_libraries(struct examination *examination)
{
    VECTOR_EACH (opening, &examination->model->openings)
        if ((*opening)->outcome != OUTCOME_LOADED)
            check_needed_files(examination, *opening);
    VECTOR_EACH (member, &examination->model->members)
        VECTOR_EACH (need, &(*member)->needs)
            if ((*member)->opening->outcome != OUTCOME_LOADED && need->member && need->member->file.object)
                check_versions(examination, *member, need);
}

/* The references of one module that nothing in its scopes satisfies. */
struct shortfall {
    struct name_list names;
    struct member_list holders; /* modules outside its scopes that define some of them */
    bool is_lazy;               /* all of them are */
    bool is_certain;            /* some cannot have come from a library that was opened with RTLD_GLOBAL */
};

static void shortfall_deinit(struct shortfall *shortfall)
{
    name_list_deinit(&shortfall->names);
    member_list_deinit(&shortfall->holders);
}

static void find_shortfall(const struct examination *examination, struct member *member, struct shortfall *shortfall)
{
    const struct model *model = examination->model;
    bool did_load = member->opening->outcome == OUTCOME_LOADED;

    VECTOR_EACH (reference, &member->file.object->references) {
        if (reference->is_weak || reference->is_own || (did_load && !reference->is_lazy) ||
            binding_find(model, member, reference) ||
            (model->lacks_program && doctor_rules_match(examination->doctor_rules, "host", reference->name)))
            continue;
        struct member *holder = binding_find_anywhere(model, member, reference);
        if (holder && did_load && !model->knows_global && !model->died_in_loader)
            continue;
        if (holder)
            member_list_add(&shortfall->holders, holder);
        *VECTOR_ADD(&shortfall->names) = reference->name;
        shortfall->is_lazy &= reference->is_lazy;
        shortfall->is_certain |= !holder || model->knows_global;
    }
}

static char *describe_symbols(const struct examination *examination, const struct name_list *symbols)
{
    AUTO_FREE char **names = memory_allocate(symbols->count, sizeof *names);

    for (size_t index = 0; index < symbols->count; index++) {
        const char *symbol = symbols->items[index];

        names[index] = symbol_is_mangled(symbol) ? symbol_demangle(symbol) : text_copy(symbol);
        if (strcmp(names[index], symbol) != 0)
            text_append(&names[index], " ", "[%s]", symbol);
    }
    char *text = describe_names(examination, (const char *const *)names, symbols->count);
    for (size_t index = 0; index < symbols->count; index++)
        free(names[index]);
    return text;
}

static struct doctor_finding *begin_symbol_finding(struct examination *examination, const struct member *member,
                                                   const struct shortfall *shortfall)
{
    struct opening *opening = member->opening;
    bool is_fatal = opening->outcome != OUTCOME_LOADED && !(opening->is_start && shortfall->is_lazy);

    if (is_fatal && shortfall->is_certain)
        return doctor_finding_add_failure(examination, DOCTOR_UNDEFINED_SYMBOL, opening, member->name);
    struct doctor_finding *finding = doctor_finding_add(
        examination, DOCTOR_UNDEFINED_SYMBOL, examination->model->died_in_loader ? SEVERITY_ERROR : SEVERITY_WARNING);
    doctor_finding_name_module(finding, member->name);
    if (is_fatal)
        doctor_finding_say(finding, "%s was unloaded at once, so its dlopen may have failed.",
                           opening->scope.items[0]->name);
    return finding;
}

static void report_symbols(struct examination *examination, const struct member *member,
                           const struct shortfall *shortfall)
{
    const struct model *model = examination->model;
    CLEANUP(member_list_deinit) struct member_list searched = {0};
    struct doctor_finding *finding = begin_symbol_finding(examination, member, shortfall);

    VECTOR_EACH (other, &model->global)
        if (member_counts(*other))
            member_list_add(&searched, *other);
    VECTOR_EACH (other, &member->opening->scope)
        member_list_add(&searched, *other);
    AUTO_FREE char *symbols = describe_symbols(examination, &shortfall->names);
    AUTO_FREE char *places = describe_members(examination, &searched);
    doctor_finding_say(finding, "%s needs %s, which no module in its scope defines; the loader looks in %s.",
                       member->name, symbols, places);
    if (shortfall->holders.count) {
        AUTO_FREE char *holders = describe_members(examination, &shortfall->holders);

        doctor_finding_name_members(finding, &shortfall->holders);
        doctor_finding_say(finding, "What %s defines is out of its reach without RTLD_GLOBAL.", holders);
        doctor_rules_advise(examination->doctor_rules, &finding->advice, "symbol_out_of_scope", holders);
    } else {
        doctor_rules_advise(examination->doctor_rules, &finding->advice, "undefined_symbol", member->name);
    }
    if (shortfall->is_lazy && member->opening->has_failed)
        doctor_finding_say(finding, "With RTLD_LAZY it loads, and the first such call ends the process.");
    else if (shortfall->is_lazy)
        doctor_finding_say(finding, model->died_in_loader
                                        ? "The process ended with status 127, as it does at such a call."
                                        : "The first such call ends the process.");
    advise_on_source(examination, finding, shortfall->names.items, shortfall->names.count);
    if (model->lacks_program)
        doctor_rules_advise(examination->doctor_rules, &finding->advice, "undefined_without_host", member->file.path);
}

/* A module that could not be read may define anything. */
static bool is_fully_known(const struct model *model, const struct opening *opening)
{
    const struct member_list *visible = model->knows_global ? &model->global : &model->members;

    VECTOR_EACH (member, visible)
        if (!(*member)->file.object && members_coexist(*member, opening->scope.items[0]))
            return false;
    return !opening->is_partial && !model->openings.items[0]->is_partial;
}

void check_symbols(struct examination *examination)
{
    VECTOR_EACH (entry, &examination->model->openings) {
        struct opening *opening = *entry;

        if (opening->has_failed || !opening->scope.count || !is_fully_known(examination->model, opening))
            continue;
        VECTOR_EACH (member, &opening->scope) {
            CLEANUP(shortfall_deinit) struct shortfall shortfall = {.is_lazy = true};

            if ((*member)->opening == opening && !object_is_tracer((*member)->file.object))
                find_shortfall(examination, *member, &shortfall);
            if (shortfall.names.count)
                report_symbols(examination, *member, &shortfall);
        }
    }
}
