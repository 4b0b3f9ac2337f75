"""From a trained network to the file that is shipped."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import nn


def export(network: nn.Module, examples: list[np.ndarray], free_axes: tuple[int, ...], path: Path) -> None:
    """`examples` are inputs that show the range of each layer's values."""
    torch.onnx.export(
        network,
        (torch.from_numpy(examples[0][None]),),
        path,
        input_names=["pixels"],
        dynamic_axes={"pixels": list(free_axes)},
        opset_version=17,
        dynamo=False,
    )
    to_8_bits(path, examples)


class Examples(quantization.CalibrationDataReader):
    def __init__(self, pictures: Iterable[np.ndarray]) -> None:
        self._inputs = ({"pixels": picture[None]} for picture in pictures)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def to_8_bits(path: Path, examples: list[np.ndarray]) -> None:
    """All between the first layer and the last, which gain no time by it."""
    with tempfile.NamedTemporaryFile() as prepared:
        quantization.quant_pre_process(path, prepared.name, skip_symbolic_shape=True)
        nodes = onnx.load(prepared.name).graph.node
        convolutions = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
        quantization.quantize_static(
            prepared.name,
            path,
            Examples(examples),
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # Full weights overflow on x86 processors without VNNI.
            nodes_to_quantize=[node.name for node in nodes[convolutions[1] : convolutions[-1]]],
            calibrate_method=quantization.CalibrationMethod.Percentile,
        )
