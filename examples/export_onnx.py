"""Exports a pretrained timm model to ONNX with a free batch axis.

python examples/export_onnx.py resnet18.a1_in1k resnet18.onnx
infermeter run timm:resnet18.a1_in1k resnet18.onnx
"""

import argparse

import timm
import torch


def export(name: str, path: str, pretrained: bool) -> None:
    # The seed that infermeter uses by default, so that random weights match too.
    torch.manual_seed(0)
    model = timm.create_model(name, pretrained=pretrained).eval()
    # Two images, because the exporter takes an axis of size 1 to be fixed.
    example = torch.randn(2, *model.pretrained_cfg["input_size"])
    batch = torch.export.Dim("batch")
    torch.onnx.export(
        model, (example,), path, dynamic_shapes=({0: batch},), external_data=False, verbose=False
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Export a timm model to ONNX.")
    parser.add_argument("name")
    parser.add_argument("path")
    parser.add_argument("--random-weights", action="store_true", help="download nothing")
    arguments = parser.parse_args()
    export(arguments.name, arguments.path, pretrained=not arguments.random_weights)
