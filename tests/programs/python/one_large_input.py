"""Gives ONNX Runtime one large input and then many small ones, and prints its RSS in bytes.

With the argument "no-arena", it turns the arena off. With "small", it leaves out the large input.
"""

import os
import sys
import time

import numpy
import onnxruntime
from onnx import TensorProto, helper

nodes = [helper.make_node("Exp", ["input"], ["raised"]), helper.make_node("ReduceSum", ["raised"], ["sum"])]
graph = helper.make_graph(nodes, "sum", [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["length"])],
                          [helper.make_tensor_value_info("sum", TensorProto.FLOAT, [1])])
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
if "no-arena" in sys.argv:
    options.enable_cpu_mem_arena = False
session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
for length in [1000 if "small" in sys.argv else 25 << 20] + [1000] * 5000:
    session.run(None, {"input": numpy.ones(length, numpy.float32)})
    time.sleep(0.0001)
with open("/proc/self/statm") as statm:
    print(int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
