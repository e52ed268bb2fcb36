noinst_LIBRARIES += libhooks.a
libhooks_a_SOURCES = \
	lib/hooks/detection.c lib/hooks/detection.h \
	lib/hooks/plan.c lib/hooks/plan.h \
	lib/hooks/rules.c lib/hooks/rules.h \
	lib/hooks/signature.c lib/hooks/signature.h

# The assembler embeds this file, out of sight of the compiler's dependency tracking.
dist_pkgdata_DATA += data/allocators.txt
$(libhooks_a_OBJECTS): data/allocators.txt
