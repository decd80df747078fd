"""Damaged copies of a file, for fuzzing the parsers."""

import random

_SCRAPS = [*b"\n\r\t ,;:\"'#%.-+e019xA{?\\\0\xff", b"nan", b"inf", b"1e999", b"-1", b"9" * 25, b"\n\n", "²é٣".encode()]


def damaged_copies(content, count, seed=0):
    """Each has one to three cuts, insertions, replacements, or repeated or lost lines."""
    rng = random.Random(seed)
    for _ in range(count):
        copy = content
        for _ in range(rng.randint(1, 3)):
            at, scrap, lines = rng.randint(0, len(copy)), rng.choice(_SCRAPS), copy.split(b"\n")
            scrap = bytes([scrap]) if isinstance(scrap, int) else scrap
            line = rng.randrange(len(lines))
            copy = rng.choice(
                [
                    copy[:at],
                    copy[:at] + scrap + copy[at:],
                    copy[:at] + scrap + copy[at + 1 :],
                    copy[:at] + copy[at + rng.randint(1, 4) :],
                    b"\n".join(lines[:line] + lines[line + 1 :]),
                    b"\n".join(lines[: line + 1] + lines[line:]),
                ]
            )
        yield copy
