/* Finds two implementations of one runtime, such as BLAS or OpenMP, and which modules are bound to each. */
#include "base/text.h"
#include "doctor/binding.h"
#include "doctor/checks.h"

/* Tools that bundle a library into a Python wheel add this many hexadecimal digits to its name. */
enum { BUNDLE_HASH_LENGTH = 8 };

struct implementation {
    module_set parts; /* the first one gives the implementation its name */
    module_set users;
};

/* A module that calls another implementation than the one it was linked to. */
struct misbinding {
    struct module *user;
    const struct implementation *linked;
    const struct implementation *bound;
    const char *symbol;
};

struct runtime_check {
    struct examination *examination;
    const struct rule_section *runtime;
    VECTOR(struct implementation) implementations;
    VECTOR(struct misbinding) misbindings;
};

static void runtime_check_deinit(struct runtime_check *check)
{
    VECTOR_EACH (implementation, &check->implementations) {
        VECTOR_FREE(&implementation->parts);
        VECTOR_FREE(&implementation->users);
    }
    VECTOR_FREE(&check->implementations);
    VECTOR_FREE(&check->misbindings);
}

static bool implements(const struct rule_section *runtime, const struct module *module)
{
    const struct section_entry *key_symbols = section_get(runtime, "marks");

    if (!module_is_relevant(module) || section_matches(runtime, "except", module->name))
        return false;
    VECTOR_EACH (symbol, &key_symbols->words)
        if (object_find_export(module->file.object, *symbol, NULL))
            return true;
    return false;
}

/* A module that imports a "front" symbol is part of the library that defines it. Returns that, or else the module. */
static const struct object *find_core(const struct rule_section *runtime, const struct module *module)
{
    const struct section_entry *fronts = section_get(runtime, "front");

    VECTOR_EACH (name, &fronts->words) {
        const struct reference *reference = object_find_reference(module->file.object, *name);

        VECTOR_EACH (need, &module->needs)
            if (reference && !reference->is_own && need->module && need->module->file.object &&
                object_find_export(need->module->file.object, *name, NULL))
                return need->module->file.object;
    }
    return module->file.object;
}

static bool belong_together(const struct rule_section *runtime, const struct module *left, const struct module *right)
{
    const char *left_path = left->file.object->real_path;
    const char *right_path = right->file.object->real_path;
    size_t folder_length = (size_t)(basename(left_path) - left_path);

    return find_core(runtime, left) == find_core(runtime, right) ||
           (section_matches(runtime, "suite", basename(left_path)) &&
            section_matches(runtime, "suite", basename(right_path)) &&
            right_path + folder_length == basename(right_path) && strncmp(left_path, right_path, folder_length) == 0);
}

static void add_part(struct runtime_check *check, struct module *module)
{
    VECTOR_EACH (implementation, &check->implementations) {
        if (belong_together(check->runtime, implementation->parts.items[0], module)) {
            module_set_add(&implementation->parts, module);
            return;
        }
    }
    module_set_add(&VECTOR_ADD(&check->implementations)->parts, module);
}

static bool coexists_with_another(const struct runtime_check *check, const module_set *all, const struct module *module)
{
    VECTOR_EACH (other, all)
        if (modules_coexist(module, *other) && !belong_together(check->runtime, module, *other))
            return true;
    return false;
}

static struct implementation *find_implementation(const struct runtime_check *check, const struct module *part)
{
    VECTOR_EACH (implementation, &check->implementations)
        if (module_set_has(&implementation->parts, part))
            return implementation;
    return NULL;
}

static void follow_references(struct runtime_check *check, struct module *module)
{
    AUTO_FREE_VECTOR module_set own_scope = {0};
    bool is_misbound = false;

    module_set_add(&own_scope, module);
    module_set_add_needs(&own_scope);
    VECTOR_EACH (reference, &module->file.object->references) {
        if (!section_matches(check->runtime, "symbols", reference->name))
            continue;
        struct implementation *bound =
            find_implementation(check, binding_assume(check->examination->model, module, reference));
        const struct implementation *linked = find_implementation(check, binding_look_up(&own_scope, reference));
        if (!bound || module_set_has(&bound->parts, module))
            continue;
        module_set_add(&bound->users, module);
        if (linked && linked != bound && !is_misbound) {
            *VECTOR_ADD(&check->misbindings) = (struct misbinding){module, linked, bound, reference->name};
            is_misbound = true;
        }
    }
}

static const char *label(const struct runtime_check *check, const struct implementation *implementation)
{
    return module_label(check->examination, implementation->parts.items[0]);
}

static bool is_exported_by_another(const struct runtime_check *check, const struct implementation *own,
                                   const char *name)
{
    VECTOR_EACH (other, &check->implementations)
        if (other != own && binding_look_up(&other->parts, &(struct reference){.name = name}))
            return true;
    return false;
}

/* Returns a symbol of the runtime that two implementations export, or NULL. The key symbols make the best examples. */
static const char *find_shared_symbol(const struct runtime_check *check)
{
    const struct section_entry *key_symbols = section_get(check->runtime, "marks");

    VECTOR_EACH (implementation, &check->implementations) {
        const struct object *object = implementation->parts.items[0]->file.object;

        VECTOR_EACH (symbol, &key_symbols->words)
            if (object_find_export(object, *symbol, NULL) && is_exported_by_another(check, implementation, *symbol))
                return *symbol;
        for (size_t index = 1; index < object_symbol_count(object); index++) {
            const char *name = object_export_name(object, index);

            if (name && is_exported_by_another(check, implementation, name) &&
                section_matches(check->runtime, "symbols", name))
                return name;
        }
    }
    return NULL;
}

/* Returns "libgomp" for both libgomp.so.1 and libgomp-a34b3233.so.1. */
static char *stem_of(const struct module *module)
{
    const char *name = module->file.object->soname ? module->file.object->soname : module->name;
    const char *suffix = strstr(name, ".so");
    size_t length = suffix ? (size_t)(suffix - name) : strlen(name);

    for (const char *dash = strchr(name, '-'); dash; dash = strchr(dash + 1, '-'))
        if (strspn(dash + 1, "0123456789abcdef") == BUNDLE_HASH_LENGTH && (size_t)(dash - name) < length)
            length = (size_t)(dash - name);
    return text_format("%.*s", (int)length, name);
}

static void find_copies(const struct runtime_check *check, module_set *copies)
{
    VECTOR_EACH (left, &check->implementations) {
        VECTOR_EACH (right, &check->implementations) {
            AUTO_FREE char *left_stem = stem_of(left->parts.items[0]);
            AUTO_FREE char *right_stem = stem_of(right->parts.items[0]);

            if (left != right && strcmp(left_stem, right_stem) == 0)
                module_set_add(copies, left->parts.items[0]);
        }
    }
}

static void say_bindings(const struct runtime_check *check, struct doctor_finding *finding)
{
    VECTOR_EACH (implementation, &check->implementations)
        doctor_finding_name_modules(finding, &implementation->parts);
    VECTOR_EACH (implementation, &check->implementations) {
        AUTO_FREE char *users = describe_modules(check->examination, &implementation->users);

        doctor_finding_name_modules(finding, &implementation->users);
        doctor_finding_say(finding, "Bound to %s: %s.", label(check, implementation),
                           *users ? users : "no other module");
    }
}

static void report_clash(const struct runtime_check *check, const char *names, const char *symbol, const char *advice)
{
    struct examination *examination = check->examination;
    struct doctor_finding *finding = doctor_finding_add(
        examination, DOCTOR_SYMBOL_CLASH, check->misbindings.count ? SEVERITY_WARNING : SEVERITY_NOTE, NULL);

    doctor_finding_say(finding, "%s export the same %s symbols, such as %s.", names, check->runtime->name, symbol);
    say_bindings(check, finding);
    VECTOR_EACH (misbinding, &check->misbindings) {
        const char *user = module_label(examination, misbinding->user);

        if (misbinding != check->misbindings.items && !examination->diagnosis->is_verbose) {
            doctor_finding_say(finding, "The like is true of %zu more.", check->misbindings.count - 1);
            break;
        }
        if (module_set_has(&misbinding->linked->parts, misbinding->user))
            doctor_finding_say(finding, "%s gets %s from %s in place of its own.", user, misbinding->symbol,
                               label(check, misbinding->bound));
        else
            doctor_finding_say(finding, "%s was linked to %s but gets %s from %s.", user,
                               label(check, misbinding->linked), misbinding->symbol, label(check, misbinding->bound));
    }
    doctor_finding_say(finding, "%s", binding_basis(examination->model));
    finding->advice = text_copy(advice);
}

static void report(const struct runtime_check *check)
{
    struct examination *examination = check->examination;
    const char *clash_advice = section_get(check->runtime, "clash")->text;
    const char *duplicate_advice = section_get(check->runtime, "duplicate")->text;
    const char *symbol = find_shared_symbol(check);
    AUTO_FREE_VECTOR module_set heads = {0};
    AUTO_FREE_VECTOR module_set copies = {0};

    VECTOR_EACH (implementation, &check->implementations)
        module_set_add(&heads, implementation->parts.items[0]);
    find_copies(check, &copies);
    AUTO_FREE char *names = describe_modules(examination, &heads);
    AUTO_FREE char *copy_names = describe_modules(examination, &copies);
    if (duplicate_advice || copies.count) {
        struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_DUPLICATE_RUNTIME,
                                                            duplicate_advice ? SEVERITY_WARNING : SEVERITY_NOTE, NULL);

        if (duplicate_advice)
            doctor_finding_say(finding, "There are %zu %s runtimes: %s.", heads.count, check->runtime->name, names);
        if (copies.count)
            doctor_finding_say(finding, "%s are copies of one %s library.", copy_names, check->runtime->name);
        say_bindings(check, finding);
        doctor_finding_say(finding, "%s", binding_basis(examination->model));
        if (duplicate_advice)
            finding->advice = text_copy(duplicate_advice);
        else
            doctor_finding_advise(finding, "copies", "");
    }
    /* If every module gets what it was linked to, a clash would only repeat the finding above. */
    if (clash_advice && symbol && (check->misbindings.count || !duplicate_advice))
        report_clash(check, names, symbol, clash_advice);
}

static void check_runtime(struct examination *examination, const struct rule_section *runtime)
{
    CLEANUP(runtime_check_deinit) struct runtime_check check = {.examination = examination, .runtime = runtime};
    AUTO_FREE_VECTOR module_set all = {0};

    VECTOR_EACH (module, &examination->model->modules)
        if (implements(runtime, *module))
            module_set_add(&all, *module);
    VECTOR_EACH (module, &all)
        if (coexists_with_another(&check, &all, *module))
            add_part(&check, *module);
    if (check.implementations.count < 2)
        return;
    VECTOR_EACH (module, &examination->model->modules)
        if (module_is_relevant(*module))
            follow_references(&check, *module);
    report(&check);
}

void check_runtimes(struct examination *examination)
{
    VECTOR_EACH (section, doctor_rules())
        if (section->kind == SECTION_RUNTIME)
            check_runtime(examination, section);
}
