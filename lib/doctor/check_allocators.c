/* Which allocator each module gets for malloc and for new. */
#include "base/text.h"
#include "doctor/binding.h"
#include "doctor/checks.h"

enum service { SERVICE_MALLOC, SERVICE_NEW, SERVICE_COUNT };
enum { MAX_NAMES = 6 };

static const struct {
    const char *name;
    const char *free_name;
    const char *allocating_symbols[MAX_NAMES];
    const char *freeing_symbols[MAX_NAMES];
} services[SERVICE_COUNT] = {
    [SERVICE_MALLOC] = {"malloc", "free", {"malloc", "calloc", "realloc", "posix_memalign", "aligned_alloc"}, {"free"}},
    [SERVICE_NEW] = {"new",
                     "delete",
                     {"_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t", "_ZnwmSt11align_val_t"},
                     {"_ZdlPvm", "_ZdlPv", "_ZdaPv", "_ZdaPvm"}},
};

/* The modules that get one service from one allocator. */
struct client_group {
    enum service service;
    struct module *allocator;
    module_set clients;
};

struct allocator_usage {
    struct examination *examination;
    VECTOR(struct client_group) groups;
};

static void usage_deinit(struct allocator_usage *usage)
{
    VECTOR_EACH (group, &usage->groups)
        VECTOR_FREE(&group->clients);
    VECTOR_FREE(&usage->groups);
}

static bool is_libc(const struct module *module)
{
    return module->file.object->soname && text_starts_with(module->file.object->soname, "libc.so");
}

static bool defines(const struct module *module, enum service service)
{
    const struct own_allocators *own = &module->file.object->allocators;

    return service == SERVICE_MALLOC ? own->has_malloc : own->has_new;
}

static bool exports(const struct module *module, enum service service)
{
    return defines(module, service) &&
           object_find_export(module->file.object, services[service].allocating_symbols[0], NULL);
}

static const struct reference *find_call(const struct module *module, const char *const names[MAX_NAMES])
{
    const struct reference *reference = NULL;

    for (size_t index = 0; !reference && index < MAX_NAMES && names[index]; index++)
        reference = object_find_reference(module->file.object, names[index]);
    return reference;
}

/* Returns the module whose heap the module's allocations, or its frees, end in; NULL if it makes no such call. */
static struct module *find_allocator(const struct model *model, struct module *module, enum service service,
                                     bool is_freeing)
{
    const struct object *object = module->file.object;
    const struct reference *call =
        find_call(module, is_freeing ? services[service].freeing_symbols : services[service].allocating_symbols);

    if (defines(module, service) && !exports(module, service))
        return module;
    if (!call)
        return exports(module, service) && (object->is_symbolic || object->is_program) ? module : NULL;
    struct module *target = binding_assume(model, module, call);
    if (!target || service == SERVICE_MALLOC || defines(target, SERVICE_NEW))
        return target;
    /* The C++ runtime's other forms of new and delete call the plain ones, which another module may have replaced. */
    const struct reference *plain = object_find_reference(target->file.object, is_freeing ? "_ZdlPv" : "_Znwm");
    if (plain && strcmp(plain->name, call->name) != 0) {
        struct module *replacement = binding_assume(model, target, plain);

        if (replacement && defines(replacement, SERVICE_NEW))
            return replacement;
    }
    return find_allocator(model, target, SERVICE_MALLOC, is_freeing);
}

static struct client_group *find_group(const struct allocator_usage *usage, const struct module *allocator,
                                       enum service service)
{
    VECTOR_EACH (group, &usage->groups)
        if (group->service == service && group->allocator->file.object == allocator->file.object)
            return group;
    return NULL;
}

static void add_client(struct allocator_usage *usage, enum service service, struct module *allocator,
                       struct module *client)
{
    struct client_group *group = find_group(usage, allocator, service);

    if (!group) {
        group = VECTOR_ADD(&usage->groups);
        *group = (struct client_group){.service = service, .allocator = allocator};
    }
    module_set_add(&group->clients, client);
}

static char *describe_allocator(const struct examination *examination, const struct module *module)
{
    const struct own_allocators *own = &module->file.object->allocators;
    const char *name = own->known ? own->known : own->stripped;
    const char *label = module_label(examination, module);

    if (is_libc(module))
        name = "glibc";
    return name ? text_format("%s (%s)", label, name) : text_copy(label);
}

static size_t count_groups(const struct allocator_usage *usage, enum service service)
{
    size_t count = 0;

    VECTOR_EACH (group, &usage->groups)
        if (group->service == service)
            count++;
    return count;
}

static void say_groups(const struct allocator_usage *usage, struct doctor_finding *finding, enum service service)
{
    const struct examination *examination = usage->examination;

    VECTOR_EACH (group, &usage->groups) {
        if (group->service != service)
            continue;
        AUTO_FREE char *allocator = describe_allocator(examination, group->allocator);
        AUTO_FREE char *clients = count_groups(usage, service) == 1 && !examination->diagnosis->is_verbose
                                      ? text_copy("every module that calls it")
                                      : describe_modules(examination, &group->clients);
        doctor_finding_say(finding, "%s comes from %s for %s.", services[service].name, allocator, clients);
    }
}

/* Whether one allocator serves both malloc and new for every module, which is the usual case. */
static bool is_uniform(const struct allocator_usage *usage)
{
    return usage->groups.count == SERVICE_COUNT && find_group(usage, usage->groups.items[0].allocator, SERVICE_NEW) &&
           find_group(usage, usage->groups.items[0].allocator, SERVICE_MALLOC);
}

static const char *choose_advice(bool is_mixed, bool is_exported, bool is_used)
{
    if (is_mixed)
        return "allocator_mixed";
    if (!is_exported)
        return "allocator_private";
    return is_used ? "allocator_everywhere" : "allocator_unused";
}

static void report_override(const struct allocator_usage *usage, struct module *module)
{
    struct examination *examination = usage->examination;
    struct doctor_finding *finding =
        doctor_finding_add(examination, DOCTOR_ALLOCATOR_OVERRIDE, SEVERITY_NOTE, module->name);
    AUTO_FREE char *name = describe_allocator(examination, module);
    AUTO_FREE char *offers = NULL;
    bool is_exported = false;
    bool is_used = false;
    bool is_mixed = false;

    for (enum service service = 0; service < SERVICE_COUNT; service++) {
        const struct client_group *group = find_group(usage, module, service);

        if (defines(module, service))
            text_append(&offers, ", and ", "%s its own %s and %s", exports(module, service) ? "exports" : "hides",
                        services[service].name, services[service].free_name);
        is_exported |= exports(module, service);
        is_used |= group != NULL;
        is_mixed |= group && exports(module, service) && count_groups(usage, service) > 1;
        if (group)
            doctor_finding_name_modules(finding, &group->clients);
    }
    doctor_finding_say(finding, "%s %s.", name,
                       offers ? offers : "has an allocator that serves only those who call it by name");
    if (is_exported && !is_used)
        doctor_finding_say(finding,
                           "The loader binds no module to them; only calls that its linker bound can reach them.");
    for (enum service service = 0; offers && service < SERVICE_COUNT; service++)
        say_groups(usage, finding, service);
    if (is_exported)
        doctor_finding_say(finding, "%s", binding_basis(examination->model));
    if (is_mixed)
        finding->severity = SEVERITY_WARNING;
    doctor_finding_advise(finding, choose_advice(is_mixed, is_exported, is_used), module->file.path);
}

static void report_mismatch(struct examination *examination, const struct module *module, enum service service,
                            const struct module *source, const struct module *frees_to)
{
    struct doctor_finding *finding =
        doctor_finding_add(examination, DOCTOR_ALLOCATOR_OVERRIDE, SEVERITY_WARNING, module->name);
    AUTO_FREE char *source_name = describe_allocator(examination, source);
    AUTO_FREE char *frees_to_name = describe_allocator(examination, frees_to);

    doctor_finding_name_module(finding, source->name);
    doctor_finding_name_module(finding, frees_to->name);
    doctor_finding_say(finding, "%s gets %s from %s but %s from %s.", module->name, services[service].name, source_name,
                       services[service].free_name, frees_to_name);
    doctor_finding_advise(finding, "allocator_mixed", "");
}

static bool is_running(const struct module *module)
{
    return module_is_relevant(module) && !module->opening->has_failed;
}

static bool has_allocator(const struct module *module)
{
    return is_running(module) && !is_libc(module) &&
           (defines(module, SERVICE_MALLOC) || defines(module, SERVICE_NEW) || module->file.object->allocators.known);
}

static void count_module(struct allocator_usage *usage, struct module *module, enum service service)
{
    const struct model *model = usage->examination->model;
    struct module *source = find_allocator(model, module, service, false);
    const struct module *frees_to = find_allocator(model, module, service, true);

    if (source)
        add_client(usage, service, source, module);
    /* A module that defines only one of the two functions is taken for a wrapper that passes its calls on. */
    if (source && frees_to && source != frees_to && (defines(source, service) || is_libc(source)) &&
        (defines(frees_to, service) || is_libc(frees_to)))
        report_mismatch(usage->examination, module, service, source, frees_to);
}

void check_allocators(struct examination *examination)
{
    CLEANUP(usage_deinit) struct allocator_usage usage = {.examination = examination};

    VECTOR_EACH (module, &examination->model->modules)
        for (enum service service = 0; is_running(*module) && service < SERVICE_COUNT; service++)
            count_module(&usage, *module, service);
    VECTOR_EACH (module, &examination->model->modules)
        if (has_allocator(*module) && examination->model->modules.count > 1)
            report_override(&usage, *module);
    if (!usage.groups.count)
        return;
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_ALLOCATOR_OVERRIDE, SEVERITY_INFO, NULL);
    VECTOR_EACH (group, &usage.groups)
        doctor_finding_name_module(finding, group->allocator->name);
    doctor_finding_say(finding, "Allocators:");
    say_groups(&usage, finding, SERVICE_MALLOC);
    if (is_uniform(&usage) && !examination->diagnosis->is_verbose)
        doctor_finding_say(finding, "So does new.");
    else
        say_groups(&usage, finding, SERVICE_NEW);
    doctor_finding_advise(finding, "none", "");
}
