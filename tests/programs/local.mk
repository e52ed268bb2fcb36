# A program is built from the C file of its name, unless it is listed further down.
scenario_programs = \
	tests/programs/aligned_holes \
	tests/programs/arena_turns \
	tests/programs/bad_client \
	tests/programs/bad_unwind_data \
	tests/programs/bare_fork \
	tests/programs/busy_threads \
	tests/programs/caches \
	tests/programs/containers \
	tests/programs/declared_heap \
	tests/programs/deep_recursion \
	tests/programs/dirtying_worker \
	tests/programs/dlopen_race \
	tests/programs/embeds_python \
	tests/programs/endless_threads \
	tests/programs/epochs \
	tests/programs/exceptions \
	tests/programs/failing_new \
	tests/programs/failing_requests \
	tests/programs/fibers \
	tests/programs/fork_under_load \
	tests/programs/full_registers \
	tests/programs/growing_list \
	tests/programs/handoff \
	tests/programs/hoarder \
	tests/programs/inlined_calls \
	tests/programs/jemalloc_extended \
	tests/programs/large_heap \
	tests/programs/launcher \
	tests/programs/leak \
	tests/programs/leak_static \
	tests/programs/linked_constructor \
	tests/programs/long_job \
	tests/programs/long_jump \
	tests/programs/long_service \
	tests/programs/malloc_family \
	tests/programs/many_marks \
	tests/programs/many_stacks \
	tests/programs/mappings \
	tests/programs/moving_pointers \
	tests/programs/munmap_race \
	tests/programs/new_delete \
	tests/programs/numbered_leaks \
	tests/programs/odd_names \
	tests/programs/old_kernel \
	tests/programs/old_thread \
	tests/programs/own_allocator \
	tests/programs/own_allocator_bad_malloc \
	tests/programs/past_limits \
	tests/programs/peak \
	tests/programs/pending_cancel \
	tests/programs/plugin_host \
	tests/programs/puppet \
	tests/programs/puppet_no_pie \
	tests/programs/puppet_no_plt \
	tests/programs/private_pools \
	tests/programs/reachability \
	tests/programs/random_schedule \
	tests/programs/raw_mmap \
	tests/programs/realigned_stack \
	tests/programs/realloc_race \
	tests/programs/reopens_python \
	tests/programs/resident_parts \
	tests/programs/resident_steps \
	tests/programs/reused_descriptors \
	tests/programs/spikes \
	tests/programs/scribbler \
	tests/programs/short_lived_threads \
	tests/programs/sampled_sizes \
	tests/programs/signal_frames \
	tests/programs/signal_log \
	tests/programs/sleepers \
	tests/programs/small_stack \
	tests/programs/sparse_heap \
	tests/programs/sparse_terabyte \
	tests/programs/starved \
	tests/programs/sudden_death \
	tests/programs/surviving_child \
	tests/programs/tail_calls \
	tests/programs/thread_crowd \
	tests/programs/timer_signal \
	tests/programs/uneven_ranks \
	tests/programs/tls_destructors \
	tests/programs/unsafe_moment \
	tests/programs/uses_jemalloc \
	tests/programs/vast_mappings \
	tests/programs/zero_pages

scenario_plugins = \
	tests/programs/plugins/bump_allocator.so \
	tests/programs/plugins/constructor_leak.so \
	tests/programs/plugins/deep_binding.so \
	tests/programs/plugins/endless_churn.so \
	tests/programs/plugins/fake_python.so \
	tests/programs/plugins/future_python.so \
	tests/programs/plugins/first_twin.so \
	tests/programs/plugins/library.so \
	tests/programs/plugins/library_user.so \
	tests/programs/plugins/misuse.so \
	tests/programs/plugins/network_disk.so \
	tests/programs/plugins/origin_opener.so \
	tests/programs/plugins/own_new.so \
	tests/programs/plugins/private_copy.so \
	tests/programs/plugins/second_twin.so \
	tests/programs/plugins/slow_constructor.so \
	tests/programs/plugins/thread_local.so \
	tests/programs/plugins/throw_and_cancel.so \
	tests/programs/plugins/worker_pool.so \
	tests/programs/plugins/wrong_libunwind.so

tests_programs_containers_SOURCES = tests/programs/containers.cc
tests_programs_exceptions_SOURCES = tests/programs/exceptions.cc
tests_programs_failing_new_SOURCES = tests/programs/failing_new.cc
tests_programs_failing_requests_SOURCES = tests/programs/failing_requests.cc
tests_programs_new_delete_SOURCES = tests/programs/new_delete.cc
tests_programs_reachability_SOURCES = tests/programs/reachability.cc
tests_programs_tls_destructors_SOURCES = tests/programs/tls_destructors.cc
tests_programs_plugins_misuse_so_SOURCES = tests/programs/plugins/misuse.cc
tests_programs_plugins_throw_and_cancel_so_SOURCES = tests/programs/plugins/throw_and_cancel.cc

tests_programs_leak_static_SOURCES = tests/programs/leak.c
tests_programs_leak_static_LDFLAGS = -static

tests_programs_puppet_LDFLAGS = -rdynamic
tests_programs_puppet_no_pie_SOURCES = tests/programs/puppet.c
tests_programs_puppet_no_pie_LDFLAGS = -no-pie
tests_programs_puppet_no_plt_SOURCES = tests/programs/puppet.c
tests_programs_puppet_no_plt_CFLAGS = $(AM_CFLAGS) -fno-plt
tests_programs_puppet_no_plt_LDFLAGS = -Wl,-z,now -Wl,-z,relro
tests_programs_own_allocator_bad_malloc_SOURCES = tests/programs/own_allocator.c
tests_programs_own_allocator_bad_malloc_CPPFLAGS = $(AM_CPPFLAGS) -DBAD_MALLOC
tests_programs_unsafe_moment_LDFLAGS = -rdynamic
tests_programs_plugins_deep_binding_so_LDFLAGS = -Wl,-z,lazy

# The tests build these themselves, with compilers and libraries that may be missing.
EXTRA_DIST += tests/programs/any_allocator.cc tests/programs/forms_of_new.h tests/programs/idle.c \
	tests/programs/puppet.h

tests_programs_linked_constructor_LDFLAGS = -Wl,--no-as-needed -Wl,-rpath,'$$ORIGIN/plugins'
tests_programs_linked_constructor_LDADD = tests/programs/plugins/constructor_leak.so
tests_programs_plugins_constructor_leak_so_LDFLAGS = -Wl,-soname,constructor_leak.so

tests_programs_plugins_origin_opener_so_LDFLAGS = -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN'

tests_programs_private_pools_SOURCES = tests/programs/private_pools.cc
tests_programs_jemalloc_extended_LDADD = $(JEMALLOC_LIBS)
tests_programs_plugins_bump_allocator_so_LDFLAGS = -s
tests_programs_plugins_own_new_so_SOURCES = tests/programs/plugins/own_new.cc
tests_programs_plugins_own_new_so_LDFLAGS = -Wl,--version-script=$(srcdir)/tests/programs/plugins/hidden.map
tests_programs_plugins_future_python_so_SOURCES = tests/programs/plugins/fake_python.c
tests_programs_plugins_future_python_so_CPPFLAGS = $(AM_CPPFLAGS) -DPYTHON_VERSION=0x036300f0
EXTRA_DIST += tests/programs/bump_pool.h tests/programs/plugins/hidden.map tests/programs/plugins/library_pools.c \
	tests/programs/plugins/own_mimalloc.cc tests/programs/python

# With no DWARF, names can only come from .symtab.
tests_programs_plugins_library_so_LDFLAGS = -Wl,--strip-debug
tests_programs_plugins_private_copy_so_SOURCES = tests/programs/plugins/library.c tests/programs/plugins/library_user.c
tests_programs_plugins_private_copy_so_LDFLAGS = -Wl,--strip-debug \
	-Wl,--version-script=$(srcdir)/tests/programs/plugins/private_copy.map

include tests/programs/allocators/local.mk
include tests/programs/attach/local.mk
include tests/programs/clean/local.mk
include tests/programs/daemon/local.mk
include tests/programs/guest/local.mk
include tests/programs/hunts/local.mk
include tests/programs/native/local.mk
include tests/programs/scan/local.mk

check_PROGRAMS += $(scenario_programs) $(scenario_plugins)
EXTRA_DIST += tests/programs/chance.h tests/programs/pacing.h
EXTRA_DIST += tests/programs/.clang-tidy tests/programs/plugins/library.h tests/programs/plugins/private_copy.map \
	tests/programs/rust_leak.rs tests/programs/scenario.h tests/programs/stack_shapes.h

# The tests name exact lines and stacks, so the user's flags do not apply. -fno-builtin keeps each call as it is written.
scenario_flags = -O2 -g -fomit-frame-pointer -fno-builtin -fPIC
tests/programs/%: override CPPFLAGS = -U_FORTIFY_SOURCE
tests/programs/%: override CFLAGS = $(scenario_flags)
tests/programs/%: override CXXFLAGS = -std=gnu++17 -fsized-deallocation -pthread $(scenario_flags) \
	$(filter-out %-prototypes,$(WARNING_FLAGS))
tests/programs/%: override LDFLAGS = $(if $(filter %.so,$@),-shared)
tests/programs/%: override LIBS = -ldl -lrt

scenarios: $(scenario_programs) $(scenario_plugins)

.PHONY: scenarios
