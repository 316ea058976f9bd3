"""Pools a transformer's tokens into one embedding, as a sentence-transformers model says to."""

import posixpath
from collections.abc import Callable
from typing import Any

import torch

from ..bridge import InputError
from .hf_files import Repository

Pooling = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def _mean(tokens: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return (tokens * weights).sum(1) / weights.sum(1).clamp(min=1)


def _last(tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return _mean(tokens, mask * (mask.flip(1).cumsum(1).flip(1) == 1))


# Each mode has its name, the flag that older files set for it, and a function of the tokens and
# their mask. Those files join several modes in this order.
_POOLINGS: list[tuple[str, str, Pooling]] = [
    ("cls", "cls_token", lambda tokens, _: tokens[:, 0]),
    ("max", "max_tokens", lambda tokens, mask: tokens.masked_fill(mask == 0, -1e4).amax(1)),
    ("mean", "mean_tokens", _mean),
    (
        "mean_sqrt_len_tokens",
        "mean_sqrt_len_tokens",
        lambda tokens, mask: _mean(tokens, mask) * mask.sum(1).sqrt(),
    ),
    (
        "weightedmean",
        "weightedmean_tokens",
        lambda tokens, mask: _mean(tokens, mask * torch.ones_like(mask).cumsum(1)),
    ),
    ("lasttoken", "lasttoken", _last),
]


def _poolings(config: dict[str, Any]) -> list[Pooling]:
    modes = config.get("pooling_mode") or [
        mode for mode, flag, _ in _POOLINGS if config.get(f"pooling_mode_{flag}")
    ]
    known = {mode: pooling for mode, _, pooling in _POOLINGS}
    return [known[mode] for mode in ([modes] if isinstance(modes, str) else modes)]


class _Normalize(torch.nn.Module):
    def forward(self, embedding: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(embedding, dim=-1)


def _dense(repository: Repository, folder: str, pretrained: bool) -> list[torch.nn.Module]:
    from safetensors.torch import load_file

    config = repository.json(posixpath.join(folder, "config.json"))
    layer = torch.nn.Linear(config["in_features"], config["out_features"], config["bias"])
    if pretrained:
        safe = repository.file(posixpath.join(folder, "model.safetensors"))
        pickled = None if safe else repository.file(posixpath.join(folder, "pytorch_model.bin"))
        state = load_file(safe) if safe else torch.load(pickled, "cpu", weights_only=True)
        layer.load_state_dict({key.removeprefix("linear."): value for key, value in state.items()})
    return [layer, getattr(torch.nn, config["activation_function"].rpartition(".")[2])()]


class SentenceEncoder(torch.nn.Module):
    def __init__(self, transformer: Any, repository: Repository, pretrained: bool) -> None:
        super().__init__()
        self.transformer = transformer
        self.head = torch.nn.Sequential()
        self._poolings: list[Pooling] = []
        for step in repository.sentence_steps[1:]:
            kind = step["type"].rpartition(".")[2]
            if kind == "Pooling":
                config = repository.json(posixpath.join(step["path"], "config.json"))
                self._poolings = _poolings(config)
            elif kind == "Dense":
                self.head.extend(_dense(repository, step["path"], pretrained))
            elif kind == "Normalize":
                self.head.append(_Normalize())
            else:
                raise InputError(
                    f"hf:{repository.name} has a step {kind}, and only Pooling, Dense and "
                    "Normalize are known; build the model in a function and pass file.py:FUNCTION"
                )

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        token_type_ids: torch.Tensor | None = None,
    ) -> dict[str, torch.Tensor]:
        types = {} if token_type_ids is None else {"token_type_ids": token_type_ids}
        tokens = self.transformer(input_ids=input_ids, attention_mask=attention_mask, **types)[0]
        mask = attention_mask.unsqueeze(-1).to(tokens.dtype)
        pooled = torch.cat([pooling(tokens, mask) for pooling in self._poolings], -1)
        return {"sentence_embedding": self.head(pooled)}
