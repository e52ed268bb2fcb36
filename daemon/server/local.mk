daemon_server_sources = \
	daemon/server/acceptor.c daemon/server/acceptor.h \
	daemon/server/control.c daemon/server/control.h \
	daemon/server/fatal_error.c daemon/server/fatal_error.h \
	daemon/server/heartbeat.c daemon/server/heartbeat.h \
	daemon/server/listener.c daemon/server/listener.h \
	daemon/server/process_table.c daemon/server/process_table.h \
	daemon/server/public_socket.c daemon/server/public_socket.h \
	daemon/server/requests.c daemon/server/requests.h \
	daemon/server/server.c daemon/server/server.h
