"""Choose fonts that have the letters of a text, among matplotlib's own and the system's."""

import logging
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

logger = logging.getLogger(__name__)
DEFAULT_FAMILY = "DejaVu Sans"  # comes with matplotlib, and has Latin, Greek, Cyrillic, Arabic and Hebrew


@cache
def _installed() -> dict[str, str]:
    """The file of each family's plainest face, sans-serif families first."""
    manager = font_manager.fontManager
    known = {font.fname for font in manager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):  # matplotlib never updates its list
        with suppress(OSError, RuntimeError, ValueError):  # such as a font of bitmaps
            manager.addfont(path)
    # A font of last resort claims every letter, and draws a box for it.
    fonts = [font for font in manager.ttflist if "lastresort" not in font.name.lower().replace(" ", "")]
    fonts.sort(key=lambda font: ("Sans" not in font.name, font.name, font.style != "normal", font.weight != 400))
    files: dict[str, str] = {}
    for font in fonts:
        files.setdefault(font.name, font.fname)
    return files


def _lacking(path: str, letters: set[str]) -> set[str]:
    try:
        font = FT2Font(path)
    except OSError, RuntimeError:  # it was removed since it was listed
        return letters
    return {letter for letter in letters if not font.get_char_index(ord(letter))}


@lru_cache(1024)
def _warn_once(letters: str) -> None:
    logger.warning("no installed font has the letters %s: install one that does, such as Noto", letters)


@lru_cache(1024)
def families_for(text: str) -> list[str]:
    """Font families that together have all the letters of a text, if any do."""
    families = [DEFAULT_FAMILY]
    letters = {letter for letter in text if unicodedata.category(letter)[0] not in "CZ"}
    lacking = _lacking(font_manager.findfont(DEFAULT_FAMILY), letters)
    if not lacking:
        return families
    left_by = {family: _lacking(path, lacking) for family, path in _installed().items()}
    while lacking:
        # One font for as many letters as possible, so that a word keeps one look.
        best = min(left_by, key=lambda family: len(left_by[family] & lacking))
        if lacking <= left_by[best]:
            _warn_once("".join(sorted(lacking)))
            break
        families.append(best)
        lacking = lacking & left_by[best]
    return families


@contextmanager
def missing_glyphs_ignored() -> Iterator[None]:
    """`families_for` has already said which they are."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
