"""Names the layers of a PyTorch model, and writes those names into its export.

A layer is a module, without the modules inside it, and goes by its path. An operation outside all
modules but the model itself is a layer too, such as "relu()".
"""

import ast
import collections
import re
from collections.abc import Iterator
from typing import Any

import torch

ENTERING = "entering "
"""This starts the key of a module's input. The key of its output is its path."""


def inner_modules(model: Any) -> Iterator[tuple[str, torch.nn.Module]]:
    """TorchScript's modules are left out, since they are not called through Python."""
    if isinstance(model, torch.nn.Module):
        for path, module in model.named_modules():
            if path and not isinstance(module, torch.jit.ScriptModule):
                yield path, module


def operation_name(operator: str) -> str:
    """Gives "add()" for the profiler's "aten::add_" and for the exporter's "aten.add.Tensor"."""
    parts = re.split(r"::|\.", operator)
    return f"{parts[min(1, len(parts) - 1)].rstrip('_')}()"


def _paths(node: Any) -> list[str]:
    """Lists the modules around an exported operation, from the outermost."""
    stack = node.meta.get("nn_module_stack", {}).values()
    return [path.removeprefix("model.") for path, _ in stack if path.startswith("model.")]


def _layer_of(node: Any) -> str | None:
    if paths := _paths(node):
        return paths[-1]
    is_operator = isinstance(node.target, torch._ops.OpOverload)
    return operation_name(str(node.target)) if is_operator else None


def _keys(operations: list[Any]) -> dict[str, list[str]]:
    """Maps the name of each value that is a module's only input or output to its keys."""
    members = collections.defaultdict(set)
    for node in operations:
        for path in _paths(node):
            members[path].add(node)
    keys = collections.defaultdict(list)
    for path, inside in members.items():
        leaving = [node for node in inside if not inside.issuperset(node.users)]
        sources = {source for node in inside for source in node.all_input_nodes} - inside
        entering = [node for node in sources if node.op == "call_function"]
        for prefix, nodes in (("", leaving), (ENTERING, entering)):
            if len(nodes) == 1:
                keys[nodes[0].name].append(prefix + path)
    return keys


def note_layers(program: Any) -> None:
    """Tells each node of an export which layers' work it does, with those that were folded in."""
    captured = list(program.exported_program.graph.nodes)
    operations = {node.name: node for node in captured if node.op == "call_function"}
    places = {name: place for place, name in enumerate(operations)}
    keys = _keys(list(operations.values()))
    graph = program.model.graph
    # The model's outputs have been given other names.
    returned = (getattr(value, "name", None) for value in captured[-1].args[0])
    first_names = dict(zip((value.name for value in graph.outputs), returned, strict=False))

    def origins(node: Any) -> set[str]:
        scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))
        values = (first_names.get(value.name, value.name) for value in node.outputs)
        return operations.keys() & {*scopes[-1:], *values}

    taken = {name for node in graph for name in origins(node)}
    for node in graph:
        own = list(origins(node))
        for name in own:  # The list grows by the operations before it that have vanished.
            for source in operations[name].all_input_nodes:
                if source.name in operations and source.name not in taken:
                    taken.add(source.name)
                    own.append(source.name)
        layers = (_layer_of(operations[name]) for name in sorted(own, key=places.__getitem__))
        if names := dict.fromkeys(filter(None, layers)):
            node.metadata_props["infermeter.layers"] = "\n".join(names)
        output = node.outputs[0].name
        if own_keys := keys.get(first_names.get(output) or output):
            node.metadata_props["infermeter.keys"] = "\n".join(own_keys)
