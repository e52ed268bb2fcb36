daemon_decode_sources = \
	daemon/decode/address_space.c daemon/decode/address_space.h \
	daemon/decode/command_line.c daemon/decode/command_line.h \
	daemon/decode/failures.c daemon/decode/failures.h \
	daemon/decode/ingest.c daemon/decode/ingest.h \
	daemon/decode/launches.c daemon/decode/launches.h \
	daemon/decode/loads.c \
	daemon/decode/misuse.c daemon/decode/misuse.h \
	daemon/decode/notes.c \
	daemon/decode/problems.c \
	daemon/decode/queue.c daemon/decode/queue.h \
	daemon/decode/rings.c daemon/decode/rings.h \
	daemon/decode/shared_source.c \
	daemon/decode/source.h \
	daemon/decode/stream_source.c \
	daemon/decode/worker_calls.c daemon/decode/worker_calls.h
