AC_PREREQ([2.69])
AC_INIT([memtrack], [0.1.0])
AC_CONFIG_SRCDIR([daemon/local.mk])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AC_PROG_RANLIB
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing. On Debian or Ubuntu: apt-get install pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [MEMTRACK_MISSING([(pkg-config)], [pkg-config])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_FLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla"
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

# Three features need code for the CPU, and each is on by default where that code exists:
#
#   FAST_UNWIND  the tracer's own unwinder, and Python's frames and objects, which need its stack pointers
#   PATCHES      entry patches, which need Zydis
#   PTRACE       attach, and scans of a running process. It needs the other two: a running process can be hooked only
#                by patches, and has no safe moment in which the portable unwinder could load libunwind.
#
# To port one, add its files to the CPU's folders (see lib/tracer/cpu.h) and to their local.mk, and name it here.
AS_CASE([$host_cpu], [x86_64], [cpu_features="fast_unwind patches ptrace"], [cpu_features=])
AC_ARG_ENABLE([tuned],
  [AS_HELP_STRING([--disable-tuned], [turn off the next three, which gives the portable tracer of other CPUs])])
AS_IF([test "$enable_tuned" = no], [cpu_features=])
AM_CONDITIONAL([X86_64_FEATURES], [test "$host_cpu" = x86_64 && test -n "$cpu_features"])
MEMTRACK_FEATURE([FAST_UNWIND], [fast-unwind], [true], [walk stacks with plain libunwind; no Python frames, no ptrace])
MEMTRACK_FEATURE([PATCHES], [patches], [true], [hook only exported functions; no ptrace])
MEMTRACK_FEATURE([PTRACE], [ptrace], [test "$enable_fast_unwind,$enable_patches" = yes,yes],
  [leave out attach, and scans of a running process])

MEMTRACK_REQUIRE([UNWIND], [libunwind-generic >= 1.3], [libunwind-dev])
MEMTRACK_REQUIRE([UV], [libuv >= 1.40], [libuv1-dev])
MEMTRACK_REQUIRE([SQLITE], [sqlite3 >= 3.26], [libsqlite3-dev])
MEMTRACK_REQUIRE([JEMALLOC], [jemalloc], [libjemalloc-dev])
MEMTRACK_REQUIRE([DW], [libdw libelf], [libdw-dev])
MEMTRACK_REQUIRE([ZSTD], [libzstd >= 1.4], [libzstd-dev])
MEMTRACK_REQUIRE([ZLIB], [zlib], [zlib1g-dev])
MEMTRACK_REQUIRE([MICROHTTPD], [libmicrohttpd >= 0.9.53], [libmicrohttpd-dev])
MEMTRACK_REQUIRE([NCURSES], [ncursesw], [libncurses-dev])
MEMTRACK_REQUIRE([PROTOBUF], [libprotobuf-c], [libprotobuf-c-dev])
AC_CHECK_PROGS([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [MEMTRACK_MISSING([(protoc-c)], [protobuf-c-compiler])])
MEMTRACK_REQUIRE_LIBRARY([IBERTY], [iberty], [cplus_demangle], [libiberty/demangle.h], [libiberty-dev])
AS_IF([test "$enable_patches" = yes],
  [MEMTRACK_REQUIRE_LIBRARY([ZYDIS], [Zydis], [ZydisDecoderDecodeInstruction], [Zydis/Zydis.h], [libzydis-dev])])
MEMTRACK_REPORT_MISSING

# The fast unwinder maps this file itself; docs/design.md says why.
AC_ARG_VAR([LIBUNWIND_FILE], [the path of libunwind-x86_64.so.8 on the machines that will run memtrack])
AS_IF([test -z "$LIBUNWIND_FILE"],
  [LIBUNWIND_FILE="$($PKG_CONFIG --variable=libdir libunwind-generic)/libunwind-$host_cpu.so.8"])
AS_IF([test "$enable_fast_unwind" = yes && test "$cross_compiling" = no && test ! -r "$LIBUNWIND_FILE"],
  [AC_MSG_ERROR([$LIBUNWIND_FILE is missing: install libunwind8, or set LIBUNWIND_FILE])])
AC_DEFINE_UNQUOTED([LIBUNWIND_FILE], ["$LIBUNWIND_FILE"], [The libunwind that the fast unwinder maps.])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
AS_IF([test "$have_cmocka" = no], [AC_MSG_WARN([make check needs cmocka: apt-get install libcmocka-dev])])
AC_ARG_VAR([PYTHON], [the Python that runs the system tests and the benchmark])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin:$PATH])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
