"""Runs one large batch through ONNX Runtime, and then many small ones. See docs/tasks/rss-is-high.md.

The session's arena keeps the memory of the large batch. With --fixed the arena is turned off.
"""

import sys

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def make_model() -> bytes:
    weights = [numpy_helper.from_array(np.ones(shape, np.float32), name)
               for name, shape in (("w1", (16, 2048)), ("w2", (2048, 4)))]
    nodes = [helper.make_node("MatMul", ["x", "w1"], ["hidden"]), helper.make_node("MatMul", ["hidden", "w2"], ["y"])]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 16])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", 4])
    graph = helper.make_graph(nodes, "network", [x], [y], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    return bytes(model.SerializeToString())


options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
options.enable_cpu_mem_arena = "--fixed" not in sys.argv
session = onnxruntime.InferenceSession(make_model(), options, providers=["CPUExecutionProvider"])
session.run(None, {"x": np.ones((30_000, 16), np.float32)})
for _ in range(50_000):  # long enough for several samples of resident memory
    session.run(None, {"x": np.ones((32, 16), np.float32)})
