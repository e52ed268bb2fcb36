elf_sources = \
	lib/elf/binary.c lib/elf/binary.h \
	lib/elf/code_image.c lib/elf/code_image.h \
	lib/elf/debug_file.c lib/elf/debug_file.h \
	lib/elf/debug_info.c lib/elf/debug_info.h \
	lib/elf/demangle.c lib/elf/demangle.h \
	lib/elf/dwarf_image.c lib/elf/dwarf_image.h \
	lib/elf/elf_file.c lib/elf/elf_file.h \
	lib/elf/function_names.c lib/elf/function_names.h \
	lib/elf/lazy_section.c lib/elf/lazy_section.h \
	lib/elf/range_index.c lib/elf/range_index.h \
	lib/elf/scope_index.c lib/elf/scope_index.h \
	lib/elf/source_path.c lib/elf/source_path.h \
	lib/elf/symbol_index.c lib/elf/symbol_index.h \
	lib/elf/unit_index.c lib/elf/unit_index.h

noinst_LIBRARIES += libelfnames.a
libelfnames_a_SOURCES = $(elf_sources) lib/elf/instructions.h
if PATCHES
libelfnames_a_SOURCES += lib/elf/x86_64/instructions.c lib/elf/reachable_code.c lib/elf/reachable_code.h
else
libelfnames_a_SOURCES += lib/elf/portable/instructions.c
endif
