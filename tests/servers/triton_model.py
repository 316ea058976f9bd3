"""A float32 model for Triton's Python backend: y = 2x + 1, for one input of two axes."""

import triton_python_backend_utils as triton


class TritonPythonModel:
    def execute(self, requests):
        inputs = (triton.get_input_tensor_by_name(one, "x").as_numpy() for one in requests)
        return [triton.InferenceResponse([triton.Tensor("y", 2 * x + 1)]) for x in inputs]
