# Programs that put the daemon under strain.
