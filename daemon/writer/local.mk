daemon_writer_sources = \
	daemon/writer/source_files.c daemon/writer/source_files.h \
	daemon/writer/source_keeper.c daemon/writer/source_keeper.h \
	daemon/writer/writer.c daemon/writer/writer.h
