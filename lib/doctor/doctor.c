#include "doctor/doctor.h"

#include "analysis/reports/blind_spots.h"
#include "base/text.h"
#include "base/units.h"
#include "doctor/binding.h"
#include "doctor/checks.h"
#include "doctor/observe.h"

/* `seen` collects the distinct files of all the models that are examined. */
static void examine(struct diagnosis *diagnosis, struct model *model, struct map *seen)
{
    struct examination examination = {model, diagnosis};

    check_refusals(&examination);
    check_libraries(&examination);
    check_static_tls(&examination);
    check_symbols(&examination);
    check_runtimes(&examination);
    check_allocators(&examination);
    check_blind_spots(&examination);
    VECTOR_EACH (module, &model->modules)
        if ((*module)->file.object)
            map_put(seen, (uintptr_t)(*module)->file.object, 1);
    diagnosis->module_count = seen->count;
    if (model->pid)
        diagnosis->process_count++;
    diagnosis->basis = binding_basis(model);
}

static bool report_mappers(struct examination *examination, struct analysis *analysis, struct error *error)
{
    AUTO_FREE_VECTOR struct blind_spots mappers = {0};

    if (!blind_spots_list(analysis, &mappers, error))
        return false;
    VECTOR_EACH (mapper, &mappers) {
        struct doctor_finding *finding =
            doctor_finding_add(examination, DOCTOR_BLIND_SPOT, SEVERITY_NOTE, mapper->binary->name);

        doctor_finding_say(finding, "%s maps %s of anonymous memory for itself, and memtrack cannot see inside it.",
                           mapper->binary->name, size_format(mapper->bytes).text);
        doctor_finding_advise(finding, mapper->is_interpreter ? "python_objects" : "own_mappings", "");
    }
    return true;
}

static void report_unlisted(struct examination *examination, const struct process *process)
{
    struct doctor_finding *finding = doctor_finding_add(examination, DOCTOR_BLIND_SPOT, SEVERITY_WARNING, NULL);

    finding->pid = process->row.pid;
    doctor_finding_say(finding,
                       "The recording does not say in which order '%s' loaded its modules, so it was not inspected.",
                       process->row.command);
    doctor_finding_advise(finding, "not_recorded", "");
}

bool doctor_examine_recording(struct diagnosis *diagnosis, struct analysis *analysis, struct error *error)
{
    CLEANUP(elf_cache_deinit) struct elf_cache elf_cache = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    struct examination overall = {.diagnosis = diagnosis};

    VECTOR_EACH (process, &analysis->recording->processes) {
        CLEANUP(model_deinit) struct model model = {.elf_cache = &elf_cache};
        size_t earlier = diagnosis->findings.count;

        if (!filter_has_process(&analysis->filter, process) ||
            (recorded_is_plain_fork(process) && !analysis->filter.pid))
            continue;
        environment_init_defaults(&model.environment, 0);
        if (recorded_build_model(&model, analysis, process))
            examine(diagnosis, &model, &seen);
        else
            report_unlisted(&overall, process);
        for (size_t index = earlier; index < diagnosis->findings.count; index++)
            diagnosis->findings.items[index].process_id = process->row.id;
    }
    if (!analysis->recording->processes.count) {
        struct doctor_finding *finding = doctor_finding_add(&overall, DOCTOR_BLIND_SPOT, SEVERITY_WARNING, NULL);

        doctor_finding_say(finding, "The recording has no process, as happens when a program fails to start.");
        doctor_finding_advise(finding, "not_recorded", "");
    }
    if (!report_mappers(&overall, analysis, error))
        return false;
    diagnosis_sort(diagnosis);
    return true;
}

static bool predict(struct model *model, const char *name, struct error *error)
{
    struct file_error failure;
    const struct object *object = elf_cache_open(model->elf_cache, 0, name, &failure);

    if (!object)
        return error_set(error, "%s; name a program or a shared library for this machine, or a recording alone",
                         failure.error.message);
    if (object->is_program && model->openings.count)
        return error_set(
            error, "%s is a program, which cannot be opened by another; name one program, and name it first", name);
    if (!model->openings.count)
        model_predict_start(model, object->is_program ? object : NULL);
    if (!object->is_program) {
        AUTO_FREE char *folder = name[0] == '/' ? NULL : getcwd(NULL, 0);
        AUTO_FREE char *path = folder ? text_format("%s/%s", folder, name) : text_copy(name);

        model_predict_dlopen(model, object, path);
    }
    return true;
}

bool doctor_examine(struct diagnosis *diagnosis, int32_t pid, const char *const *paths, size_t path_count,
                    struct error *error)
{
    CLEANUP(elf_cache_deinit) struct elf_cache elf_cache = {0};
    CLEANUP(model_deinit) struct model model = {.elf_cache = &elf_cache, .pid = pid};
    CLEANUP(map_deinit) struct map seen = {0};

    environment_init(&model.environment, pid);
    if (pid && !live_build_model(&model, error))
        return false;
    for (size_t index = 0; index < path_count; index++)
        if (!predict(&model, paths[index], error))
            return false;
    if (model.openings.count)
        examine(diagnosis, &model, &seen);
    diagnosis_sort(diagnosis);
    return true;
}
