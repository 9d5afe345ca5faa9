"""What Unicode says about characters. The kernel asks once about each one that it meets."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import NamedTuple
from unicodedata import category, combining, decomposition, normalize

import numpy as np

from fastuml._data.types import Array

_PLANE, _N_CHARACTERS = 0x10000, 0x110000
_LONG = 64

# Whole blocks, assigned or not, so that no version of Unicode changes them.
_IDEOGRAPHS = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_KANA = "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f\U0001b000-\U0001b16f"
_THAI_LAO_BURMESE_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_PICTURES = (
    "\u231a\u231b\u23e9-\u23fa\u2600-\u2775\u2794-\u27bf\u2b05-\u2b07\u2b1b\u2b1c\u2b50\u2b55"
    "\U0001f000-\U0001f0ff\U0001f170-\U0001faff"
)
_TAGS = "\U000e0020-\U000e007f"
_TINTED_PICTURE = f"[{_PICTURES}][\U0001f3fb-\U0001f3ff{_TAGS}]*"
_FLAG = "[\U0001f1e6-\U0001f1ff]{2}"

_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}]")
_UNSPACED = re.compile(f"[{_IDEOGRAPHS}{_KANA}{_THAI_LAO_BURMESE_KHMER}]")
_EMOJI = re.compile(f"({_FLAG}|{_TINTED_PICTURE}(?:\u200d{_TINTED_PICTURE})*)")
_PART_OF_EMOJI = re.compile(f"[{_PICTURES}{_TAGS}\u200d]")
_WIDE_SPACE, _SURROGATE = re.compile(r"[^\S\x00-\x7f]"), re.compile("[\ud800-\udfff]")


class Character(NamedTuple):
    """What the kernel notes about a character. Its flags say what each fact means."""

    spelling: bytes | None  # None if that depends on its neighbours
    in_word: bool
    is_mark: bool
    attaches: bool
    stacks: bool
    is_cased: bool
    is_unspaced: bool
    in_emoji: bool
    is_sigma: bool


class Alphabet:
    """The rules by which text is spelled before it is cut into terms."""

    def __init__(self, analyzer: str, lowercase: bool, segment: bool) -> None:
        self.analyzer, self.lowercase = analyzer, lowercase
        self.segments = segment and analyzer == "word"
        # The kernel's notes on each character. Pages that it never touches take no memory.
        self.table: Array = np.zeros(_N_CHARACTERS, np.uint64)

    def fold(self, term: str) -> str:
        """The one spelling under which `term` is counted."""
        term = self._normalise(term)
        if not self.lowercase:
            return term
        # An n-gram does not know where its word ends, so it has only one lowercase sigma.
        return _compose(term.lower() if self.analyzer == "word" else term.lower().replace("ς", "σ"))

    def spell(self, piece: str) -> bytes:
        """`piece` as folded UTF-8, with a space for each separator and around each emoji."""
        if self.analyzer != "word":
            return self.fold(_WIDE_SPACE.sub(" ", _SURROGATE.sub("\ufffd", piece))).encode()
        piece = self._normalise(piece)
        if not piece.lstrip(" ").isalnum():
            parts = _EMOJI.split(piece) if self.segments else [piece]
            parts[::2] = ["".join([c if self._in_word(c) else " " for c in p]) for p in parts[::2]]
            piece = " ".join(parts)
        return self.fold(piece).encode()

    def describe(self, character: str) -> Character:
        spelling, in_word = self.spell(character), self._in_word(character)
        is_mark, plane = category(character)[0] == "M", ord(character) // _PLANE
        is_ideograph = bool(_IDEOGRAPH.match(character))
        # Hangul vowels and finals compose by rule; of other letters, only some in later planes do.
        codes = map(ord, character + normalize("NFD", character)[0])
        may_compose = in_word and (is_mark or plane > 0) and not is_ideograph
        joins = "\u1160" <= character < "\u1200" or (
            may_compose and not _composing(plane).isdisjoint(codes)
        )
        in_emoji = self.segments and bool(_PART_OF_EMOJI.match(character))
        is_sigma = character == "Σ" and self.lowercase and self.analyzer == "word"
        is_plain = (
            not (joins or in_emoji or is_sigma)
            and normalize("NFC", character) == character
            and len(spelling.decode()) == 1
        )
        return Character(
            spelling=spelling if is_plain else None,
            in_word=in_word,
            is_mark=is_mark,
            attaches=is_mark or joins,
            stacks=combining(character) > 0,
            is_cased=category(character) in ("Lu", "Ll"),
            is_unspaced=self.segments and not is_mark and bool(_UNSPACED.match(character)),
            in_emoji=in_emoji,
            is_sigma=is_sigma,
        )

    def _normalise(self, text: str) -> str:
        if self.segments:  # these only ask for an emoji in colour or in black
            text = text.replace("\ufe0f", "").replace("\ufe0e", "")
        return _compose(text)

    def _in_word(self, character: str) -> bool:
        is_known = category(character)[0] in "LMN" or character == "_"
        return is_known or (self.segments and bool(_IDEOGRAPH.match(character)))


@cache
def alphabet(analyzer: str, lowercase: bool, segment: bool) -> Alphabet:
    """The process's one alphabet of each kind."""
    return Alphabet(analyzer, lowercase, segment)


def count_words(texts: Iterable[str]) -> Array:
    """How many words a reader sees in each text, which tells prose from names and identifiers.

    Spaces separate them. Each emoji, and each letter of a script without spaces, is one.
    """
    spaced = (t if t.isascii() else _EMOJI.sub(" w ", _UNSPACED.sub(" w ", t)) for t in texts)
    return np.array([len(text.split()) for text in spaced], np.intp)


def _compose(text: str) -> str:
    """NFC. `normalize` orders marks by insertion, in quadratic time, so long text comes ordered."""
    if len(text) > _LONG and not text.isascii():
        parts = "".join([normalize("NFD", character) for character in text])
        runs = groupby(parts, key=lambda part: combining(part) > 0)
        text = "".join(["".join(sorted(run, key=combining)) for _, run in runs])
    return normalize("NFC", text)


@cache
def _composing(plane: int) -> frozenset[int]:
    """The characters that end a canonical pair in a plane of Unicode."""
    characters = map(chr, range(plane * _PLANE, (plane + 1) * _PLANE))
    composites = [c for c in characters if decomposition(c)[:1] not in ("", "<")]
    return frozenset(
        int(decomposition(c).split()[-1], 16) for c in composites if normalize("NFC", c) == c
    )
