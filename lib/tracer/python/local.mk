tracer_python_sources = $(cpython_sources) \
	lib/tracer/python/address_set.c lib/tracer/python/address_set.h \
	lib/tracer/python/collector.c lib/tracer/python/collector.h \
	lib/tracer/python/interpreter.c lib/tracer/python/interpreter.h \
	lib/tracer/python/lifecycle.c \
	lib/tracer/python/object_sample.c lib/tracer/python/object_sample.h \
	lib/tracer/python/objects.c lib/tracer/python/objects.h \
	lib/tracer/python/places.c lib/tracer/python/places.h \
	lib/tracer/python/reused_objects.c lib/tracer/python/reused_objects.h \
	lib/tracer/python/stack.c lib/tracer/python/stack.h \
	lib/tracer/python/thread_state.c lib/tracer/python/thread_state.h
