"""Prints results as the docs hold them."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], digits: int = 1) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{c:.{digits}f}" if isinstance(c, float) else str(c) for c in cells), "|")
    print(flush=True)
