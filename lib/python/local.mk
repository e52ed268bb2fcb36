# The tracer compiles these. The scan needs only object.h, so there is no library.
cpython_sources = lib/python/allocator.h lib/python/layout.c lib/python/layout.h lib/python/line_table.c \
	lib/python/line_table.h lib/python/object.h
