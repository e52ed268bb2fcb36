daemon_accounts_sources = \
	daemon/accounts/accounts.c daemon/accounts/accounts.h \
	daemon/accounts/block_index.c daemon/accounts/block_index.h \
	daemon/accounts/block_notes.c daemon/accounts/block_notes.h \
	daemon/accounts/collections.c daemon/accounts/collections.h \
	daemon/accounts/counter_table.c daemon/accounts/counter_table.h \
	daemon/accounts/failures.c daemon/accounts/failures.h \
	daemon/accounts/heap_errors.c daemon/accounts/heap_errors.h \
	daemon/accounts/live_set.c daemon/accounts/live_set.h \
	daemon/accounts/mappings.c daemon/accounts/mappings.h \
	daemon/accounts/origin.h \
	daemon/accounts/usage_sampler.c daemon/accounts/usage_sampler.h
