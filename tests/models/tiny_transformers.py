"""Saves tiny Hugging Face models with random weights, each to a folder."""

import json

import torch
import transformers

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "very", "not"]
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def _with_tokenizer(model, folder):
    model.save_pretrained(folder)
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def _bert(**options):
    torch.manual_seed(0)
    return transformers.BertConfig(
        vocab_size=len(WORDS), intermediate_size=32, max_position_embeddings=12, **SMALL, **options
    )


def classifier(folder):
    config = _bert(id2label={0: "NEGATIVE", 1: "POSITIVE"}, initializer_range=0.3)
    return _with_tokenizer(transformers.BertForSequenceClassification(config), folder)


def sentence_encoder(folder):
    _with_tokenizer(transformers.BertModel(_bert()), folder)
    steps = {"": "Transformer", "1_Pooling": "Pooling", "2_Normalize": "Normalize"}
    listed = [{"path": p, "type": f"sentence_transformers.models.{t}"} for p, t in steps.items()]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    return folder


def decoder(folder):
    config = transformers.GPT2Config(vocab_size=50, n_positions=8, n_embd=16, n_layer=1, n_head=2)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


def vision(folder):
    config = transformers.ViTConfig(
        image_size=16, patch_size=8, intermediate_size=32, id2label={0: "dog", 1: "cat"}, **SMALL
    )
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(folder)
    return folder


def whisper(folder):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    config = transformers.WhisperConfig(
        d_model=8,
        num_mel_bins=4,
        max_source_positions=10,
        **{f"{half}_{key}": size for half in ("encoder", "decoder") for key, size in sizes.items()},
    )
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    return folder


def wav2vec2(folder):
    convolutions = {"conv_dim": [8], "conv_stride": [400], "conv_kernel": [400]}
    config = transformers.Wav2Vec2Config(intermediate_size=32, **SMALL, **convolutions)
    transformers.Wav2Vec2ForCTC(config).save_pretrained(folder)
    return folder
