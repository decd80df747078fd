"""Pictures as black-and-white patterns."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from distneuro.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
MOST_PIXELS = 50_000_000
BLACK, WHITE = np.uint8(0), np.uint8(255)


def picture_files(folder: Path) -> list[Path]:
    """The folder's pictures by name, without hidden files."""
    try:
        paths = sorted(path for path in folder.iterdir() if is_picture(path) and not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    if not paths:
        raise InputError(f"{folder} holds no pictures ({', '.join(SUFFIXES)}). Its subfolders are not searched.")
    return paths


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def read_picture(path: Path, size: tuple[int, ...] | None, cut: float | None) -> np.ndarray:
    """0 or 255 for each pixel, parted at `cut` or else halfway between the darkest and the lightest."""
    grey = _grey(path)
    if size is not None:
        grey = grey.resize((size[0], size[1]), Image.Resampling.BOX)
    values = np.asarray(grey)
    if cut is None:
        darkest, lightest = float(values.min()), float(values.max())
        cut = (darkest + lightest) / 2 if lightest > darkest else 127.5
    return np.where(values > cut, WHITE, BLACK)


def write_picture(path: Path, bits: np.ndarray) -> None:
    Image.fromarray(bits > 0).save(path)


def letters(text: str, side: int = 32) -> np.ndarray:
    """Each character as a black letter on a white square."""
    font, squares = ImageFont.load_default(side), []
    for character in text:
        square = Image.new("L", (side, side), int(WHITE))
        ImageDraw.Draw(square).text((side / 2, side / 2), character, 0, font, "mm", stroke_width=1, stroke_fill=0)
        squares.append(np.where(np.asarray(square) > 127, WHITE, BLACK))
    return np.array(squares)


def _grey(path: Path) -> Image.Image:
    """The picture as a viewer shows it: upright, and with white behind what is transparent."""
    try:
        with Image.open(path) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise Image.DecompressionBombError(f"it has more than {MOST_PIXELS:,} pixels")
            picture = ImageOps.exif_transpose(opened)
            if picture.has_transparency_data:
                picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
            return picture.convert("F")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the picture {path}: {getattr(error, 'strerror', None) or error}.") from error
