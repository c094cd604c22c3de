"""Photos as they are really saved give the pixels of the clean original."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from recipe_embed import RecipeError
from recipe_embed.photos import iter_photos, read_pixels

pillow_heif.register_heif_opener()
ORIENTATION = 0x0112
# For each EXIF orientation, how the camera stores an upright scene.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    6: Image.Transpose.ROTATE_90,
    8: Image.Transpose.ROTATE_270,
}


def scene(size=(240, 180)):
    """Smooth, so that lossy formats keep it, and unlike any of its turns and flips."""
    colours = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(colours).resize(size, Image.Resampling.BILINEAR)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def pixels(source):
    (photo,) = iter_photos(source)
    return read_pixels(photo, 64).astype(int)


def distance(source, expected=None):
    return np.abs(pixels(source) - np.asarray((expected or scene()).resize((64, 64), Image.Resampling.BICUBIC))).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF"])
def test_each_format(kind):
    assert distance(saved(scene(), kind, quality=95) if kind != "TIFF" else saved(scene(), kind)) < 4


def test_a_phones_jpeg_with_a_second_picture_inside():
    assert distance(saved(scene(), "MPO", save_all=True, append_images=[scene().rotate(90)], quality=95)) < 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_a_turned_camera(kind, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    data = saved(scene().transpose(STORED_AS[orientation]), kind, exif=exif.tobytes())
    assert distance(data) < 4
    assert distance(Image.open(io.BytesIO(data))) < 4


def test_damaged_exif_and_colour_profile_are_ignored():
    assert distance(saved(scene(), "JPEG", quality=95, exif=b"Exif\0\0nonsense", icc_profile=b"nonsense")) < 2
    assert distance(saved(scene(), "WEBP", quality=95, exif=b"nonsense")) < 2


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_parts_are_white(mode):
    image, expected = scene().convert("L").convert("RGBA"), scene().convert("L").convert("RGB")
    image.paste((0, 0, 0, 0), (0, 0, 120, 180))
    expected.paste("white", (0, 0, 120, 180))
    assert distance(saved(image.convert(mode), "PNG"), expected) < 3


def test_grey_of_8_and_16_bits():
    grey = scene().convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    for source in (saved(grey, "JPEG"), saved(deep, "PNG"), Image.fromarray(np.asarray(grey, np.float32) / 255)):
        assert distance(source, grey.convert("RGB")) < 1


def test_cmyk():
    assert distance(saved(scene().convert("CMYK"), "JPEG", quality=95)) < 2


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    stored = Image.merge("RGB", scene().split()[::-1])
    assert distance(saved(stored, "PNG", icc_profile=swapped)) < 1 < 20 < distance(saved(stored, "PNG"))


def test_48_megapixels():
    assert distance(saved(scene((800, 600)).resize((8000, 6000), Image.Resampling.NEAREST), "JPEG")) < 2


def test_every_kind_of_source_is_the_same(tmp_path):
    data, path = saved(scene(), "PNG"), tmp_path / "crème brûlée.JPG"
    path.write_bytes(data)
    for source in (path, str(path), data, bytearray(data), memoryview(data), io.BytesIO(data), scene()):
        assert distance(source) == 0


def test_the_callers_image_is_neither_changed_nor_needed_later():
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    with Image.open(io.BytesIO(saved(scene(), "JPEG", exif=exif))) as image:
        first, second = iter_photos([image, image])
        expected = read_pixels(first, 64)
        assert (image.size, image.getexif()[ORIENTATION]) == ((240, 180), 6)
        image.close()
    assert (read_pixels(second, 64) == expected).all()


def claiming(width, height):
    data = saved(scene(), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "not an image"),
        (b"<html>404</html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (saved(scene(), "JPEG")[:900], "cannot be read"),
        (claiming(12_000, 11_000), "12,000 x 11,000 pixels; the limit is 120 megapixels"),
        (claiming(90_000, 90_000), "the limit is 120 megapixels"),
        (Image.new("RGB", (0, 0)), "empty"),
        ("no such photo.jpg", "no such photo.jpg.*No such file"),
        (".", "cannot be read"),
        (io.StringIO("text"), "'rb'"),
        (None, "expected a path, bytes or a PIL image"),
        (np.zeros((9, 9, 3), np.uint8), "fromarray"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_what_is_no_usable_photo_is_refused_by_its_place(source, message):
    with pytest.raises(RecipeError, match=rf"^images\[1\].*{message}"):
        [read_pixels(photo, 64) for photo in iter_photos([scene(), source])]
