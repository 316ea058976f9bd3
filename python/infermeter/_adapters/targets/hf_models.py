"""Loads a Hugging Face model for one forward pass, and says what its inputs look like."""

import inspect
from collections.abc import Container, Sequence
from typing import Any

import torch

from ..bridge import Document, InputError
from .hf_files import Repository
from .hf_sentences import SentenceEncoder
from .torch_loaded import Loaded

_USUAL_TOKENS = 128
_USUAL_IMAGE = 224
_USUAL_SAMPLES = 16_000


def _build(repository: Repository, pretrained: bool) -> Any:
    kind, config = repository.model_class(), repository.config
    for part in (config, config.get_text_config()):
        part.use_cache = False
    # The key `dtype` narrows it later, so that every contender starts from the same weights.
    if pretrained:
        model = kind.from_pretrained(repository.name, config=config, dtype=torch.float32)
    else:
        model = kind(config).float()
    # A decoder that follows an encoder needs what was generated so far, unless it only classifies.
    decodes = "decoder_input_ids" in inspect.signature(model.forward).parameters
    if decodes and not kind.__name__.endswith("ForSequenceClassification"):
        model = model.get_encoder()
    if any(step["type"].endswith(".Pooling") for step in repository.sentence_steps):
        return SentenceEncoder(model, repository, pretrained)
    return model


def _batch_of(sizes: Sequence[int]) -> Document:
    return {"axes": [{"symbol": "batch"}, *({"size": size} for size in sizes)]}


def _token_inputs(repository: Repository) -> dict[str, Document]:
    length = min(_USUAL_TOKENS, repository.positions())
    axes = [{"symbol": "batch"}, {"symbol": "sequence", "size": length}]
    inputs: dict[str, Document] = {
        name: {"dtype": "int64", "axes": axes, "index_bound": 2}
        for name in repository.token_inputs()
    }
    inputs["input_ids"]["index_bound"] = repository.config.get_text_config().vocab_size
    return inputs


def _image_input(repository: Repository) -> Document:
    if processor := repository.processor(for_images=True):
        from PIL import Image

        blank = Image.new("RGB", (_USUAL_IMAGE, _USUAL_IMAGE))
        return _batch_of(processor(blank, return_tensors="pt")["pixel_values"].shape[1:])
    whole = repository.config
    config = getattr(whole, "vision_config", None) or getattr(whole, "encoder", whole)
    size = getattr(config, "image_size", _USUAL_IMAGE)
    sizes = (size, size) if isinstance(size, int) else size
    return _batch_of((getattr(config, "num_channels", 3), *sizes))


def _audio_input(repository: Repository, name: str) -> Document:
    """Describes a second of sound, or as much as the model pads it to."""
    if processor := repository.processor(for_images=False):
        rate = processor.sampling_rate
        features = processor(torch.zeros(rate).numpy(), sampling_rate=rate, return_tensors="pt")
        return _batch_of(features[name].shape[1:])
    config = repository.config
    if config.model_type == "whisper":
        return _batch_of((config.num_mel_bins, 2 * config.max_source_positions))
    return _batch_of((_USUAL_SAMPLES,)) if name == "input_values" else {}


def _inputs(repository: Repository, taken: Container[str]) -> dict[str, Document]:
    inputs = _token_inputs(repository) if "input_ids" in taken else {}
    # A decoder that also sees or hears needs marks in its text for that, so it gets text alone.
    if inputs and repository.model_class().can_generate():
        return inputs
    if "pixel_values" in taken:
        inputs["pixel_values"] = _image_input(repository)
    for name in ("input_features", "input_values"):
        if name in taken:
            inputs[name] = _audio_input(repository, name)
    return inputs


def load_hf(name: str, settings: dict[str, str]) -> Loaded:
    import transformers

    weights = settings.get("weights", "pretrained")
    if weights not in ("pretrained", "random"):
        raise InputError(f"weights={weights} is not 'pretrained' or 'random'; use hf:FOLDER")
    repository = Repository(name, settings)
    try:
        model = _build(repository, weights == "pretrained")
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise repository.refusal(error) from error
    return Loaded(
        model,
        inputs=_inputs(repository, inspect.signature(model.forward).parameters),
        configuration=repository.config.to_json_string(),
        versions={"transformers": transformers.__version__},
    )
