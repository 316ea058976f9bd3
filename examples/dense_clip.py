"""Dense CLIP features from EVA02-B/16, built on timm.

infermeter run examples/dense_clip.py:model --image-size 560 560 --mode csa --vary dtype=fp32,fp16

The weights are random unless init.weights is "pretrained" or a checkpoint in timm's layout; the
time of a call does not depend on them. The two modes give different features by design.
"""

import timm
import torch

NAME = "eva02_base_patch16_clip_224"
GRID = 14  # patches on a side in training


class DenseClip(torch.nn.Module):
    def __init__(self, weights: str = "random", **options: int) -> None:
        super().__init__()
        self.tower = timm.create_model(
            NAME,
            pretrained=weights == "pretrained",
            checkpoint_path=None if weights in ("random", "pretrained") else weights,
            dynamic_img_size=True,
            **options,
        )

    def forward(self, images: torch.Tensor, mode: str = "csa") -> torch.Tensor:
        return self.encode_dense(images, keep_shape=True, mode=mode)

    def encode_dense(
        self, images: torch.Tensor, keep_shape: bool = True, mode: str = "csa"
    ) -> torch.Tensor:
        """One vector for each patch: batch x channels x rows x columns, or else as a sequence."""
        if mode not in ("vanilla", "csa"):
            raise ValueError(f"mode is 'vanilla' or 'csa', not {mode!r}")
        tower = self.tower
        # timm's wrapper of this convolution would refuse pixels past the last whole patch.
        patches = tower.patch_embed.proj(images)
        rows, columns = patches.shape[2:]
        first = tower.cls_token.expand(patches.shape[0], -1, -1)
        tokens = torch.cat([first, patches.flatten(2).transpose(1, 2)], dim=1)
        tokens = tokens + _positions(tower.pos_embed, rows, columns)
        rotation = tower.rope.get_embed(shape=(rows, columns))
        *body, last = tower.blocks
        for block in body:
            tokens = block(tokens, rope=rotation)
        tokens = last(tokens, rope=rotation) if mode == "vanilla" else _correlate(last, tokens)
        features = tower.head(tower.norm(tokens[:, tower.num_prefix_tokens :]))
        return features.transpose(1, 2).unflatten(2, (rows, columns)) if keep_shape else features


def _positions(table: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    """The table of positions, stretched bicubically to the image's patches.

    timm's own step antialiases, which TensorRT cannot build, and PyTorch's plain one takes
    milliseconds on a GPU for so many channels. Two products with stretched identities do the same.
    """
    identity = torch.eye(GRID, device=table.device)[None, None]
    down, across = (
        torch.nn.functional.interpolate(identity, (size, GRID), mode="bicubic")[0, 0].to(table)
        for size in (rows, columns)
    )
    grid = (down @ table[0, 1:].reshape(GRID, -1)).unflatten(1, (GRID, -1))
    return torch.cat([table[:, :1], (across @ grid).flatten(0, 1)[None]], dim=1)


def _correlate(block: torch.nn.Module, tokens: torch.Tensor) -> torch.Tensor:
    """The block's attention with softmax(q q') + softmax(k k') as its weights, unscaled and without
    rotation, and with neither residual nor MLP."""
    attention, normed = block.attn, block.norm1(tokens)
    q, k, v = (
        project(normed).unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
        for project in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    weights = (q @ q.mT).softmax(-1) + (k @ k.mT).softmax(-1)
    return attention.proj(attention.norm((weights @ v).transpose(1, 2).flatten(2)))


def model(weights: str = "random", depth: int = 12) -> tuple[DenseClip, torch.Tensor]:
    """With an example, so that no shape needs typing."""
    return DenseClip(weights, depth=depth), torch.randn(1, 3, 560, 560)
