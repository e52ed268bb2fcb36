# MEMTRACK_MISSING(WHAT, DEBIAN-PACKAGE)
# Notes a missing dependency, so that one run of configure names them all.
AC_DEFUN([MEMTRACK_MISSING], [
  memtrack_missing="$memtrack_missing $1"
  memtrack_packages="$memtrack_packages $2"])

# MEMTRACK_REQUIRE(PREFIX, PKG-CONFIG-MODULES, DEBIAN-PACKAGE)
AC_DEFUN([MEMTRACK_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [], [MEMTRACK_MISSING([($2)], [$3])])])

# MEMTRACK_REQUIRE_LIBRARY(PREFIX, LIBRARY, FUNCTION, HEADER, DEBIAN-PACKAGE)
# For libraries without a .pc file.
AC_DEFUN([MEMTRACK_REQUIRE_LIBRARY], [
  AC_CHECK_HEADER([$4], [AC_CHECK_LIB([$2], [$3], [$1_LIBS=-l$2])])
  AS_IF([test -z "$$1_LIBS"], [MEMTRACK_MISSING([(lib$2)], [$5])])
  AC_SUBST([$1_LIBS])])

# MEMTRACK_REPORT_MISSING
AC_DEFUN([MEMTRACK_REPORT_MISSING], [
  AS_IF([test -n "$memtrack_missing"],
    [AC_MSG_ERROR([missing:$memtrack_missing
On Debian or Ubuntu: apt-get install$memtrack_packages])])])
