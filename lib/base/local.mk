base_sources = \
	lib/base/byte_reader.h \
	lib/base/bytes.h \
	lib/base/clock.h \
	lib/base/compiler.h \
	lib/base/constants.h \
	lib/base/error.c lib/base/error.h \
	lib/base/http.h \
	lib/base/interner.c lib/base/interner.h \
	lib/base/lines.c lib/base/lines.h \
	lib/base/map.c lib/base/map.h \
	lib/base/memory.c lib/base/memory.h \
	lib/base/mutex.h \
	lib/base/say.c lib/base/say.h \
	lib/base/search.h \
	lib/base/secret_names.c lib/base/secret_names.h \
	lib/base/secrets.c lib/base/secrets.h \
	lib/base/shell.h \
	lib/base/sort.h \
	lib/base/source_text.c lib/base/source_text.h \
	lib/base/terminal.c lib/base/terminal.h \
	lib/base/text.h \
	lib/base/units.c lib/base/units.h \
	lib/base/vector.h

noinst_LIBRARIES += libbase.a
libbase_a_SOURCES = $(base_sources)
