doctor_sources = \
	lib/doctor/allocator_choice.c lib/doctor/allocator_choice.h \
	lib/doctor/binding.c lib/doctor/binding.h \
	lib/doctor/check_allocators.c \
	lib/doctor/check_blind_spots.c \
	lib/doctor/check_needs.c \
	lib/doctor/check_refusals.c \
	lib/doctor/check_runtimes.c \
	lib/doctor/check_static_tls.c \
	lib/doctor/checks.c lib/doctor/checks.h \
	lib/doctor/diagnosis.c lib/doctor/diagnosis.h \
	lib/doctor/doctor.c lib/doctor/doctor.h \
	lib/doctor/elf_cache.c lib/doctor/elf_cache.h \
	lib/doctor/environment.c lib/doctor/environment.h \
	lib/doctor/machine.h \
	lib/doctor/model.c lib/doctor/model.h \
	lib/doctor/object.c lib/doctor/object.h \
	lib/doctor/observe.h lib/doctor/observe_live.c lib/doctor/observe_recording.c \
	lib/doctor/own_allocators.c \
	lib/doctor/rules.c lib/doctor/rules.h \
	lib/doctor/search.c lib/doctor/search.h \
	lib/doctor/subfolders.c lib/doctor/subfolders.h

noinst_LIBRARIES += libdoctor.a
libdoctor_a_SOURCES = $(doctor_sources)

# The assembler embeds this file, out of sight of the compiler's dependency tracking.
dist_pkgdata_DATA += data/doctor.txt
lib/doctor/rules.$(OBJEXT): data/doctor.txt
