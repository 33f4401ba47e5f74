"""Cut people, animals and things out of the training photos, for scenes in which they cast shadows.

python -m training.shadows.cut_out --data DATA

DETR (Carion et al., 2020) finds them, and Segment Anything (Kirillov et al., 2023) outlines them.
"""

import argparse
import functools
import re
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig, SamModel

from training import checkpoint
from training.shadows.sources import read
from unshade.detect import network
from unshade.ops.arrays import Array
from unshade.settings.shadows import Network
from unshade.working_copy import WorkingCopy

_OUTLINED_AT = 512
"""Half the side that Segment Anything learnt on. That is five times as fast, and enough for photos this small."""
_SURFACES = [15, 65, 67]
"""COCO's bench, bed and table, on which shadows lie."""
_RENAMED = [
    (r"model\.(conv|bn)1", r"model.embedder.embedder.\1"),
    (r"layer(\d)\.", lambda found: f"encoder.stages.{int(found[1]) - 1}.layers."),
    (r"(conv|bn)(\d)", lambda found: f"layer.{int(found[2]) - 1}.{found[1]}"),
    ("downsample.0", "shortcut.conv"),
    ("downsample.1", "shortcut.bn"),
    (r"\.conv\.", ".convolution."),
    (r"\.bn\.", ".normalization."),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the training sets; cutouts/ is added to them")
    data = parser.parse_args().data
    finder, outliner = _finder(), _outliner()
    (data / "cutouts").mkdir(exist_ok=True)
    for path in [*sorted(data.glob("sbu/input/*")), *sorted(data.glob("unlabelled/*/*"))]:
        photo = read(path)
        with torch.no_grad(), checkpoint.halved_precision():
            for number, cutout in enumerate(_cutouts(outliner, photo, _boxes(finder, photo))):
                name = f"{path.parent.name}-{path.stem}-{number}.png"
                cv2.imwrite(str(data / "cutouts" / name), cv2.cvtColor(cutout, cv2.COLOR_RGBA2BGRA))


def _finder() -> DetrForObjectDetection:
    """On the library's own ResNet. The weights are named for timm's, which needs torchvision."""
    name = "facebook/detr-resnet-50"
    stored = load_file(hf_hub_download(name, "model.safetensors"))
    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
    weights = {functools.reduce(lambda key, rule: re.sub(*rule, key), _RENAMED, key): stored[key] for key in stored}
    finder = DetrForObjectDetection.from_pretrained(None, config=config, state_dict=weights)
    return finder.to(memory_format=torch.channels_last)


def _outliner() -> SamModel:
    outliner = SamModel.from_pretrained("facebook/sam-vit-base")
    cells, encoder, prompts = _OUTLINED_AT // 16, outliner.vision_encoder, outliner.prompt_encoder
    encoder.pos_embed.data = functional.avg_pool2d(encoder.pos_embed.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
    encoder.patch_embed.image_size = _OUTLINED_AT, _OUTLINED_AT
    outliner.config.prompt_encoder_config.image_embedding_size = cells
    prompts.image_embedding_size, prompts.input_image_size = (cells, cells), _OUTLINED_AT
    return outliner


def _boxes(finder: DetrForObjectDetection, photo: Array) -> Tensor:
    """The corners of the few largest things that the frame does not cut, as shares of its width and height."""
    scale = 448 / np.sqrt(photo.size / 3)
    found = finder(pixel_values=_normalised(cv2.resize(photo, None, fx=scale, fy=scale)))
    chances, (centres, sizes) = found.logits[0].float().softmax(1), found.pred_boxes[0].float().split(2, 1)
    corners, area = torch.cat([centres - sizes / 2, centres + sizes / 2], 1), sizes.prod(1)
    is_thing = 1 - chances[:, -1] - chances[:, _SURFACES].sum(1) > 0.7
    is_whole = (corners - 0.5).abs().amax(1) < 0.492
    return corners[(order := area.argsort(descending=True))[(is_thing & is_whole & (area > 0.015))[order]]][:4]


def _cutouts(outliner: SamModel, photo: Array, boxes: Tensor) -> Iterator[Array]:
    """Each thing that is outlined without doubt, as RGBA."""
    if not len(boxes):
        return
    view = _normalised(cv2.resize(photo, (_OUTLINED_AT,) * 2, interpolation=cv2.INTER_AREA))
    found = outliner(pixel_values=view, input_boxes=boxes[None] * _OUTLINED_AT, multimask_output=False)
    # A person's shadow is often taken for a person, and one thing is often found twice.
    spent = network.study(WorkingCopy(photo), Network()).probability > 0.3
    for logits, quality in zip(found.pred_masks[0, :, 0].float().numpy(), found.iou_scores[0, :, 0], strict=True):
        logits = cv2.resize(logits, photo.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        is_crisp = quality > 0.8 and (logits > 1).sum() > max(0.82 * (logits > -1).sum(), 1500)
        if is_crisp and spent[logits > 0].mean() < 0.5:
            spent |= logits > 0
            # The outermost pixels are mixed with the background.
            shape = cv2.erode(np.uint8(logits > 0), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
            x, y, width, height = cv2.boundingRect(shape)
            yield np.dstack([photo, 255 * shape])[y : y + height, x : x + width]


def _normalised(photo: Array) -> Tensor:
    values = (photo / np.float32(255) - np.float32([0.485, 0.456, 0.406])) / np.float32([0.229, 0.224, 0.225])
    return torch.from_numpy(values)[None].permute(0, 3, 1, 2)


if __name__ == "__main__":
    main()
