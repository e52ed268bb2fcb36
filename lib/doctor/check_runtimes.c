/* Two implementations of one runtime in a process, and who is bound to which. */
#include "base/text.h"
#include "doctor/binding.h"
#include "doctor/checks.h"

/* Tools that bundle a library into a Python wheel add this many hexadecimal digits to its name. */
enum { BUNDLE_HASH_LENGTH = 8 };

struct implementation {
    struct member_list parts; /* the first stands for all */
    struct member_list users;
};

/* A module that calls another implementation than the one it was linked to. */
struct crossing {
    struct member *user;
    const struct implementation *linked;
    const struct implementation *bound;
    const char *symbol;
};

struct rivalry {
    struct examination *examination;
    const struct topic *runtime;
    VECTOR(struct implementation) implementations;
    VECTOR(struct crossing) crossings;
};

static void implementation_deinit(struct implementation *implementation)
{
    member_list_deinit(&implementation->parts);
    member_list_deinit(&implementation->users);
}

static void rivalry_deinit(struct rivalry *rivalry)
{
    VECTOR_EACH (implementation, &rivalry->implementations)
        implementation_deinit(implementation);
    VECTOR_FREE(&rivalry->implementations);
    VECTOR_FREE(&rivalry->crossings);
}

static bool implements(const struct topic *runtime, const struct member *member)
{
    const struct topic_entry *marks = topic_get(runtime, "marks");

    if (!member_counts(member) || topic_matches(runtime, "except", member->name))
        return false;
    VECTOR_EACH (mark, &marks->words)
        if (object_find_export(member->file.object, *mark, NULL))
            return true;
    return false;
}

/* The library that a front is a part of, or else the module itself. */
static const struct object *find_core(const struct topic *runtime, const struct member *member)
{
    const struct topic_entry *fronts = topic_get(runtime, "front");

    VECTOR_EACH (name, &fronts->words) {
        const struct reference *reference = object_find_reference(member->file.object, *name);

        VECTOR_EACH (need, &member->needs)
            if (reference && !reference->is_own && need->member && need->member->file.object &&
                object_find_export(need->member->file.object, *name, NULL))
                return need->member->file.object;
    }
    return member->file.object;
}

static bool belong_together(const struct topic *runtime, const struct member *left, const struct member *right)
{
    const char *left_path = left->file.object->real_path;
    const char *right_path = right->file.object->real_path;
    size_t folder_length = (size_t)(basename(left_path) - left_path);

    return find_core(runtime, left) == find_core(runtime, right) ||
           (topic_matches(runtime, "suite", basename(left_path)) &&
            topic_matches(runtime, "suite", basename(right_path)) &&
            right_path + folder_length == basename(right_path) && strncmp(left_path, right_path, folder_length) == 0);
}

static void add_part(struct rivalry *rivalry, struct member *member)
{
    VECTOR_EACH (implementation, &rivalry->implementations) {
        if (belong_together(rivalry->runtime, implementation->parts.items[0], member)) {
            member_list_add(&implementation->parts, member);
            return;
        }
    }
    struct implementation *added = VECTOR_ADD(&rivalry->implementations);
    member_list_add(&added->parts, member);
}

static bool has_rival(const struct rivalry *rivalry, const struct member_list *all, const struct member *member)
{
    VECTOR_EACH (other, all)
        if (members_coexist(member, *other) && !belong_together(rivalry->runtime, member, *other))
            return true;
    return false;
}

static struct implementation *find_implementation(const struct rivalry *rivalry, const struct member *part)
{
    VECTOR_EACH (implementation, &rivalry->implementations)
        if (member_list_has(&implementation->parts, part))
            return implementation;
    return NULL;
}

static void follow_references(struct rivalry *rivalry, struct member *member)
{
    CLEANUP(member_list_deinit) struct member_list own_scope = {0};
    bool has_crossed = false;

    member_list_add(&own_scope, member);
    member_list_add_needs(&own_scope);
    VECTOR_EACH (reference, &member->file.object->references) {
        if (!topic_matches(rivalry->runtime, "symbols", reference->name))
            continue;
        struct implementation *bound =
            find_implementation(rivalry, binding_assume(rivalry->examination->model, member, reference));
        const struct implementation *linked = find_implementation(rivalry, binding_look_up(&own_scope, reference));
        if (!bound || member_list_has(&bound->parts, member))
            continue;
        member_list_add(&bound->users, member);
        if (linked && linked != bound && !has_crossed) {
            *VECTOR_ADD(&rivalry->crossings) = (struct crossing){member, linked, bound, reference->name};
            has_crossed = true;
        }
    }
}

static const char *label(const struct rivalry *rivalry, const struct implementation *implementation)
{
    return member_label(rivalry->examination, implementation->parts.items[0]);
}

static bool is_exported_by_rival(const struct rivalry *rivalry, const struct implementation *own, const char *name)
{
    VECTOR_EACH (other, &rivalry->implementations)
        if (other != own && binding_look_up(&other->parts, &(struct reference){.name = name}))
            return true;
    return false;
}

/* Returns NULL if they have none of the runtime's symbols in common. The marks make the best examples. */
static const char *find_shared_symbol(const struct rivalry *rivalry)
{
    const struct topic_entry *marks = topic_get(rivalry->runtime, "marks");

    VECTOR_EACH (implementation, &rivalry->implementations) {
        const struct object *object = implementation->parts.items[0]->file.object;
        size_t position = 0;

        VECTOR_EACH (mark, &marks->words)
            if (object_find_export(object, *mark, NULL) && is_exported_by_rival(rivalry, implementation, *mark))
                return *mark;
        for (const char *name; (name = object_next_export(object, &position));)
            if (is_exported_by_rival(rivalry, implementation, name) && topic_matches(rivalry->runtime, "symbols", name))
                return name;
    }
    return NULL;
}

/* "libgomp" for both libgomp.so.1 and libgomp-a34b3233.so.1. */
static char *stem_of(const struct member *member)
{
    const char *name = member->file.object->soname ? member->file.object->soname : member->name;
    const char *suffix = strstr(name, ".so");
    size_t length = suffix ? (size_t)(suffix - name) : strlen(name);

    for (const char *dash = name; (dash = strchr(dash, '-')); dash++)
        if (strspn(dash + 1, "0123456789abcdef") == BUNDLE_HASH_LENGTH && (size_t)(dash - name) < length)
            length = (size_t)(dash - name);
    return text_format("%.*s", (int)length, name);
}

static void find_copies(const struct rivalry *rivalry, struct member_list *copies)
{
    VECTOR_EACH (left, &rivalry->implementations) {
        VECTOR_EACH (right, &rivalry->implementations) {
            AUTO_FREE char *left_stem = stem_of(left->parts.items[0]);
            AUTO_FREE char *right_stem = stem_of(right->parts.items[0]);

            if (left != right && strcmp(left_stem, right_stem) == 0)
                member_list_add(copies, left->parts.items[0]);
        }
    }
}

static void say_bindings(const struct rivalry *rivalry, struct doctor_finding *finding)
{
    VECTOR_EACH (implementation, &rivalry->implementations)
        doctor_finding_name_members(finding, &implementation->parts);
    VECTOR_EACH (implementation, &rivalry->implementations) {
        AUTO_FREE char *users = describe_members(rivalry->examination, &implementation->users);

        doctor_finding_name_members(finding, &implementation->users);
        doctor_finding_say(finding, "Bound to %s: %s.", label(rivalry, implementation),
                           *users ? users : "no other module");
    }
}

static void report_clash(const struct rivalry *rivalry, const char *names, const char *symbol, const char *advice)
{
    struct examination *examination = rivalry->examination;
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_SYMBOL_CLASH,
                                                        rivalry->crossings.count ? SEVERITY_WARNING : SEVERITY_NOTE);

    doctor_finding_say(finding, "%s export the same %s symbols, such as %s.", names, rivalry->runtime->name, symbol);
    say_bindings(rivalry, finding);
    VECTOR_EACH (crossing, &rivalry->crossings) {
        const char *user = member_label(examination, crossing->user);

        if (crossing != rivalry->crossings.items && !examination->diagnosis->is_verbose) {
            doctor_finding_say(finding, "The like is true of %zu more.", rivalry->crossings.count - 1);
            break;
        }
        if (member_list_has(&crossing->linked->parts, crossing->user))
            doctor_finding_say(finding, "%s gets %s from %s in place of its own.", user, crossing->symbol,
                               label(rivalry, crossing->bound));
        else
            doctor_finding_say(finding, "%s was linked to %s but gets %s from %s.", user,
                               label(rivalry, crossing->linked), crossing->symbol, label(rivalry, crossing->bound));
    }
    doctor_finding_say(finding, "%s", binding_basis(examination->model));
    finding->advice = text_copy(advice);
}

static void report(const struct rivalry *rivalry)
{
    struct examination *examination = rivalry->examination;
    const char *clash_advice = topic_get(rivalry->runtime, "clash")->text;
    const char *duplicate_advice = topic_get(rivalry->runtime, "duplicate")->text;
    const char *symbol = find_shared_symbol(rivalry);
    CLEANUP(member_list_deinit) struct member_list heads = {0};
    CLEANUP(member_list_deinit) struct member_list copies = {0};

    VECTOR_EACH (implementation, &rivalry->implementations)
        member_list_add(&heads, implementation->parts.items[0]);
    find_copies(rivalry, &copies);
    AUTO_FREE char *names = describe_members(examination, &heads);
    AUTO_FREE char *copy_names = describe_members(examination, &copies);
    if (duplicate_advice || copies.count) {
        struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_DUPLICATE_RUNTIME,
                                                            duplicate_advice ? SEVERITY_WARNING : SEVERITY_NOTE);

        if (duplicate_advice)
            doctor_finding_say(finding, "There are %zu %s runtimes: %s.", heads.count, rivalry->runtime->name, names);
        if (copies.count)
            doctor_finding_say(finding, "%s are copies of one %s library.", copy_names, rivalry->runtime->name);
        say_bindings(rivalry, finding);
        doctor_finding_say(finding, "%s", binding_basis(examination->model));
        if (duplicate_advice)
            finding->advice = text_copy(duplicate_advice);
        else
            doctor_rules_advise(examination->doctor_rules, &finding->advice, "copies", "");
    }
    /* If everybody gets what they were linked to, a clash would only repeat the finding above. */
    if (clash_advice && symbol && (rivalry->crossings.count || !duplicate_advice))
        report_clash(rivalry, names, symbol, clash_advice);
}

static void check_runtime(struct examination *examination, const struct topic *runtime)
{
    CLEANUP(rivalry_deinit) struct rivalry rivalry = {.examination = examination, .runtime = runtime};
    CLEANUP(member_list_deinit) struct member_list all = {0};

    VECTOR_EACH (member, &examination->model->members)
        if (implements(runtime, *member))
            member_list_add(&all, *member);
    VECTOR_EACH (member, &all)
        if (has_rival(&rivalry, &all, *member))
            add_part(&rivalry, *member);
    if (rivalry.implementations.count < 2)
        return;
    VECTOR_EACH (member, &examination->model->members)
        if (member_counts(*member))
            follow_references(&rivalry, *member);
    report(&rivalry);
}

void check_runtimes(struct examination *examination)
{
    VECTOR_EACH (topic, &examination->doctor_rules->topics)
        if (topic_is(topic, "runtime"))
            check_runtime(examination, topic);
}
