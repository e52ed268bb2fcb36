noinst_PROGRAMS += examples/plugin-host examples/leaky-plugin.so

examples_plugin_host_SOURCES = examples/plugin_host.c
examples_plugin_host_LDADD = -ldl

examples_leaky_plugin_so_SOURCES = examples/leaky_plugin.c
examples_leaky_plugin_so_CFLAGS = $(AM_CFLAGS) -fPIC -g
examples_leaky_plugin_so_LDFLAGS = -shared

# The programs that the pages in docs/tasks run. They are installed with the manual.
manual_examples = examples/classify.py examples/embed.py examples/onnx_batches.py examples/preprocess.py \
	examples/server.py examples/train.py
