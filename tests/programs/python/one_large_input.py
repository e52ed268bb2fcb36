"""Gives ONNX Runtime one large input and then many small ones, and prints its RSS in bytes.

With the argument "no-arena", it turns the arena off. With "small", it leaves out the large input.
"""

import sys

import numpy
import onnxruntime
from onnx import TensorProto, helper
from pacing import work_until_told

nodes = [helper.make_node("Exp", ["input"], ["raised"]), helper.make_node("ReduceSum", ["raised"], ["sum"])]
graph = helper.make_graph(nodes, "sum", [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["length"])],
                          [helper.make_tensor_value_info("sum", TensorProto.FLOAT, [1])])
model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
if "no-arena" in sys.argv:
    options.enable_cpu_mem_arena = False
session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
session.run(None, {"input": numpy.ones(1000 if "small" in sys.argv else 25 << 20, numpy.float32)})
work_until_told(lambda: session.run(None, {"input": numpy.ones(1000, numpy.float32)}))
