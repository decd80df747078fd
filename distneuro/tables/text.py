"""Opening the files that users name."""

import gzip
import os
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from distneuro.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MOST_BYTES = 2 * 10**9
_BLOCK = 2**24


def file_kind(path: str | os.PathLike[str]) -> str:
    """The suffix that says what a file holds, in lower case: `.csv` for `Stops.CSV.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def file_stem(path: str | os.PathLike[str]) -> str:
    """A file's name without that suffix or `.gz`."""
    path = Path(path)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """A file's content, unpacked if its name ends in `.gz`."""
    place = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser fails on a name such as ~$stops.xlsx)
    blocks = []
    try:
        size = place.stat().st_size
        with gzip.open(place) if place.suffix.lower() == ".gz" else place.open("rb") as file:
            while size <= MOST_BYTES and (block := file.read(_BLOCK)):
                blocks.append(block)
                size = max(size, sum(map(len, blocks)))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    if size > MOST_BYTES:
        raise InputError(f"{path} holds more than {MOST_BYTES / 1e9:g} GB, the limit for a file that is read whole.")
    return b"".join(blocks)


def read_text(path: str | os.PathLike[str], errors: str = "strict") -> str:
    """A UTF-8 file's text, without a byte-order mark, and with a newline for each kind of line end.

    `errors="replace"` suits a format in which only comments are more than ASCII.
    """
    return decoded(read_bytes(path), str(path), errors)


def decoded(content: bytes, source: str, errors: str = "strict") -> str:
    """`read_text` for a file that is already in memory."""
    if b"\0" in content:
        raise InputError(f"{source} is not UTF-8 text: it has zero bytes, as UTF-16 does. Save the file as UTF-8.")
    try:
        text = content.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def excerpt(text: str) -> str:
    """A piece of a file, quoted for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def folded(name: str) -> str:
    """A name without the differences that its user does not see or mean: case, spacing, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def lookalikes(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs that differ, although their user may have meant them as one."""
    firsts: dict[str, str] = {}
    for name in names:
        if (first := firsts.setdefault(folded(name).rstrip("."), name)) != name:
            yield first, name
