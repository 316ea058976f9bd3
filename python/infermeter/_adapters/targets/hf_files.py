"""Reads what a Hugging Face model's repository or folder says, short of its weights.

No code from the repository is ever run.
"""

import inspect
import json
import os
from typing import Any

from ..bridge import InputError, summarize
from ..settings import family

# Tokenizers without a limit give a huge number for it.
_NO_LIMIT = 1_000_000


def name_in(target: str) -> str | None:
    """Returns the repository or the folder that a target means, if it is a Hugging Face model."""
    if target.startswith("hf:"):
        return target.removeprefix("hf:")
    return target if os.path.isfile(os.path.join(target, "config.json")) else None


class Repository:
    def __init__(self, name: str, settings: dict[str, str]) -> None:
        import transformers

        self.name = name
        options = family(settings, "init.")
        self._require_known_kind()
        try:
            self.config, unused = transformers.AutoConfig.from_pretrained(
                name, return_unused_kwargs=True, **options | {"trust_remote_code": False}
            )
        except Exception as error:
            raise self.refusal(error) from error
        if unknown := options.keys() & unused.keys() | options.keys() & {"trust_remote_code"}:
            raise InputError(f"unknown key 'init.{min(unknown)}': hf:{name} has no such setting")
        self.sentence_steps: list[dict[str, str]] = self.json("modules.json") or []

    def _require_known_kind(self) -> None:
        """Otherwise transformers would advise an option that infermeter does not offer."""
        import transformers

        try:
            written = self.json("config.json") or {}
        except Exception as error:
            raise self.refusal(error) from error
        if "auto_map" in written and written.get("model_type") not in transformers.CONFIG_MAPPING:
            raise self._unknown(written.get("model_type"))

    def _unknown(self, kind: str | None) -> InputError:
        return InputError(
            f"hf:{self.name} is a model of the kind '{kind}', which this transformers lacks, and a "
            "repository's own code is never run. Upgrade transformers, or build the model in a "
            "function and pass file.py:FUNCTION"
        )

    def refusal(self, error: Exception) -> InputError:
        return InputError(f"cannot load hf:{self.name}: {summarize(error)}")

    def file(self, path: str) -> str | None:
        from transformers.utils import cached_file

        found: str | None = cached_file(
            self.name, path, _raise_exceptions_for_missing_entries=False
        )
        return found

    def json(self, path: str) -> Any:
        if (found := self.file(path)) is None:
            return None
        with open(found, encoding="utf-8") as file:
            return json.load(file)

    def model_class(self) -> Any:
        """Returns the class that the configuration names, or else the one without a head."""
        import transformers

        for name in self.config.architectures or ():
            if not hasattr(transformers, name):
                raise self._unknown(name)
            return getattr(transformers, name)
        found = transformers.MODEL_MAPPING[type(self.config)]
        return found[0] if isinstance(found, tuple) else found

    def token_inputs(self) -> list[str]:
        """Lists the tokenizer's outputs that the model is given."""
        taken = inspect.signature(self.model_class().forward).parameters
        names = ["input_ids", "attention_mask"]
        if (getattr(self.config, "type_vocab_size", None) or 0) > 1:
            names.append("token_type_ids")
        return [name for name in names if name in taken] if "input_ids" in taken else []

    def positions(self) -> int:
        """Returns the most tokens that the model has positions for."""
        config = self.config.get_text_config()
        count = getattr(config, "max_position_embeddings", None) or -1
        # RoBERTa and its kin count their positions from after the padding token's id.
        if any(kin in config.model_type for kin in ("roberta", "camembert", "mpnet", "longformer")):
            count -= 2
        return count if count > 0 else _NO_LIMIT

    def tokenizer(self) -> Any:
        import transformers

        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                self.name, trust_remote_code=False
            )
        except Exception as error:
            raise self.refusal(error) from error
        # Without its files, transformers makes a tokenizer that knows only the special tokens.
        if len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise InputError(f"hf:{self.name} has no tokenizer; save it there, or use --preprocess")
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        sentences = self.json("sentence_bert_config.json") if self.sentence_steps else None
        own = (sentences or {}).get("max_seq_length") or tokenizer.model_max_length
        tokenizer.model_max_length = min(own, self.positions())
        return tokenizer

    def processor(self, for_images: bool) -> Any:
        """Returns the image processor or the feature extractor, or None if it has no such file."""
        import transformers

        if not (self.file("preprocessor_config.json") or self.file("processor_config.json")):
            return None
        try:
            kind = "AutoImageProcessor" if for_images else "AutoFeatureExtractor"
            return getattr(transformers, kind).from_pretrained(self.name, trust_remote_code=False)
        except Exception as error:
            raise self.refusal(error) from error
