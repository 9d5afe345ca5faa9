"""Text problems made from Debian's ``fortunes`` packages, and a way to mistype any text."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from benchmarks.datasets import MissingData, Split

FOLDER = Path("/usr/share/games/fortunes")
LANGUAGES = ("bg", "cs", "de", "eo", "es", "it", "pl", "ru")  # each is a package, as is "zh"
TOPICS = (
    *("art", "computers", "drugs", "education", "food", "law", "linux", "literature", "love"),
    *("men-women", "politics", "science", "sports", "startrek", "work"),
)


@cache
def topics() -> Split:
    """English quotations, labelled by the file that holds them."""
    return _split([(text, topic) for topic in TOPICS for text in _read(FOLDER / topic)])


@cache
def languages(length: int = 20, per_language: int = 1500) -> Split:
    """A few characters of each of many quotations, labelled by their language."""
    rng, pairs = np.random.default_rng(0), []
    for language in ("en", *LANGUAGES):
        names = TOPICS if language == "en" else sorted((FOLDER / language).glob("*"))
        paths = [FOLDER / name for name in names if Path(name).suffix not in (".dat", ".u8")]
        texts = [text for path in paths if not path.is_dir() for text in _read(path)]
        if not (texts := [text for text in texts if len(text) >= length]):
            raise MissingData(f"install Debian's fortunes-{language}")
        pairs += [(texts[i][:length], language) for i in rng.permutation(len(texts))[:per_language]]
    return _split(pairs)


@cache
def chinese(n_authors: int = 8) -> Split:
    """Chinese passages without their signatures, labelled by their author."""
    signed = (re.fullmatch(r"(.*) -- (\w+).*", text) for text in _read(FOLDER / "chinese"))
    pairs = [(match[1], match[2]) for match in signed if match and not match[2].isascii()]
    authors = dict(Counter(author for _, author in pairs).most_common(n_authors))
    return _split([pair for pair in pairs if pair[1] in authors])


def mistype(texts: list[str], share: float = 0.3) -> list[str]:
    """In this share of the words, drop, add or change a letter, or swap two."""
    rng = np.random.default_rng(0)

    def edit(word: str) -> str:
        if len(word) < 2 or rng.random() >= share:
            return word
        i, letter = rng.integers(len(word) - 1), ascii_lowercase[rng.integers(26)]
        first, second = word[i : i + 2]
        edits = second, letter + first + second, letter + second, second + first
        return word[:i] + edits[rng.integers(4)] + word[i + 2 :]

    return [" ".join(map(edit, text.split())) for text in texts]


def _read(path: Path) -> list[str]:
    if not path.exists():
        raise MissingData(f"install the Debian package that has {path}")
    text = re.sub(r"\x1b\[[0-9;]*m", "", path.read_text("utf-8", "replace"))  # terminal colours
    return [" ".join(entry.split()) for entry in text.split("\n%\n") if entry.strip()]


def _split(pairs: list[tuple[str, str]]) -> Split:
    """A random 70% for training, with each text once."""
    labels = dict(pairs)
    texts = np.random.default_rng(0).permutation(np.array(list(labels), object)).tolist()
    y, cut = np.array([labels[text] for text in texts]), int(0.7 * len(texts))
    return Split(texts[:cut], y[:cut], texts[cut:], y[cut:])
