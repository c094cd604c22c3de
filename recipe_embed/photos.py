"""Photos, as phones and sites save them, to the square of sRGB pixels that the image encoder reads."""

import io
import os
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recipe_embed.errors import RecipeError
from recipe_embed.extras import require
from recipe_embed.short_texts import places

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 120_000_000  # above the 108-megapixel phones
# Pillow reads many more, some by running other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF")
_NOT_AN_IMAGE = "not an image in a known format (JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF)"
_TOO_LARGE = f"the limit is {MAX_PIXELS // 10**6} megapixels"
# Quick ways to shrink stop at this multiple of the final size, where the result is all but the same as without them.
_HEADROOM = 3


class Photo(NamedTuple):
    place: str  # what an error calls it
    source: Any  # a path, bytes or a PIL image

    @property
    def held_pixels(self) -> int:
        """How many it keeps in memory while it waits for its turn."""
        return getattr(self.source, "width", 0) * getattr(self.source, "height", 0)


def is_one_photo(value: Any) -> bool:
    known = str | os.PathLike | bytes | bytearray | memoryview | require("PIL.Image", "photo").Image
    return isinstance(value, known) or hasattr(value, "read")


def iter_photos(images: Any) -> Iterator[Photo]:
    """Each photo, no longer tied to anything that the caller may close or change once it is asked for the next."""
    is_pixels = isinstance(images, np.ndarray) and images.dtype.kind in "uif"
    for place, source in places(images, is_one_photo(images) or is_pixels, "image", "images"):
        if not is_one_photo(source):
            advice = ". For an array of pixels, use PIL.Image.fromarray" if isinstance(source, np.ndarray) else ""
            raise RecipeError(f"{place}: expected a path, bytes or a PIL image, got {reprlib.repr(source)}{advice}")
        if isinstance(source, str | os.PathLike):
            yield Photo(f"{place} ({os.fsdecode(source)[:300]!r})", source)
        else:
            with _failures_named(place):
                source = _detached(source)
            yield Photo(place, source)


def read_pixels(photo: Photo, side: int) -> NDArray[np.uint8]:
    """(side, side, 3): upright, on white where transparent, and squeezed to a square as in SigLIP's training."""
    with _failures_named(photo.place):
        if not isinstance(photo.source, str | os.PathLike | bytes):
            return _square(photo.source, side)
        source = photo.source
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).expanduser().open("rb") as file:
            image = _within_limit(_pillow().open(file, formats=_FORMATS))
            image.draft(None, (_HEADROOM * side, _HEADROOM * side))  # JPEG decodes at down to an eighth of its size
            return _square(image, side)


def _detached(source: Any) -> Any:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "read"):
        if isinstance(source, io.TextIOBase):
            raise RecipeError("the file is open as text. Open it with 'rb'")
        return bytes(source.read())
    return _within_limit(source).copy()


def _within_limit(image: "Image") -> "Image":
    if not 0 < image.width * image.height <= MAX_PIXELS:
        problem = _TOO_LARGE if image.width * image.height else "it is empty"
        raise RecipeError(f"{image.width:,} x {image.height:,} pixels; {problem}")
    return image


def _square(image: "Image", side: int) -> NDArray[np.uint8]:
    from PIL import ImageOps

    pillow = _pillow()
    image.load()
    with suppress(Exception):  # EXIF is damaged in many ways, and the picture is none the worse
        ImageOps.exif_transpose(image, in_place=True)
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):  # grey of more than 8 bits, which `convert` would clip to white
        levels = np.asarray(image)
        white = next((top for top in (1, 255) if image.mode in ("I", "F") and levels.max() <= top), 65_535)
        image = pillow.fromarray((levels * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        overlay, image = image.convert("RGBA"), pillow.new("RGB", image.size, "white")
        image.paste(overlay, mask=overlay)
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    image = image.resize((side, side), pillow.Resampling.BICUBIC, reducing_gap=_HEADROOM)
    return np.asarray(_in_srgb(image, profile))


def _in_srgb(image: "Image", profile: bytes | None) -> "Image":
    """Phones save Display P3, and printers' CMYK means little without its profile."""
    from PIL import ImageCms

    if profile:
        with suppress(ImageCms.PyCMSError):  # as in a browser, a broken profile is ignored
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image.convert("RGB")


@contextmanager
def _failures_named(place: str) -> Iterator[None]:
    pillow = _pillow()
    try:
        yield
    except MemoryError:
        raise
    except pillow.UnidentifiedImageError:
        raise RecipeError(f"{place}: {_NOT_AN_IMAGE}") from None
    except pillow.DecompressionBombError:
        raise RecipeError(f"{place}: too many pixels; {_TOO_LARGE}") from None
    except RecipeError as error:
        raise RecipeError(f"{place}: {error}") from None
    except Exception as error:  # each decoder has errors of its own
        raise RecipeError(f"{place}: cannot be read: {getattr(error, 'strerror', None) or error}") from error


@cache
def _pillow() -> Any:
    require("pillow_heif", "photo").register_heif_opener()
    return require("PIL.Image", "photo")
