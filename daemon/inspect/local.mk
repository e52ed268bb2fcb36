daemon_inspect_sources = \
	daemon/inspect/areas.c daemon/inspect/areas.h \
	daemon/inspect/census.c daemon/inspect/census.h \
	daemon/inspect/graph.c daemon/inspect/graph.h \
	daemon/inspect/inspector.c daemon/inspect/inspector.h \
	daemon/inspect/page_states.c daemon/inspect/page_states.h \
	daemon/inspect/residency.c daemon/inspect/residency.h \
	daemon/inspect/sweep.c daemon/inspect/sweep.h \
	daemon/inspect/verdicts.c daemon/inspect/verdicts.h
