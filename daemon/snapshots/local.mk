daemon_snapshots_sources = \
	daemon/snapshots/earlier_memory.c daemon/snapshots/earlier_memory.h \
	daemon/snapshots/growth_watch.c daemon/snapshots/growth_watch.h \
	daemon/snapshots/holder_stacks.c daemon/snapshots/holder_stacks.h \
	daemon/snapshots/recorded_blocks.c daemon/snapshots/recorded_blocks.h \
	daemon/snapshots/snapshot_job.c daemon/snapshots/snapshot_job.h \
	daemon/snapshots/snapshot_runner.c daemon/snapshots/snapshot_runner.h \
	daemon/snapshots/snapshotter.c daemon/snapshots/snapshotter.h
