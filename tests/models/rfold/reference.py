"""The released network as plain eager steps over its own state dict, and seeded weights for it."""

import torch
from torch.nn import functional as F

TOKENS = {"A": 0, "U": 1, "C": 2, "G": 3}


def seeded_release(width, seed=0):
    """A state dict with the release's names and shapes."""
    generator = torch.Generator().manual_seed(seed)
    state = {}

    def draw(name, *shape, mean=0.0, std=0.1):
        state[name] = mean + std * torch.randn(shape, generator=generator)

    def unit(layers, at, inputs, outputs):
        draw(f"{layers}.{at}.weight", outputs, inputs, 3, 3, std=(2 / 9 / inputs) ** 0.5)
        draw(f"{layers}.{at}.bias", outputs)
        draw(f"{layers}.{at + 1}.weight", outputs, mean=1)
        draw(f"{layers}.{at + 1}.bias", outputs)

    for level in range(5):
        channels = width << level
        unit(_encoder(level), 0, channels // 2 if level else 1, channels)
        unit(_encoder(level), 3, channels, channels)
    for level in range(4):
        channels = width << (3 - level)
        unit(f"decoder.dec.{level}.0.up", 1, 2 * channels, channels)
        unit(f"decoder.dec.{level}.1.conv", 0, 2 * channels, channels)
        unit(f"decoder.dec.{level}.1.conv", 3, channels, channels)
    draw("readout.weight", 1, width, 1, 1, std=width**-0.5)
    draw("readout.bias", 1)
    draw("seq2map.tok_embedding.weight", 4, 128, std=1)
    draw("seq2map.pos_embedding.weight", 3000, 128, std=1)
    draw("seq2map.layer.norm.weight", 128, mean=1)
    draw("seq2map.layer.norm.bias", 128)
    draw("seq2map.layer.to_qk.0.weight", 128, 128)
    draw("seq2map.layer.to_qk.0.bias", 128)
    draw("seq2map.layer.offsetscale.gamma", 2, 128, mean=1.5)
    draw("seq2map.layer.offsetscale.beta", 2, 128)
    return state


def eager_scores(state, sequence):
    """H ⊙ Hᵀ at the padded size."""

    def affine(name):
        return state[f"{name}.weight"], state[f"{name}.bias"]

    def unit(maps, layers, at):
        maps = F.conv2d(maps, *affine(f"{layers}.{at}"), padding=1)
        return F.batch_norm(maps, None, None, *affine(f"{layers}.{at + 1}"), training=True).relu_()

    def block(maps, layers):
        return unit(unit(maps, layers, 0), layers, 3)

    size = max(80, (len(sequence) + 15) // 16 * 16)
    tokens = [TOKENS.get(base, 0) for base in sequence.ljust(size)]
    hidden = state["seq2map.tok_embedding.weight"][tokens] * 128**0.5
    hidden = hidden + state["seq2map.pos_embedding.weight"][:size]
    hidden = F.layer_norm(hidden, (128,), *affine("seq2map.layer.norm"))
    hidden = F.silu(F.linear(hidden, *affine("seq2map.layer.to_qk.0")))
    gamma, beta = (state[f"seq2map.layer.offsetscale.{name}"] for name in ("gamma", "beta"))
    attention = F.relu((hidden * gamma[0] + beta[0]) @ (hidden * gamma[1] + beta[1]).T / size) ** 2

    skips = [block((attention * attention.sigmoid())[None, None], _encoder(0))]
    for level in range(1, 5):
        skips.append(block(F.max_pool2d(skips[-1], 2), _encoder(level)))
    maps = skips.pop()
    for level in range(4):
        maps = unit(F.interpolate(maps, scale_factor=2), f"decoder.dec.{level}.0.up", 1)
        maps = block(torch.cat([maps, skips.pop()], 1), f"decoder.dec.{level}.1.conv")
    raw = F.conv2d(maps, *affine("readout"))[0, 0]
    return raw * raw.T


def _encoder(level):
    return f"encoder.enc.{level}.1.conv" if level else "encoder.enc.0.conv"
