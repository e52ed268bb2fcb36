daemon_traced_sources = \
	daemon/traced/modules.c daemon/traced/modules.h \
	daemon/traced/process.c daemon/traced/process.h \
	daemon/traced/segments.c daemon/traced/segments.h \
	daemon/traced/stack_resolver.c daemon/traced/stack_resolver.h \
	daemon/traced/threads.c daemon/traced/threads.h \
	daemon/traced/warnings.c daemon/traced/warnings.h
