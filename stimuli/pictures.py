"""Pictures prepared so that they can move and grow by a hundredth of a pixel.

The far car grows by 0.025 px a frame. Ordinary texture filtering errs by more than that, and the error is a
cue. So each picture is resampled to four texels per screen pixel and blurred by just over half a pixel: too
smooth for the pixel grid to alias it, wherever it lands.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from protocols.settings import Rgb
from stimuli.arrays import Singles

TEXELS_PER_PX = 4
BLUR_PX = 0.6
MARGIN_PX = 4
GRAIN = 0.6 / 255  # its SD
MAX_TEXELS = 4000  # along either side; every graphics card of the last fifteen years takes 4096


@dataclass(frozen=True)
class Picture:
    """RGBA texels from 0 to 1, top row first, with colours multiplied by alpha, inside a transparent margin."""

    texels: Singles
    margin: int


def prepare(image: Image.Image, width_px: float, height_px: float) -> Picture:
    """An RGBA image, ready to be drawn at about this size or larger."""
    scale = min(TEXELS_PER_PX, MAX_TEXELS / (max(width_px, height_px) + 2 * MARGIN_PX))
    size = max(1, round(width_px * scale)), max(1, round(height_px * scale))
    margin = int(MARGIN_PX * scale) + 1
    rgba = np.asarray(image, dtype=np.float32) / 255
    rgba[..., :3] *= rgba[..., 3:]  # or the colour of transparent texels would fringe the outline
    planes = []
    for plane in rgba.transpose(2, 0, 1):
        resized = Image.fromarray(np.ascontiguousarray(plane)).resize(size, Image.Resampling.BILINEAR)
        planes.append(ndimage.gaussian_filter(np.pad(np.asarray(resized), margin), BLUR_PX * scale, mode="constant"))
    return Picture(np.stack(planes, axis=-1), margin)


def grained(picture: Picture) -> Picture:
    """With a faint grain that moves with it. Without one, whole bands of a smooth shade step a grey level at once."""
    texels = picture.texels.copy()
    noise = np.random.default_rng(0).standard_normal((*texels.shape[:2], 3), dtype=np.float32)
    grain = ndimage.gaussian_filter(noise, (BLUR_PX * TEXELS_PER_PX,) * 2 + (0,))
    texels[..., :3] += grain * (GRAIN / grain.std()) * texels[..., 3:]
    return Picture(texels, picture.margin)


def trimmed(image: Image.Image) -> Image.Image:
    """The image as RGBA, without transparent borders, so that its size is that of what it shows."""
    rgba = image.convert("RGBA")
    box = rgba.getchannel("A").point(lambda alpha: alpha >= 128).getbbox()
    if box is None:
        raise ValueError("it is wholly transparent")
    return rgba.crop(box)


def disc(rgb: Rgb, diameter_px: float) -> Picture:
    """An antialiased, filled circle."""
    side = 512
    offsets = np.arange(side) - (side - 1) / 2
    coverage = np.clip(side / 2 + 0.5 - np.hypot(offsets, offsets[:, None]), 0, 1)
    image = Image.new("RGB", (side, side), rgb)
    image.putalpha(Image.fromarray(np.round(255 * coverage).astype(np.uint8)))
    return prepare(image, diameter_px, diameter_px)
