daemon_metrics_sources = \
	daemon/metrics/endpoint.c daemon/metrics/endpoint.h \
	daemon/metrics/exposition.c daemon/metrics/exposition.h
