"""The model that Triton's Python backend loads: an affine map, saved beside this file."""

from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as backend


class TritonPythonModel:
    def initialize(self, _arguments: dict[str, str]) -> None:
        self._matrix = np.load(Path(__file__).with_name("matrix.npy"))
        self._offset = np.load(Path(__file__).with_name("offset.npy"))

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self._answer(request) for request in requests]

    def _answer(self, request: Any) -> Any:
        output = backend.get_input_tensor_by_name(request, "input").as_numpy() @ self._matrix
        output += self._offset
        return backend.InferenceResponse([backend.Tensor("output", output)])
