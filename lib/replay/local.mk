noinst_LIBRARIES += libreplay.a
libreplay_a_SOURCES = \
	lib/replay/protocol.h \
	lib/replay/script.c lib/replay/script.h \
	lib/replay/player_process.c lib/replay/player_process.h \
	lib/replay/variants.c lib/replay/variants.h

bin_PROGRAMS += memtrack-player
memtrack_player_SOURCES = lib/replay/player.c
memtrack_player_LDADD = -ldl
