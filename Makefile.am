# One non-recursive make. Each folder lists its own files in a local.mk.
ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/lib -I$(top_srcdir) $(UNWIND_CFLAGS) $(UV_CFLAGS) $(SQLITE_CFLAGS) \
	$(JEMALLOC_CFLAGS) $(DW_CFLAGS) $(ZSTD_CFLAGS) $(ZLIB_CFLAGS)
AM_CFLAGS = -std=gnu11 $(WARNING_FLAGS) -pthread

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LIBRARIES =
check_PROGRAMS =
dist_pkgdata_DATA =
TESTS =
EXTRA_DIST = scripts/check scripts/check-conda scripts/check-cross scripts/check-includes \
	scripts/check-old-glibc \
	scripts/check-old-system scripts/check-package scripts/check-release scripts/check-sid \
	scripts/check-threads scripts/fuzz scripts/lint scripts/quickstart scripts/setup.sh .clang-format .clang-tidy .flake8
CLEANFILES =

# Shared objects that are loaded by path. They are built as programs, since none needs libtool's versioning.
sharedexecdir = $(libdir)
sharedexec_PROGRAMS =

include lib/base/local.mk
include lib/python/local.mk
include lib/elf/local.mk
include lib/hooks/local.mk
include lib/process/local.mk
include lib/inject/local.mk
include lib/store/local.mk
include lib/scan/local.mk
include lib/snapshot/local.mk
include lib/analysis/local.mk
include lib/doctor/local.mk
include lib/replay/local.mk
include lib/tracer/local.mk
include daemon/local.mk
include client/local.mk
include completions/local.mk
include tests/unit/local.mk
include tests/local.mk
include bench/local.mk
include examples/local.mk
include docs/local.mk
include debian/local.mk
