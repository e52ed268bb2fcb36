daemon_symbols_sources = \
	daemon/symbols/module_file.c daemon/symbols/module_file.h \
	daemon/symbols/stack_table.c daemon/symbols/stack_table.h \
	daemon/symbols/symbolizer.c daemon/symbols/symbolizer.h
