/* Putting what went wrong in a process into words. */
#include "daemon/decode/ingest.h"

enum { MAX_WARNINGS = 200 };

void ingest_warn(struct ingest *ingest, bool lost, const char *format, ...)
{
    size_t known = ingest->warnings.strings.count;
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = text_format_list(format, arguments);
    va_end(arguments);
    bool is_news =
        (known < MAX_WARNINGS || (lost && !ingest->has_lost)) && interner_add_text(&ingest->warnings, message) > known;
    if (is_news)
        batch_put_warning(&ingest->rows, &(struct warning_row){ingest->process.id, lost, message});
    if (is_news && known + 1 == MAX_WARNINGS)
        batch_put_warning(&ingest->rows, &(struct warning_row){ingest->process.id, false,
                                                               "it has so many warnings that later ones are left out"});
    ingest->has_lost |= lost;
}

static const char *module_path_at(struct ingest *ingest, uint64_t address)
{
    const struct loaded_module *module = address_space_find(&ingest->space, address);

    return module ? stack_table_binary(ingest->services.stack_table, module->row.binary_id)->path : "an unknown module";
}

/* What a pool takes is recorded even if the pool is not. */
static void warn_of_unpatched(struct ingest *ingest, const struct wire_problem *problem, const char *function)
{
    bool exported = problem->kind == WIRE_PROBLEM_UNPATCHED_BUT_EXPORTED;

    ingest->misuse.misses_calls |= problem->kind != WIRE_PROBLEM_UNPATCHED_IN_POOL;
    ingest_warn(ingest, problem->kind == WIRE_PROBLEM_UNPATCHED,
                "blind spot: %s in %s was left alone because %s, so %s", function,
                module_path_at(ingest, problem->address), patch_refusal_text(problem->error_number),
                exported ? "only calls through its exported name are recorded" : "its calls are missing");
}

bool ingest_problem(struct ingest *ingest, const struct wire_problem *problem, const char *detail)
{
    const char *reason = strerror(problem->error_number);

    if (problem->kind >= WIRE_PROBLEM_KINDS)
        return false;
    switch (problem->kind) {
    case WIRE_PROBLEM_NO_UNWINDER:
        ingest_warn(ingest, true,
                    "stacks may be cut short, because libunwind could not be loaded (%s); install "
                    "libunwind8, or name its file in " WIRE_ENV_LIBUNWIND,
                    reason);
        break;
    case WIRE_PROBLEM_LOADER_LOCK_LOST:
        ingest_warn(ingest, true,
                    "its stacks have one frame, because another thread held the loader's lock when it was forked");
        break;
    case WIRE_PROBLEM_CHILD_LOST:
        ingest_warn(ingest, true,
                    "a forked child was not traced, because the daemon's socket could not be reached (%s); "
                    "the program may have changed its user or root, or run out of descriptors",
                    reason);
        break;
    case WIRE_PROBLEM_MODULE_LOST:
        ingest_warn(ingest, true, "stacks end at %s, because the tracer had no memory to follow it (%s)", detail,
                    reason);
        break;
    case WIRE_PROBLEM_NO_REPLY:
        if (ingest->replied_with_patches)
            ingest_warn(ingest, false,
                        "blind spot: memtrackd was too slow to send the patches of some modules, so the blocks of "
                        "their own allocators and pools are missing; record again when the machine is less busy");
        break;
    case WIRE_PROBLEM_NAMESPACE:
        ingest_warn(ingest, true,
                    "blind spot: it has libraries in another namespace, from dlmopen or LD_AUDIT; those have their "
                    "own libc, so their blocks are missing");
        break;
    case WIRE_PROBLEM_PYTHON:
        ingest_warn(ingest, false, "stacks have no Python frames, because %s", detail);
        break;
    case WIRE_PROBLEM_PYTHON_JIT:
        ingest_warn(ingest, false,
                    "Python's JIT is on, and the code that it compiles does not keep track of its line, so some blocks "
                    "are blamed on an earlier line; for exact lines, record with PYTHON_JIT=0");
        break;
    case WIRE_PROBLEM_PYTHON_UNHOOKED:
        ingest_warn(ingest, true,
                    "Python's allocator was replaced, as by tracemalloc.stop(), so later small objects show only as "
                    "mappings, and earlier ones stay live; attach again to see them");
        break;
    case WIRE_PROBLEM_MANY_HEAPS:
        ingest_warn(ingest, true, "it has more than %d heaps, so the blocks of the later ones are missing",
                    WIRE_MAX_HEAPS);
        break;
    case WIRE_PROBLEM_LONG_NAME:
        ingest_warn(ingest, false,
                    "a name was cut to its limit of %zu bytes, so it may stand for others too; shorten '%s'",
                    strlen(detail), detail);
        break;
    case WIRE_PROBLEM_SANDBOX:
        ingest_warn(ingest, false, "it installed a seccomp filter, and the recording went on within that");
        ingest->must_not_be_stopped |= problem->error_number != 0;
        break;
    case WIRE_PROBLEM_NO_SCAN:
        ingest_warn(ingest, false, "its memory could not be scanned for lost blocks: %s", detail);
        break;
    case WIRE_PROBLEM_NOT_TRACED:
        ingest_warn(ingest, true, "it ran untraced, because %s", detail);
        ingest->detached = true;
        break;
    case WIRE_PROBLEM_STEPPED_ASIDE:
        ingest_warn(ingest, true, "the tracer stepped aside, and the program went on untraced, because %s", detail);
        ingest->detached = true;
        break;
    default:
        warn_of_unpatched(ingest, problem, detail);
    }
    return true;
}
