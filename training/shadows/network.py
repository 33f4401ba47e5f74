"""The network: DINOv2 (Oquab et al., 2023) says what is where, and a small U-Net draws it along the photo's edges."""

import itertools

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

PATCH = 14
WIDTH = 384
HEADS = 6


class Dense(nn.Module):
    """A linear layer stored as inputs × outputs, so that its weight keeps its name in the ONNX file."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, tokens: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            return tokens @ self.weight + self.bias
        return functional.linear(tokens, self.weight.T, self.bias)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.qkv, self.mix = Dense(WIDTH, 3 * WIDTH), Dense(WIDTH, WIDTH)
        self.expand, self.reduce = Dense(WIDTH, 4 * WIDTH), Dense(4 * WIDTH, WIDTH)
        self.scale1, self.scale2 = nn.Parameter(torch.rand(WIDTH)), nn.Parameter(torch.rand(WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.scale1 * self.mix(Attention.apply_to(*self.qkv(self.norm1(tokens)).split(WIDTH, -1)))
        return tokens + self.scale2 * self.reduce(functional.gelu(self.expand(self.norm2(tokens))))


class Attention(torch.autograd.Function):
    """Attention, exported as ONNX Runtime's fused operator."""

    @classmethod
    def apply_to(cls, *qkv: Tensor) -> Tensor:
        return (cls.apply if torch.onnx.is_in_onnx_export() else cls.attend)(*qkv)

    @staticmethod
    def attend(*qkv: Tensor) -> Tensor:
        # Written out, this trains several times faster on a CPU than PyTorch's own operator.
        query, key, value = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2).contiguous() for part in qkv)
        weights = (query * query.shape[-1] ** -0.5 @ key.transpose(2, 3)).softmax(-1)
        return (weights @ value).transpose(1, 2).flatten(2)

    @staticmethod
    def forward(context: object, *qkv: Tensor) -> Tensor:
        return Attention.attend(*qkv)

    @staticmethod
    def symbolic(graph: torch.Graph, *qkv: torch.Value) -> torch.Value:
        return graph.op("com.microsoft::MultiHeadAttention", *qkv, num_heads_i=HEADS).setType(qkv[0].type())


class Backbone(nn.Module):
    """The first `depth` blocks of DINOv2-small, of which the last `tuned` learn."""

    def __init__(self, depth: int, tuned: int) -> None:
        super().__init__()
        self.embed = Dense(3 * PATCH**2, WIDTH)
        self.summary = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.zeros(1, WIDTH, 24, 24))
        self.blocks = nn.ModuleList(Block() for _ in range(depth))
        self.requires_grad_(False)
        self.blocks[depth - tuned :].requires_grad_(True)
        self.taps = (depth - 7, depth - 4, depth - 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Features as N × 3·WIDTH × rows × columns, and a summary of the whole photo."""
        rows, columns = image.shape[2] // PATCH, image.shape[3] // PATCH
        mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=image.device)[
            ..., None, None
        ]
        positions = functional.interpolate(self.positions, (rows, columns), mode="bilinear")
        tokens = self.embed(_patches((image - mean) / spread)) + positions.flatten(2).transpose(1, 2)
        tokens = torch.cat([self.summary.expand(image.shape[0], -1, -1), tokens], 1)
        tapped = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens)
            if index in self.taps:
                tapped.append(functional.layer_norm(tokens, (WIDTH,)))
        features = torch.cat(tapped, 2)
        grid = features[:, 1:].reshape(image.shape[0], rows, columns, 3 * WIDTH).permute(0, 3, 1, 2)
        return grid, torch.cat([tapped[-1][:, 0], tapped[-1][:, 1:].mean(1)], 1)

    def load_pretrained(self) -> None:
        source = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
        positions = source["embeddings.position_embeddings"]
        grid = positions[:, 1:].transpose(1, 2).unflatten(2, (37, 37))
        weights = {
            "embed.weight": source["embeddings.patch_embeddings.projection.weight"].flatten(1).T,
            "embed.bias": source["embeddings.patch_embeddings.projection.bias"],
            "summary": source["embeddings.cls_token"] + positions[:, :1],
            "positions": functional.interpolate(grid, (24, 24), mode="bicubic"),
        }
        layers = {
            "norm1": ["norm1"],
            "norm2": ["norm2"],
            "qkv": [f"attention.attention.{part}" for part in ("query", "key", "value")],
            "mix": ["attention.output.dense"],
            "expand": ["mlp.fc1"],
            "reduce": ["mlp.fc2"],
        }
        for index in range(len(self.blocks)):
            theirs, ours = f"encoder.layer.{index}", f"blocks.{index}"
            for name, parts in layers.items():
                for kind in ("weight", "bias"):
                    weights[f"{ours}.{name}.{kind}"] = torch.cat([source[f"{theirs}.{p}.{kind}"] for p in parts]).t()
            for half in "12":
                weights[f"{ours}.scale{half}"] = source[f"{theirs}.layer_scale{half}.lambda1"]
        self.load_state_dict(weights)


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.second(self.first(features).relu())).relu()


class Compare(nn.Module):
    """Lets each place look at all the others, for instance for its own material in the light."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Conv2d(width, width, 1) for _ in range(4))

    def forward(self, features: Tensor) -> Tensor:
        others = functional.avg_pool2d(features, 2, ceil_mode=True)
        parts = self.query(features), self.key(others), self.value(others)
        seen = Attention.apply_to(*(part.flatten(2).transpose(1, 2) for part in parts))
        return features + self.mix(seen.transpose(1, 2).reshape(features.shape))


class Senses(nn.Module):
    """The eight planes that the decoder is shown. The fast 8-bit convolutions take channels in fours."""

    def forward(self, image: Tensor) -> Tensor:
        # A shadow multiplies, so in logarithms it is the same step on any surface.
        logs = (image + 0.03).log() * 1.5 + 1.5
        tints = (2 * (logs[:, :2] - logs[:, 1:])).clamp(-2, 2)
        return torch.cat([logs, 4 * image - 2, tints], 1)


class Answer(nn.Module):
    """The fields at full size and in their units, from 2×2 blocks of fine detail and from the broad shapes."""

    def forward(self, fine: Tensor, broad: Tensor) -> Tensor:
        fields = functional.pixel_shuffle(fine, 2)
        return (fields + _resize_like(broad, fields)) * torch.tensor([3, 0.3, 0.3, 0.3], device=fine.device)[
            :, None, None
        ]


class Decoder(nn.Module):
    """From the photo and the backbone's features: the logit of shadow, and the log gain of red, green and blue."""

    def __init__(self) -> None:
        super().__init__()
        widths = (8, 16, 32, 48, 96)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 4, 2, 1) for a, b in itertools.pairwise(widths))
        self.look = nn.ModuleList([nn.Identity(), Residual(32), nn.Identity(), nn.Identity()])
        self.meaning = nn.Conv2d(3 * WIDTH, 96, 1)
        self.context = nn.Sequential(Residual(96), Compare(96), Residual(96, 2))
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in itertools.pairwise(widths[1:]))
        self.draw = nn.ModuleList(Residual(width) for width in widths[1:4])
        # Broad shapes go straight to the output, which leaves the narrow last layers to the edges.
        self.broad = nn.Conv2d(48, 4, 1)
        self.fine = nn.Conv2d(16, 16, 3, padding=1)
        self.senses, self.answer = Senses(), Answer()
        for layer in (self.broad, self.fine):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, image: Tensor, meaning: Tensor) -> Tensor:
        features, skips = self.senses(image), []
        for down, look in zip(self.down, self.look, strict=True):
            features = look(down(features).relu())
            skips.append(features)
        features = self.context(features + _resize_like(self.meaning(meaning), features))
        for level in (2, 1, 0):
            features = self.draw[level](skips[level] + _resize_like(self.up[level](features), skips[level]))
            if level == 2:
                broad = self.broad(features)
        return self.answer(self.fine(features).float(), broad.float())


class ShadowNetwork(nn.Module):
    def __init__(self, depth: int = 9, tuned: int = 6) -> None:
        super().__init__()
        self.backbone = Backbone(depth, tuned)
        self.decoder = Decoder().to(memory_format=torch.channels_last)
        self.kind = Dense(2 * WIDTH, 3)

    def forward(self, image: Tensor, overview: Tensor) -> tuple[Tensor, Tensor]:
        """The decoder's fields, and the logits of "has a cast shadow", "is a page" and "is a portrait".

        Both inputs show the whole photo, 0 to 1: the sides of `image` divide by 16, and those of `overview` by 14.
        """
        meaning, summary = self.backbone(overview)
        return self.decoder(image, meaning), self.kind(summary).float()


def _patches(image: Tensor) -> Tensor:
    tiles = image.reshape(image.shape[0], 3, image.shape[2] // PATCH, PATCH, image.shape[3] // PATCH, PATCH)
    return tiles.permute(0, 2, 4, 1, 3, 5).reshape(image.shape[0], -1, 3 * PATCH**2)


def _resize_like(features: Tensor, other: Tensor) -> Tensor:
    return functional.interpolate(features, other.shape[2:], mode="bilinear")
