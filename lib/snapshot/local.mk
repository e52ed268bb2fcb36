memory_source_sources = \
	lib/snapshot/source/copied_source.c \
	lib/snapshot/source/core_file.c lib/snapshot/source/core_file.h \
	lib/snapshot/source/core_notes.c lib/snapshot/source/core_notes.h \
	lib/snapshot/source/core_source.c \
	lib/snapshot/source/extents.c lib/snapshot/source/extents.h \
	lib/snapshot/source/holding.c \
	lib/snapshot/source/lifetime.c \
	lib/snapshot/source/memory_source.h \
	lib/snapshot/source/module_files.c lib/snapshot/source/module_files.h \
	lib/snapshot/source/modules.c lib/snapshot/source/modules.h \
	lib/snapshot/source/page_cache.c lib/snapshot/source/page_cache.h \
	lib/snapshot/source/page_copy.c lib/snapshot/source/page_copy.h \
	lib/snapshot/source/process_source.c lib/snapshot/source/process_source.h \
	lib/snapshot/source/reading.c \
	lib/snapshot/source/regions.c lib/snapshot/source/regions.h \
	lib/snapshot/source/source_state.h

snapshot_sources = \
	lib/snapshot/graph/graph_builder.c lib/snapshot/graph/graph_builder.h \
	lib/snapshot/graph/confirm_lost.c lib/snapshot/graph/confirm_lost.h \
	lib/snapshot/graph/edges.c lib/snapshot/graph/edges.h \
	lib/snapshot/graph/page_hashes.c lib/snapshot/graph/page_hashes.h \
	lib/snapshot/graph/reachability.c lib/snapshot/graph/reachability.h \
	lib/snapshot/graph/stale_fields.c lib/snapshot/graph/stale_fields.h \
	lib/snapshot/graph/thread_words.c lib/snapshot/graph/thread_words.h \
	lib/snapshot/graph/unreached.c lib/snapshot/graph/unreached.h \
	lib/snapshot/graph/draft_graph.h \
	lib/snapshot/graph/object_graph.h \
	lib/snapshot/heap_map.c lib/snapshot/heap_map.h \
	lib/snapshot/holders/breakdown.c lib/snapshot/holders/breakdown.h \
	lib/snapshot/holders/candidates.c lib/snapshot/holders/candidates.h \
	lib/snapshot/holders/dominators.c lib/snapshot/holders/dominators.h \
	lib/snapshot/holders/holder_groups.c lib/snapshot/holders/holder_groups.h \
	lib/snapshot/holders/keepers.c lib/snapshot/holders/keepers.h \
	lib/snapshot/holders/kept_groups.c lib/snapshot/holders/kept_groups.h \
	lib/snapshot/holders/subject.c lib/snapshot/holders/subject.h \
	lib/snapshot/holders/unheld_groups.c lib/snapshot/holders/unheld_groups.h \
	lib/snapshot/holders/edge_filter.h \
	lib/snapshot/holders/census.c lib/snapshot/holders/census.h \
	lib/snapshot/holders/holders.c lib/snapshot/holders/holders.h \
	lib/snapshot/holders/paths.h lib/snapshot/holders/paths_search.c \
	lib/snapshot/holders/paths_code.c lib/snapshot/holders/paths_code.h \
	lib/snapshot/holders/paths_notebook.c lib/snapshot/holders/paths_notebook.h \
	lib/snapshot/holders/paths_names.c lib/snapshot/holders/paths_names.h \
	lib/snapshot/holders/paths_roles.c lib/snapshot/holders/paths_roles.h \
	lib/snapshot/holders/paths_starts.c lib/snapshot/holders/paths_starts.h \
	lib/snapshot/holders/paths_steps.c lib/snapshot/holders/paths_steps.h \
	lib/snapshot/holders/paths_text.c \
	lib/snapshot/native/cxx_names.c lib/snapshot/native/cxx_names.h \
	lib/snapshot/native/glibc_arenas.c lib/snapshot/native/glibc_arenas.h \
	lib/snapshot/native/glibc_caches.c lib/snapshot/native/glibc_caches.h \
	lib/snapshot/native/glibc_chunks.c lib/snapshot/native/glibc_chunks.h \
	lib/snapshot/native/glibc_rows.c lib/snapshot/native/glibc_rows.h \
	lib/snapshot/native/globals.c lib/snapshot/native/globals.h \
	lib/snapshot/native/guessed_blocks.c lib/snapshot/native/guessed_blocks.h \
	lib/snapshot/native/jemalloc_caches.c lib/snapshot/native/jemalloc_caches.h \
	lib/snapshot/native/jemalloc_extents.c lib/snapshot/native/jemalloc_extents.h \
	lib/snapshot/native/mimalloc_arenas.c lib/snapshot/native/mimalloc_arenas.h \
	lib/snapshot/native/mimalloc_page.c lib/snapshot/native/mimalloc_page.h \
	lib/snapshot/native/mimalloc_segments.c lib/snapshot/native/mimalloc_segments.h \
	lib/snapshot/native/native_types.c lib/snapshot/native/native_types.h \
	lib/snapshot/native/openblas_buffers.c lib/snapshot/native/openblas_buffers.h \
	lib/snapshot/native/other_allocators.c lib/snapshot/native/other_allocators.h \
	lib/snapshot/native/tcmalloc_caches.c lib/snapshot/native/tcmalloc_caches.h \
	lib/snapshot/native/tcmalloc_spans.c lib/snapshot/native/tcmalloc_spans.h \
	lib/snapshot/native/unclaimed_memory.c lib/snapshot/native/unclaimed_memory.h \
	lib/python/frame_layout.c lib/python/frame_layout.h \
	lib/snapshot/python/frame_slots.c lib/snapshot/python/frame_slots.h \
	lib/snapshot/python/frames.c lib/snapshot/python/frames.h \
	lib/python/layout.c \
	lib/snapshot/python/builtin_types.c lib/snapshot/python/builtin_types.h \
	lib/snapshot/python/dict_keys.c lib/snapshot/python/dict_keys.h \
	lib/snapshot/python/type_description.h lib/snapshot/python/word_arrays.h \
	lib/snapshot/python/dicts.c lib/snapshot/python/dicts.h \
	lib/snapshot/python/members.c lib/snapshot/python/members.h \
	lib/snapshot/python/numpy_arrays.c lib/snapshot/python/numpy_arrays.h \
	lib/snapshot/python/objects.c lib/snapshot/python/objects.h \
	lib/snapshot/python/parts.c lib/snapshot/python/parts.h \
	lib/snapshot/python/strings.c lib/snapshot/python/strings.h \
	lib/snapshot/python/types.c lib/snapshot/python/types.h \
	lib/snapshot/python/identify.c lib/snapshot/python/pools.c \
	lib/snapshot/python/pybind_registry.c lib/snapshot/python/pybind_registry.h \
	lib/snapshot/python/python_heap.c lib/snapshot/python/python_heap.h \
	lib/snapshot/python/references.c lib/snapshot/python/references.h \
	lib/snapshot/notes.c lib/snapshot/notes.h \
	lib/snapshot/reference.h \
	$(memory_source_sources) \
	lib/snapshot/snapshot.c lib/snapshot/snapshot.h

noinst_LIBRARIES += libsnapshot.a
libsnapshot_a_SOURCES = $(snapshot_sources)
