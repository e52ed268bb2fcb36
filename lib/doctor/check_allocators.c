/* Which allocator each module gets for malloc and for new. */
#include "base/text.h"
#include "doctor/binding.h"
#include "doctor/checks.h"

enum service { SERVICE_MALLOC, SERVICE_NEW, SERVICE_COUNT };
enum { MAX_NAMES = 6 };

static const struct {
    const char *take;
    const char *give_back;
    const char *backed_heaps[MAX_NAMES];
    const char *givers[MAX_NAMES];
} services[SERVICE_COUNT] = {
    [SERVICE_MALLOC] = {"malloc", "free", {"malloc", "calloc", "realloc", "posix_memalign", "aligned_alloc"}, {"free"}},
    [SERVICE_NEW] = {"new",
                     "delete",
                     {"_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t", "_ZnwmSt11align_val_t"},
                     {"_ZdlPvm", "_ZdlPv", "_ZdaPv", "_ZdaPvm"}},
};

/* The modules that get one service from one allocator. */
struct clientele {
    enum service service;
    struct member *allocator;
    struct member_list clients;
};

struct sorted_blocks {
    struct examination *examination;
    VECTOR(struct clientele) groups;
};

static void sorted_blocks_deinit(struct sorted_blocks *sorted_blocks)
{
    VECTOR_EACH (group, &sorted_blocks->groups)
        member_list_deinit(&group->clients);
    VECTOR_FREE(&sorted_blocks->groups);
}

static bool is_libc(const struct member *member)
{
    return member->file.object->soname && text_starts_with(member->file.object->soname, "libc.so");
}

static bool defines(const struct member *member, enum service service)
{
    const struct own_allocators *own = &member->file.object->allocators;

    return service == SERVICE_MALLOC ? own->has_malloc : own->has_new;
}

static bool exports(const struct member *member, enum service service)
{
    return defines(member, service) && object_find_export(member->file.object, services[service].backed_heaps[0], NULL);
}

static const struct reference *find_call(const struct member *member, const char *const names[MAX_NAMES])
{
    const struct reference *reference = NULL;

    for (size_t index = 0; !reference && index < MAX_NAMES && names[index]; index++)
        reference = object_find_reference(member->file.object, names[index]);
    return reference;
}

/* The module whose heap a member's calls end in, or NULL if it makes none. */
static struct member *find_allocator(const struct model *model, struct member *member, enum service service,
                                     bool giving_back)
{
    const struct object *object = member->file.object;
    const struct reference *call =
        find_call(member, giving_back ? services[service].givers : services[service].backed_heaps);

    if (defines(member, service) && !exports(member, service))
        return member;
    if (!call)
        return exports(member, service) && (object->is_symbolic || object->is_program) ? member : NULL;
    struct member *target = binding_assume(model, member, call);
    if (!target || service == SERVICE_MALLOC || defines(target, SERVICE_NEW))
        return target;
    /* The C++ runtime's plain delete is the one that its other forms call. */
    const struct reference *plain = object_find_reference(target->file.object, giving_back ? "_ZdlPv" : "_Znwm");
    if (plain && strcmp(plain->name, call->name) != 0) {
        struct member *replacement = binding_assume(model, target, plain);

        if (replacement && defines(replacement, SERVICE_NEW))
            return replacement;
    }
    return find_allocator(model, target, SERVICE_MALLOC, giving_back);
}

static void add_client(struct sorted_blocks *sorted_blocks, enum service service, struct member *allocator,
                       struct member *client)
{
    VECTOR_EACH (group, &sorted_blocks->groups) {
        if (group->service == service && group->allocator->file.object == allocator->file.object) {
            member_list_add(&group->clients, client);
            return;
        }
    }
    struct clientele *group = VECTOR_ADD(&sorted_blocks->groups);
    *group = (struct clientele){.service = service, .allocator = allocator};
    member_list_add(&group->clients, client);
}

static char *describe_allocator(const struct examination *examination, const struct member *member)
{
    const struct own_allocators *own = &member->file.object->allocators;
    const char *name = is_libc(member) ? "glibc" : own->known ? own->known : own->stripped;
    const char *label = member_label(examination, member);

    return name ? text_format("%s (%s)", label, name) : text_copy(label);
}

static size_t count_groups(const struct sorted_blocks *sorted_blocks, enum service service)
{
    size_t count = 0;

    VECTOR_EACH (group, &sorted_blocks->groups)
        count += group->service == service;
    return count;
}

static void say_groups(const struct sorted_blocks *sorted_blocks, struct doctor_finding *finding, enum service service)
{
    const struct examination *examination = sorted_blocks->examination;

    VECTOR_EACH (group, &sorted_blocks->groups) {
        if (group->service != service)
            continue;
        AUTO_FREE char *allocator = describe_allocator(examination, group->allocator);
        AUTO_FREE char *clients = count_groups(sorted_blocks, service) == 1 && !examination->diagnosis->is_verbose
                                      ? text_copy("every module that calls it")
                                      : describe_members(examination, &group->clients);
        doctor_finding_say(finding, "%s comes from %s for %s.", services[service].take, allocator, clients);
    }
}

static const struct clientele *find_group(const struct sorted_blocks *sorted_blocks, const struct member *allocator,
                                          enum service service)
{
    VECTOR_EACH (group, &sorted_blocks->groups)
        if (group->service == service && group->allocator->file.object == allocator->file.object)
            return group;
    return NULL;
}

/* The usual case: one allocator serves everybody. */
static bool is_uniform(const struct sorted_blocks *sorted_blocks)
{
    return sorted_blocks->groups.count == SERVICE_COUNT &&
           find_group(sorted_blocks, sorted_blocks->groups.items[0].allocator, SERVICE_NEW) &&
           find_group(sorted_blocks, sorted_blocks->groups.items[0].allocator, SERVICE_MALLOC);
}

static void say_allocators(const struct sorted_blocks *sorted_blocks, struct doctor_finding *finding)
{
    if (is_uniform(sorted_blocks) && !sorted_blocks->examination->diagnosis->is_verbose) {
        say_groups(sorted_blocks, finding, SERVICE_MALLOC);
        doctor_finding_say(finding, "So does new.");
        return;
    }
    for (enum service service = 0; service < SERVICE_COUNT; service++)
        say_groups(sorted_blocks, finding, service);
}

static void report_override(const struct sorted_blocks *sorted_blocks, struct member *member)
{
    struct examination *examination = sorted_blocks->examination;
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_ALLOCATOR_OVERRIDE, SEVERITY_NOTE);
    AUTO_FREE char *name = describe_allocator(examination, member);
    AUTO_FREE char *offers = NULL;
    bool is_exported = false;
    bool is_used = false;
    bool is_mixed = false;

    doctor_finding_name_module(finding, member->name);
    for (enum service service = 0; service < SERVICE_COUNT; service++) {
        const struct clientele *group = find_group(sorted_blocks, member, service);

        if (defines(member, service))
            text_append(&offers, ", and ", "%s its own %s and %s", exports(member, service) ? "exports" : "hides",
                        services[service].take, services[service].give_back);
        is_exported |= exports(member, service);
        is_used |= group != NULL;
        is_mixed |= group && exports(member, service) && count_groups(sorted_blocks, service) > 1;
        if (group)
            doctor_finding_name_members(finding, &group->clients);
    }
    doctor_finding_say(finding, "%s %s.", name,
                       offers ? offers : "has an allocator that serves only those who call it by name");
    if (is_exported && !is_used)
        doctor_finding_say(finding,
                           "The loader binds no module to them; only calls that its linker bound can reach them.");
    for (enum service service = 0; offers && service < SERVICE_COUNT; service++)
        say_groups(sorted_blocks, finding, service);
    if (is_exported)
        doctor_finding_say(finding, "%s", binding_basis(examination->model));
    if (is_mixed)
        finding->severity = SEVERITY_WARNING;
    const char *advice = is_mixed       ? "allocator_mixed"
                         : !is_exported ? "allocator_private"
                         : is_used      ? "allocator_everywhere"
                                        : "allocator_unused";
    doctor_rules_advise(examination->doctor_rules, &finding->advice, advice, member->file.path);
}

static void report_mismatch(struct examination *examination, const struct member *member, enum service service,
                            const struct member *source, const struct member *sink)
{
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_ALLOCATOR_OVERRIDE, SEVERITY_WARNING);
    AUTO_FREE char *source_name = describe_allocator(examination, source);
    AUTO_FREE char *sink_name = describe_allocator(examination, sink);

    doctor_finding_name_module(finding, member->name);
    doctor_finding_name_module(finding, source->name);
    doctor_finding_name_module(finding, sink->name);
    doctor_finding_say(finding, "%s gets %s from %s but %s from %s.", member->name, services[service].take, source_name,
                       services[service].give_back, sink_name);
    doctor_rules_advise(examination->doctor_rules, &finding->advice, "allocator_mixed", "");
}

static bool is_running(const struct member *member)
{
    return member_counts(member) && !member->opening->has_failed;
}

static bool has_allocator(const struct member *member)
{
    return is_running(member) && !is_libc(member) &&
           (defines(member, SERVICE_MALLOC) || defines(member, SERVICE_NEW) || member->file.object->allocators.known);
}

static void count_member(struct sorted_blocks *sorted_blocks, struct member *member, enum service service)
{
    const struct model *model = sorted_blocks->examination->model;
    struct member *source = find_allocator(model, member, service, false);
    const struct member *sink = find_allocator(model, member, service, true);

    if (source)
        add_client(sorted_blocks, service, source, member);
    /* A wrapper of only one of the two passes its calls on. */
    if (source && sink && source != sink && (defines(source, service) || is_libc(source)) &&
        (defines(sink, service) || is_libc(sink)))
        report_mismatch(sorted_blocks->examination, member, service, source, sink);
}

void check_allocators(struct examination *examination)
{
    CLEANUP(sorted_blocks_deinit) struct sorted_blocks sorted_blocks = {.examination = examination};

    VECTOR_EACH (member, &examination->model->members)
        for (enum service service = 0; is_running(*member) && service < SERVICE_COUNT; service++)
            count_member(&sorted_blocks, *member, service);
    VECTOR_EACH (member, &examination->model->members)
        if (has_allocator(*member) && examination->model->members.count > 1)
            report_override(&sorted_blocks, *member);
    if (!sorted_blocks.groups.count)
        return;
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_ALLOCATOR_OVERRIDE, SEVERITY_INFO);
    VECTOR_EACH (group, &sorted_blocks.groups)
        doctor_finding_name_module(finding, group->allocator->name);
    doctor_finding_say(finding, "Allocators:");
    say_allocators(&sorted_blocks, finding);
    doctor_rules_advise(examination->doctor_rules, &finding->advice, "none", "");
}
