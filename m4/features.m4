# MEMTRACK_FEATURE(CONDITIONAL, OPTION, PREREQUISITE-TEST, HELP)
# Adds --disable-OPTION. The feature is on if $cpu_features names it and the test passes, unless the user turned it off.
# Asking for a feature that cannot be had is an error.
AC_DEFUN([MEMTRACK_FEATURE], [
  AC_ARG_ENABLE([$2], [AS_HELP_STRING([--disable-$2], [$4])])
  AS_CASE([" $cpu_features "], [*" AS_TR_SH([$2]) "*], [memtrack_has_code=true], [memtrack_has_code=false])
  AS_IF([test "$AS_TR_SH([enable_$2])" = no], [],
    [$memtrack_has_code && $3], [AS_TR_SH([enable_$2])=yes],
    [test "$AS_TR_SH([enable_$2])" = yes],
    [AC_MSG_ERROR([--enable-$2 needs a feature that is turned off, or code for this CPU that does not exist])],
    [AS_TR_SH([enable_$2])=no])
  AM_CONDITIONAL([$1], [test "$AS_TR_SH([enable_$2])" = yes])])
