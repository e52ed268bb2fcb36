/* What every kind of source does alike, from its opening to its end. */
#include "snapshot/source/modules.h"
#include "snapshot/source/regions.h"

void source_init(struct memory_source *source, const struct source_kind *kind)
{
    *source = (struct memory_source){.page_size = (uint64_t)getpagesize()};
    source->state = memory_allocate(1, sizeof *source->state);
    source->state->kind = kind;
}

void memory_source_deinit(struct memory_source *source)
{
    if (!source->state)
        return;
    regions_forget(source);
    modules_forget(source);
    process_maps_deinit(&source->state->maps);
    source->state->kind->close(source);
    VECTOR_FREE(&source->threads);
    free(source->core.program);
    free(source->core.command);
    free(source->missing_file);
    free(source->state);
    *source = (struct memory_source){0};
}

void memory_source_refresh(struct memory_source *source)
{
    if (!source->is_still && source->state->kind->refresh && !memory_source_has_failed(source))
        source->state->kind->refresh(source);
    memory_source_forget(source);
}

void memory_source_visit_kernel_roots(struct memory_source *source, kernel_root_visitor *visit, void *context)
{
    if (source->state->kind->visit_kernel_roots && !memory_source_has_failed(source))
        source->state->kind->visit_kernel_roots(source, visit, context);
}
