store_table_sources = \
	lib/store/sql/allocations.c \
	lib/store/sql/frame_search.c lib/store/sql/frame_search.h \
	lib/store/sql/stack_frames.c \
	lib/store/sql/unpacked_file.c lib/store/sql/unpacked_file.h \
	lib/store/sql/virtual_table.c lib/store/sql/virtual_table.h

store_sql_sources = $(store_table_sources) lib/store/sql/query.c lib/store/sql/query.h

# It links no SQLite of its own: the client that loads it hands over its functions.
sharedexec_PROGRAMS += memtrack-sqlite.so
memtrack_sqlite_so_SOURCES = lib/store/sql/extension.c $(store_table_sources) $(store_reader_sources) $(base_sources)
memtrack_sqlite_so_CPPFLAGS = $(AM_CPPFLAGS) -DMEMTRACK_EXTENSION
memtrack_sqlite_so_CFLAGS = $(AM_CFLAGS) -fPIC -fvisibility=hidden
memtrack_sqlite_so_LDFLAGS = -shared -Wl,-soname,memtrack-sqlite.so -Wl,-z,defs
memtrack_sqlite_so_LDADD = $(ZSTD_LIBS)
