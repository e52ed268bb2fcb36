daemon_cli_sources = \
	daemon/cli/attach.c \
	daemon/cli/command.c daemon/cli/command.h \
	daemon/cli/descriptors.c daemon/cli/descriptors.h \
	daemon/cli/exit_findings.c daemon/cli/exit_findings.h \
	daemon/cli/exit_summary.c daemon/cli/exit_summary.h \
	daemon/cli/handlers.h \
	daemon/cli/options.c daemon/cli/options.h \
	daemon/cli/private_daemon.c daemon/cli/private_daemon.h \
	daemon/cli/run.c \
	daemon/cli/serve.c \
	daemon/cli/signal_forwarding.c daemon/cli/signal_forwarding.h
