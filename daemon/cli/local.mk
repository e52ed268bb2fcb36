daemon_cli_sources = \
	daemon/cli/actions.c daemon/cli/actions.h \
	daemon/cli/attach.c daemon/cli/attach.h \
	daemon/cli/backend.c daemon/cli/backend.h \
	daemon/cli/command.c daemon/cli/command.h \
	daemon/cli/descriptors.c daemon/cli/descriptors.h \
	daemon/cli/exit_summary.c daemon/cli/exit_summary.h \
	daemon/cli/options.c daemon/cli/options.h \
	daemon/cli/outcome.c daemon/cli/outcome.h \
	daemon/cli/output_path.c daemon/cli/output_path.h \
	daemon/cli/relay.c daemon/cli/relay.h \
	daemon/cli/run.c daemon/cli/run.h \
	daemon/cli/serve.c daemon/cli/serve.h
