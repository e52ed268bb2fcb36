# Each unit test compiles the sources that it covers again, under ASan and UBSan.
unit_cflags = $(AM_CFLAGS) $(CMOCKA_CFLAGS) -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
unit_tests =

include tests/unit/elf/local.mk
include tests/unit/store/local.mk
include tests/unit/analysis/local.mk
include tests/unit/hooks/local.mk
include tests/unit/python/local.mk
include tests/unit/scan/local.mk
include tests/unit/snapshot/local.mk
include tests/unit/tracer/local.mk
include tests/unit/daemon/local.mk
include tests/unit/client/local.mk
include tests/fuzz/local.mk

check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
