EXTRA_PROGRAMS = bench/churn bench/churn-on-demand bench/live_heap bench/live_list bench/slow_leak
bench_churn_SOURCES = bench/workloads/churn.c
bench_churn_CFLAGS = -O2 -g -pthread
bench_churn_on_demand_SOURCES = bench/workloads/churn.c bench/workloads/on_demand.c
bench_churn_on_demand_CFLAGS = $(bench_churn_CFLAGS)
bench_churn_on_demand_LDFLAGS = -Wl,--wrap=main
bench_live_heap_SOURCES = bench/workloads/live_heap.c
bench_live_list_SOURCES = bench/workloads/live_list.c
bench_slow_leak_SOURCES = bench/workloads/slow_leak.c
CLEANFILES += $(EXTRA_PROGRAMS)

EXTRA_DIST += bench/attach.py bench/checks.py bench/footprint.py bench/measure.py bench/overhead.py bench/peers.py \
	bench/bounded.py bench/idle.py bench/leave_on.py bench/replay.py bench/run.py bench/scan.py bench/viewer.py \
	bench/workloads/on_demand.py bench/workloads/ort_infer.py bench/workloads/resnet18.py bench/workloads/rows.sql \
	bench/snapshots.py bench/workloads/held_objects.py \
	bench/python_objects.py bench/workloads/objects.py bench/workloads/train_mlp.py

# make bench BENCH_FLAGS='--runs 9 --only churn'
bench: all $(EXTRA_PROGRAMS)
	$(PYTHON) -B $(srcdir)/bench/run.py --build . $(BENCH_FLAGS)

.PHONY: bench
