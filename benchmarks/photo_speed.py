"""Photos per second and one photo's latency, from JPEG bytes to a vector, beside the same SigLIP in transformers.

python benchmarks/photo_speed.py [PHOTO...] [--model BUNDLE] [--threads N]
"""

import argparse
import io
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image
from transformers import SiglipImageProcessorPil, SiglipVisionModel, logging

from recipe_embed import RecipeEmbedder

BACKBONE = "google/siglip-base-patch16-224"
BATCH = 8


def made_up_photo(width: int, height: int, seed: int) -> bytes:
    """Blotches of about a real photo's detail. The encoder's time does not depend on what it sees."""
    colours = np.random.default_rng(seed).integers(0, 256, (height // 16, width // 16, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(colours).resize((width, height), Image.Resampling.BILINEAR).save(file, "JPEG", quality=90)
    return file.getvalue()


def in_transformers(dtype: torch.dtype) -> Callable[[bytes | Sequence[bytes]], object]:
    model = SiglipVisionModel.from_pretrained(BACKBONE, dtype=dtype).eval()
    processor = SiglipImageProcessorPil()

    @torch.inference_mode()
    def encode(photos: bytes | Sequence[bytes]) -> object:
        images = [Image.open(io.BytesIO(photo)) for photo in ([photos] if isinstance(photos, bytes) else photos)]
        values = processor([image.convert("RGB") for image in images], return_tensors="pt")["pixel_values"]
        return [model(batch.to(dtype)).pooler_output for batch in values.split(BATCH)]

    return encode


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="*", help="by default, made-up JPEGs of 800 x 600")
    parser.add_argument("--count", type=int, default=32, help="how many to make up")
    parser.add_argument("--model")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    photos = [path.read_bytes() for path in args.photos] or [made_up_photo(800, 600, n) for n in range(args.count)]
    large = made_up_photo(8000, 6000, 0)
    embedder = RecipeEmbedder(args.model, device="cpu", threads=args.threads)
    torch.set_num_threads(embedder.threads)
    first = seconds(lambda: embedder.encode_image(photos[0]))
    print(f"{embedder.threads} threads. The first photo, with the checksum and loading, took {first:.1f} s\n")
    print("| | photos/s | one photo, ms | 48 megapixels, ms |\n|---|---|---|---|")
    for name, load in {
        "recipe-embed": lambda: embedder.encode_image,
        "transformers, fp32": partial(in_transformers, torch.float32),
        "transformers, bf16": partial(in_transformers, torch.bfloat16),
    }.items():
        encode = load()
        encode(photos[:2])
        rate = len(photos) / seconds(partial(encode, photos))
        one, big = (median(seconds(partial(encode, p)) for p in some) for some in (photos[:9], [large] * 3))
        print(f"| {name} | {rate:.1f} | {1000 * one:.0f} | {1000 * big:.0f} |", flush=True)


if __name__ == "__main__":
    main()
