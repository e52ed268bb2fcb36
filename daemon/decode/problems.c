#include "daemon/decode/problems.h"

#include "hooks/plan.h"
#include "wire/protocol.h"

/* An unpatched pool loses no records, since the memory that it takes from other heaps is recorded there. */
static void warn_of_unpatched(struct traced_process *process, const struct wire_problem *problem, const char *function)
{
    bool exported = problem->kind == WIRE_PROBLEM_UNPATCHED_BUT_EXPORTED;
    const struct loaded_module *module = modules_find(&process->modules, problem->address);

    process->flags.has_unpatched_calls |= problem->kind != WIRE_PROBLEM_UNPATCHED_IN_POOL;
    warnings_add(&process->warnings, problem->kind == WIRE_PROBLEM_UNPATCHED,
                 "blind spot: %s in %s was left alone because %s, so %s", function,
                 module ? modules_binary(&process->modules, module)->path : "an unknown module",
                 patch_refusal_text(problem->error_number),
                 exported ? "only calls through its exported name are recorded" : "its calls are missing");
}

bool problems_report(struct traced_process *process, const struct wire_problem *problem, const char *detail)
{
    struct warnings *warnings = &process->warnings;
    const char *reason = strerror(problem->error_number);

    if (problem->kind >= WIRE_PROBLEM_KINDS)
        return false;
    switch (problem->kind) {
    case WIRE_PROBLEM_NO_UNWINDER:
        warnings_add(warnings, true,
                     "stacks may be cut short, because libunwind could not be loaded (%s); install "
                     "libunwind8, or name its file in " WIRE_ENV_LIBUNWIND,
                     reason);
        break;
    case WIRE_PROBLEM_LOADER_LOCK_LOST:
        warnings_add(warnings, true,
                     "its stacks have one frame, because another thread held the loader's lock when it was forked");
        break;
    case WIRE_PROBLEM_CHILD_LOST:
        warnings_add(warnings, true,
                     "a forked child was not traced, because the daemon's socket could not be reached (%s); "
                     "the program may have changed its user or root, or run out of descriptors",
                     reason);
        break;
    case WIRE_PROBLEM_MODULE_LOST:
        warnings_add(warnings, true, "stacks end at %s, because the tracer had no memory to follow it (%s)", detail,
                     reason);
        break;
    case WIRE_PROBLEM_NO_REPLY:
        warnings_add(warnings, false,
                     "blind spot: memtrackd was too slow to send the patches of some modules, so the blocks of "
                     "their own allocators and pools are missing; record again when the machine is less busy");
        break;
    case WIRE_PROBLEM_NAMESPACE:
        warnings_add(warnings, true,
                     "blind spot: it has libraries in another namespace, from dlmopen or LD_AUDIT; those have their "
                     "own libc, so their blocks are missing");
        break;
    case WIRE_PROBLEM_PYTHON:
        warnings_add(warnings, false, "stacks have no Python frames, because %s", detail);
        break;
    case WIRE_PROBLEM_PYTHON_JIT:
        warnings_add(
            warnings, false,
            "Python's JIT is on, and the code that it compiles does not keep track of its line, so some blocks "
            "are blamed on an earlier line; for exact lines, record with PYTHON_JIT=0");
        break;
    case WIRE_PROBLEM_PYTHON_UNHOOKED:
        warnings_add(warnings, true,
                     "Python's allocator was replaced, as by tracemalloc.stop(), so later small objects show only as "
                     "mappings, and earlier ones stay live; attach again to see them");
        break;
    case WIRE_PROBLEM_MANY_HEAPS:
        warnings_add(warnings, true, "it has more than %d heaps, so the blocks of the later ones are missing",
                     WIRE_MAX_HEAPS);
        break;
    case WIRE_PROBLEM_LONG_NAME:
        warnings_add(warnings, false,
                     "a name was cut to its limit of %zu bytes, so it may stand for others too; shorten '%s'",
                     strlen(detail), detail);
        break;
    case WIRE_PROBLEM_SANDBOX:
        warnings_add(warnings, false, "it installed a seccomp filter, and the recording went on within that");
        process->flags.must_not_be_stopped |= problem->error_number != 0;
        break;
    case WIRE_PROBLEM_NO_SCAN:
        warnings_add(warnings, false, "its memory could not be scanned for lost blocks: %s", detail);
        break;
    case WIRE_PROBLEM_NOT_TRACED:
        warnings_add(warnings, true, "it ran untraced, because %s", detail);
        process->flags.has_detached = true;
        break;
    case WIRE_PROBLEM_STEPPED_ASIDE:
        warnings_add(warnings, true, "the tracer stepped aside, and the program went on untraced, because %s", detail);
        process->flags.has_detached = true;
        break;
    default:
        warn_of_unpatched(process, problem, detail);
    }
    return true;
}
