"""Offers the tokenizer, the image transform and the classes that a target brings with it."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from ..bridge import InputError
from ..targets import hf_files, torch_zoos
from .data_labels import Classes

Size = tuple[int, int] | None
Transform = Callable[[Any], Any]


@dataclasses.dataclass
class Tokenizer:
    limit: int
    """Rows are cut to this many tokens, unless a length is asked for."""
    positions: int
    """The model cannot take more tokens than this."""
    names: list[str]
    """These are the inputs that it fills. There are none if it fills the first by position."""
    count: Callable[[list[str]], int]
    encode: Callable[[list[str], int], Any]
    """It pads or cuts one text, or a pair, to a length."""
    fixed: bool = False
    """The model takes no length but the limit."""


class Zoo:
    """This base class stands for a target that brings nothing."""

    def __init__(self, target: str, settings: dict[str, str]) -> None:
        self.target, self.settings = target, settings
        self.name = target.partition(":")[2]

    def tokenizer(self) -> Tokenizer:
        raise InputError(f"{self.target} has no tokenizer; give --preprocess file.py:NAME")

    def transform(self, size: Size) -> Transform:
        raise InputError(f"{self.target} has no image transform; give --preprocess file.py:NAME")

    def classes(self) -> Classes:
        return Classes()


class _HuggingFace(Zoo):
    @functools.cached_property
    def _repository(self) -> hf_files.Repository:
        return hf_files.Repository(hf_files.name_in(self.target) or "", self.settings)

    def tokenizer(self) -> Tokenizer:
        if not (names := self._repository.token_inputs()):
            return super().tokenizer()
        own = self._repository.tokenizer()

        def encode(texts: list[str], length: int) -> dict[str, Any]:
            types = "token_type_ids" in names
            options = {"return_attention_mask": True, "return_token_type_ids": types}
            ids = own(*texts, padding="max_length", truncation=True, max_length=length, **options)
            return {name: ids[name] for name in names}

        return Tokenizer(
            own.model_max_length,
            self._repository.positions(),
            names,
            lambda texts: len(own(*texts, verbose=False)["input_ids"]),
            encode,
        )

    def transform(self, size: Size) -> Transform:
        processor = self._repository.processor(for_images=True)
        if processor is None:
            return super().transform(size)
        options: dict[str, Any] = {"return_tensors": "pt"}
        if size:
            # A processor that crops by a ratio takes only a shortest edge, so it is given the
            # image at its final size and left to normalise it.
            options |= {"do_resize": False, "do_center_crop": False}

        def transform(image: Any) -> dict[str, Any]:
            from PIL import ImageOps

            fitted = ImageOps.fit(image, size[::-1]) if size else image
            return {"pixel_values": processor(fitted, **options)["pixel_values"][0]}

        return transform

    def classes(self) -> Classes:
        if "Classification" not in self._repository.model_class().__name__:
            return Classes(0)
        names = self._repository.config.id2label
        return Classes(len(names), [(str(name), int(index)) for index, name in names.items()])


class _Timm(Zoo):
    @functools.cached_property
    def _loaded(self) -> Any:
        return torch_zoos.load_timm(self.name, self.settings)

    def transform(self, size: Size) -> Transform:
        import timm.data

        channels, *usual = (axis["size"] for axis in self._loaded.axes[0][1:])
        config = timm.data.resolve_model_data_config(self._loaded.model)
        config["input_size"] = (channels, *(size or usual))
        if channels != 1:
            return timm.data.create_transform(**config)  # type: ignore[no-any-return]
        config |= {key: (sum(config[key]) / len(config[key]),) for key in ("mean", "std")}
        grey = timm.data.create_transform(**config)
        return lambda image: grey(image.convert("L"))

    def classes(self) -> Classes:
        import timm.data

        model = self._loaded.model
        names = model.pretrained_cfg.get("label_names")
        if not names and (subset := timm.data.infer_imagenet_subset(model)):
            known = timm.data.ImageNetInfo(subset)
            lists = (known.label_names(), known.label_descriptions())
        else:
            lists = (names or [], [])
        pairs = [(str(name), index) for one in lists for index, name in enumerate(one)]
        return Classes(getattr(model, "num_classes", 0), pairs)


class _OpenClip(Zoo):
    def tokenizer(self) -> Tokenizer:
        import open_clip

        if "text" not in self.settings.get("call", ""):
            raise InputError(f"{self.target} takes images; for text, add call=encode_text")
        own = open_clip.get_tokenizer(self.name)
        limit = own.context_length

        def count(texts: list[str]) -> int:
            """Counts the tokens that are not padding, which is what ends an empty text."""
            ids, empty = own([texts[0], ""], context_length=2 * limit)
            return int((ids != empty[-1]).sum())

        return Tokenizer(limit, limit, [], count, lambda texts, _: own(texts)[0], fixed=True)

    def transform(self, size: Size) -> Transform:
        import open_clip

        model = torch_zoos.load_open_clip(self.name, self.settings).model
        tower = getattr(model, "visual", model)
        config = getattr(tower, "preprocess_cfg", {})
        return open_clip.image_transform(  # type: ignore[no-any-return]
            size or tower.image_size,
            is_train=False,
            mean=getattr(tower, "image_mean", None),
            std=getattr(tower, "image_std", None),
            **{key: config[key] for key in ("interpolation", "resize_mode") if key in config},
        )

    def classes(self) -> Classes:
        return Classes(0)


def zoo_of(target: str, settings: dict[str, str]) -> Zoo:
    torch_zoos.preload(target)
    if hf_files.name_in(target):
        return _HuggingFace(target, settings)
    kinds = {"timm": _Timm, "open_clip": _OpenClip}
    return kinds.get(target.partition(":")[0], Zoo)(target, settings)
