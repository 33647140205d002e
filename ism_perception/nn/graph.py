"""Builds ONNX graphs from arrays and runs them. All dense arithmetic of a frame goes through here.

ONNX Runtime, unlike NumPy's BLAS, is equally fast on every installation and keeps to the threads that it is given.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import DTypeLike
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph

from ism_perception.core.arrays import Array

RUNTIME_ERRORS = Fail, InvalidArgument, InvalidGraph
"""What ONNX Runtime raises for arrays that do not fit each other."""

Network = Callable[..., list[Array]]
"""Takes a graph's inputs in order and returns its outputs."""


class Graph:
    """A graph under construction. Tensors are known by their names."""

    def __init__(self) -> None:
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def input(self, *shape: int | None, dtype: DTypeLike = np.float32) -> str:
        """Add an input; None is an axis of any length."""
        name = f"input{len(self._inputs)}"
        self._inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        )
        return name

    def add(self, operator: str, *operands: str | Array, **attributes: Any) -> str:
        """Add an ONNX operator, whose array operands become constants, and return its result."""
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                self._constants.append(numpy_helper.from_array(operand, f"constant{len(self._constants)}"))
            names.append(operand if isinstance(operand, str) else self._constants[-1].name)
        result = f"tensor{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def compile(self, outputs: Sequence[str], threads: int = 1) -> Network:
        """The function that computes the float32 `outputs`. Several threads may call it at once."""
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        needed, nodes = set(outputs), []
        for node in reversed(self._nodes):  # ONNX Runtime would also run those that no output depends on.
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        graph = helper.make_graph(nodes[::-1], "ism", self._inputs, results, self._constants)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)], ir_version=8
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # It would keep a plan and a block of memory for every input size.
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Idle workers sleep between runs.
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        names = [tensor.name for tensor in self._inputs]
        return lambda *inputs: session.run(outputs, dict(zip(names, inputs, strict=True)))
