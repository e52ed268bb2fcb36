#include "snapshot/native/other_allocators.h"

#include "snapshot/native/jemalloc_extents.h"
#include "snapshot/native/mimalloc_arenas.h"
#include "snapshot/native/mimalloc_segments.h"
#include "snapshot/native/openblas_buffers.h"
#include "snapshot/native/tcmalloc_spans.h"

/* mimalloc 3 goes last, since it takes the most reads of the remaining memory to be found or ruled out. */
void other_allocators_find(struct heap_map *map, struct memory_source *source)
{
    mimalloc_segments_find(map, source);
    heap_map_finish(map);
    jemalloc_extents_find(map, source);
    heap_map_finish(map);
    tcmalloc_spans_find(map, source);
    heap_map_finish(map);
    openblas_buffers_find(map, source);
    heap_map_finish(map);
    mimalloc_arenas_find(map, source);
}
