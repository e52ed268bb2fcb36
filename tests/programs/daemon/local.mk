# Programs that put the daemon under strain.
scenario_plugins += tests/programs/daemon/slow_daemon.so
scenario_programs += tests/programs/daemon/address_space tests/programs/daemon/thread_flood
