daemon_decode_sources = \
	daemon/decode/decoder.c daemon/decode/decoder.h \
	daemon/decode/launches.c daemon/decode/launches.h \
	daemon/decode/notes.c daemon/decode/notes.h \
	daemon/decode/patcher.c daemon/decode/patcher.h \
	daemon/decode/planner.c daemon/decode/planner.h \
	daemon/decode/queue.h \
	daemon/decode/rings.c daemon/decode/rings.h \
	daemon/decode/shared_source.c \
	daemon/decode/source.h \
	daemon/decode/stream_source.c \
	daemon/decode/worker_calls.c daemon/decode/worker_calls.h
