"""Names the layers of an ONNX file as backends/onnxruntime/graph.cpp does."""

import ast
import collections
import json
from typing import Any

from .bridge import InputError
from .user_code import suggestion


def name_nodes(graph: Any) -> None:
    """Gives every node a name of its own, by which a converter can be told to leave it out."""
    uses = collections.Counter(node.name for node in graph.node)
    for number, node in enumerate(graph.node):
        if not node.name and node.output and node.output[0] not in uses:
            node.name = node.output[0]
        elif not node.name or uses[node.name] > 1:
            node.name = f"{node.name}_{node.op_type}_{number}"


def layers_of(node: Any) -> list[str]:
    facts = {entry.key: entry.value for entry in getattr(node, "metadata_props", ())}
    if "infermeter.layers" in facts:
        return str(facts["infermeter.layers"]).split("\n")
    scopes = ast.literal_eval(facts.get("pkg.torch.onnx.name_scopes", "[]"))
    return [scopes[-2] if len(scopes) > 2 else node.name]


def _names_in(value: str) -> list[str]:
    if not value.startswith('["'):
        return [name.strip() for name in value.strip("[]").split(",")]
    try:
        return list(map(str, json.loads(value)))
    except ValueError as error:
        raise InputError(f"wide={value} is not a list such as [layer1,head]: {error}") from error


def wide_nodes(graph: Any, settings: dict[str, str]) -> list[str]:
    """Names the nodes of the layers that the key `wide` lists, or of any layer inside them."""
    found: dict[str, None] = {}
    layers = {node.name: layers_of(node) for node in graph.node}
    for name in _names_in(settings["wide"]) if "wide" in settings else ():
        nodes = [
            node
            for node, own in layers.items()
            if node == name or any(f"{layer}.".startswith(f"{name}.") for layer in own)
        ]
        if not nodes:
            known = (layer for own in layers.values() for layer in own)
            raise InputError(f"wide: the model has no layer '{name}'{suggestion(name, known)}")
        found |= dict.fromkeys(nodes)
    return list(found)
