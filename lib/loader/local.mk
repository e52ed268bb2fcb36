loader_sources = \
	lib/loader/allocator_choice.c lib/loader/allocator_choice.h \
	lib/loader/binding.c lib/loader/binding.h \
	lib/loader/check_allocators.c \
	lib/loader/check_blind_spots.c \
	lib/loader/check_needs.c \
	lib/loader/check_refusals.c \
	lib/loader/check_runtimes.c \
	lib/loader/check_static_tls.c \
	lib/loader/checks.h \
	lib/loader/doctor.c lib/loader/doctor.h \
	lib/loader/environment.c lib/loader/environment.h \
	lib/loader/findings.c \
	lib/loader/knowledge.c lib/loader/knowledge.h \
	lib/loader/live.c lib/loader/live.h \
	lib/loader/loader_traits.c lib/loader/loader_traits.h \
	lib/loader/machine.c lib/loader/machine.h \
	lib/loader/model.c lib/loader/model.h \
	lib/loader/object.c lib/loader/object.h \
	lib/loader/own_allocators.c lib/loader/own_allocators.h \
	lib/loader/recorded.c lib/loader/recorded.h \
	lib/loader/search.c lib/loader/search.h \
	lib/loader/shelf.c lib/loader/shelf.h \
	lib/loader/subfolders.c lib/loader/subfolders.h

noinst_LIBRARIES += libloader.a
libloader_a_SOURCES = $(loader_sources)

# The assembler embeds this file, out of sight of the compiler's dependency tracking.
dist_pkgdata_DATA += data/doctor.txt
lib/loader/knowledge.$(OBJEXT): data/doctor.txt
