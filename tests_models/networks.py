"""Small PyTorch modules, each built around things that the exporters translate in a way of their own."""

import torch
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.BatchNorm2d(3), nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2, padding=1)
        )
        self.block = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.LeakyReLU(0.1))
        self.head = nn.Sequential(nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(8, 5))

    def forward(self, x):
        x = self.stem(x)
        return self.head(x + self.block(x)).log_softmax(1)


class Depthwise(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(3, 6, 3, stride=2, padding=1, groups=3),
            nn.ReLU6(),
            nn.Conv2d(6, 6, (3, 1), padding=(2, 0), dilation=2, groups=6),
            nn.Hardswish(),
            nn.Conv2d(6, 8, 3, padding=1, groups=2, padding_mode="reflect"),
            nn.SiLU(),
        )
        self.gate = nn.Sequential(nn.Conv2d(8, 8, 1), nn.Hardsigmoid())

    def forward(self, x):
        x = self.body(x)
        return x * self.gate(x.mean((2, 3), keepdim=True))


def transposed():
    return nn.Sequential(
        nn.ConvTranspose2d(3, 8, 3, stride=2, padding=1, output_padding=1),
        nn.GroupNorm(2, 8),
        nn.PReLU(8),
        # The norm would cancel a bias, whose gradient would then be rounding errors alone.
        nn.ConvTranspose2d(8, 4, (2, 3), stride=(2, 1), dilation=(1, 2), groups=2, bias=False),
        nn.InstanceNorm2d(4, affine=True),
        nn.PixelShuffle(2),
        nn.Tanh(),
    )


class Upsampling(nn.Module):
    def forward(self, x):
        return (
            functional.interpolate(x, scale_factor=2.0),
            functional.interpolate(x, scale_factor=1.5, mode="bilinear"),
            functional.interpolate(x, size=(7, 23), mode="bilinear", align_corners=True),
            functional.interpolate(x, size=(x.shape[2] + 3, x.shape[3] * 2), mode="bicubic"),
        )


class OldUpsampling(nn.Module):
    def forward(self, x):
        return functional.interpolate(x, scale_factor=2.0)


class Pooling(nn.Module):
    def __init__(self):
        super().__init__()
        self.line = nn.Conv1d(3, 4, 5, stride=2, padding=2)
        self.volume = nn.Conv3d(1, 2, 2)

    def forward(self, x):
        return (
            *functional.max_pool2d(x, 2, return_indices=True),
            functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            functional.avg_pool2d(x, 3, 2, 1),
            functional.max_pool1d(self.line(x.flatten(2)), 3, 2, ceil_mode=True),
            functional.avg_pool3d(self.volume(x.unsqueeze(1)), 2),
            functional.pad(x, (1, 2, 0, 3), mode="replicate"),
            functional.pad(x, (2, -1, -2, 1), value=0.5),
        )


class Recurrent(nn.Module):
    def __init__(self, kind, **options):
        super().__init__()
        self.layers = kind(8, 6, batch_first=True, **options)

    def forward(self, x):
        y, state = self.layers(x)
        return (y, *state) if isinstance(state, tuple) else (y, state)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.LSTM(8, 6, bidirectional=True)

    def forward(self, x, padding):
        lengths = (~padding).sum(1)
        packed = nn.utils.rnn.pack_padded_sequence(x.transpose(0, 1), lengths, enforce_sorted=False)
        y, (hidden, _) = self.layers(packed)
        return nn.utils.rnn.pad_packed_sequence(y)[0], hidden


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(8)
        self.project = nn.Linear(8, 24)
        self.feed_forward = nn.Sequential(nn.Linear(8, 16), nn.GELU("tanh"), nn.Linear(16, 8))

    def forward(self, x, padding):
        batch, length, _ = x.shape
        q, k, v = self.project(self.norm(x)).view(batch, length, 3, 2, 4).permute(2, 0, 3, 1, 4).unbind(0)
        masked = functional.scaled_dot_product_attention(q, k, v, ~padding[:, None, None, :].expand(-1, 1, length, -1))
        causal = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.feed_forward(x + (masked + causal).transpose(1, 2).reshape(batch, length, 8))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)

    def forward(self, x, padding):
        return self.layers(x, src_key_padding_mask=padding)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerDecoderLayer(8, 2, 16, batch_first=True, norm_first=True)

    def forward(self, x, memory):
        future = torch.full((x.shape[1], x.shape[1]), float("-inf")).triu(1)
        return self.layer(x, memory, tgt_mask=future)


class Embeddings(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(50, 8)
        self.places = nn.Embedding(64, 8)
        self.norm = nn.LayerNorm(8)

    def forward(self, tokens, padding):
        kept = (~padding).long()
        x = self.norm(self.words(tokens) + self.places(kept.cumsum(1))) * kept.unsqueeze(2)
        return functional.normalize(x.sum(1) / kept.sum(1, keepdim=True).clamp(min=1)) @ self.words.weight.t()


class Bags(nn.Module):
    def __init__(self):
        super().__init__()
        self.bag = nn.EmbeddingBag(50, 8, mode="mean")

    def forward(self, tokens):
        return self.bag(tokens)


class ScriptedIf(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(8, 4)
        self.second = nn.Linear(8, 4)

    def forward(self, x):
        y = self.first(x).tanh() if bool(x[0, 0, 0] > 0) else self.second(x).sigmoid()
        if x.size(1) > 4:
            y = y[:, :4] * 2
        return y


class ScriptedLoops(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(8, 8)

    def forward(self, x):
        state = torch.zeros_like(x[:, 0])
        for step in range(x.size(1)):
            state = torch.tanh(self.cell(state) + x[:, step])
        while bool(state.abs().sum() > 0.5):
            state = state * 0.7
        return state


class ScriptedList(nn.Module):
    def forward(self, x):
        total = x[:, 0]
        totals = [total]
        for step in range(1, x.size(1)):
            total = total * 0.5 + x[:, step]
            totals.append(total)
        return torch.stack(totals, 1)


class Cond(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(8, 4)
        self.second = nn.Linear(8, 4)

    def forward(self, x):
        return torch.cond(x[0, 0, 0] > 0, lambda x: self.first(x).tanh(), lambda x: self.second(x).sigmoid(), (x,))


class Indexing(nn.Module):
    def forward(self, x, tokens):
        columns = tokens % 8
        written = x.clone()
        written[:, 0, 2:5] = x[:, -1, :3] * 2
        return (
            x[:, ::2, 1:-1:3].flip(2),
            x[torch.arange(x.shape[0]), x[:, :, 0].argmax(1)],
            x.gather(2, columns.unsqueeze(2)),
            x.scatter(2, columns.unsqueeze(2), x[:, :, :1] - 1),
            x.index_select(2, columns[0]).roll(1, 0),
            torch.cat(x.split([3, 5], 2)[::-1], 2).repeat(1, 2, 1),
            functional.one_hot(columns, 8),
            written,
        )


class Masking(nn.Module):
    def forward(self, x, padding):
        cleared = x.clone()
        cleared[x < -0.5] = 0.0
        return (
            x[x > 0],
            x[padding],
            x[~padding].mean(0),
            (x > 1).nonzero(),
            x.masked_fill(padding.unsqueeze(2), float("-inf")).softmax(1),
            torch.where(x > 0, x, x.exp() - 1),
            padding.any(1) & (x[:, 0, 0] > 0),
            cleared,
        )


class Ranking(nn.Module):
    def forward(self, x):
        return (*x.topk(3), *x.topk(1, 1, largest=False), *x.sort(1, descending=True), *x.max(2), x.argmin(1))


class Arithmetic(nn.Module):
    def forward(self, x, tokens):
        signed = tokens - 25
        return (
            torch.einsum("bld,bmd->blm", x, x),
            x.var(2) + x.logsumexp(2) + x.norm(dim=2) + x.prod(2),
            functional.softplus(x) + functional.elu(x) + functional.mish(x) + functional.selu(x) + x.erf(),
            torch.atan2(x, x.flip(2)) + x.abs().pow(1.5) + (x * x + 1).rsqrt() + x.remainder(0.7),
            (x * 3).round() + x.floor() + x.sign(),
            torch.div(signed, 7, rounding_mode="floor") * 100 + signed % 7,
            torch.div(signed, 7, rounding_mode="trunc") * 100 + signed.fmod(7),
            signed / 4,
            (x * 4).int(),
        )


class Block(nn.Module):
    def __init__(self, slope: float):
        super().__init__()
        self.linear = nn.Linear(8, 8)
        self.activation = nn.LeakyReLU(slope)

    def forward(self, x):
        return x + self.activation(self.linear(x))


def blocks():
    return nn.Sequential(Block(0.1), Block(0.3), nn.LayerNorm(8))


def wide():
    return nn.Sequential(nn.Linear(8, 300), nn.ReLU(), nn.Linear(300, 300), nn.ReLU(), nn.Linear(300, 4))


class Flattening(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 2)

    def forward(self, x):
        return self.linear(x.view(x.shape[0], -1))
