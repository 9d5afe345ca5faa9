"""What Unicode says about characters. The kernel asks once about each one that it meets."""

import re
from functools import cache
from itertools import groupby
from typing import NamedTuple
from unicodedata import category, combining, decomposition, normalize

import numpy as np

from fastuml._data.scripts import EMOJI, IDEOGRAPH, PART_OF_EMOJI, UNSPACED
from fastuml._data.types import Array

_PLANE, _N_CHARACTERS = 0x10000, 0x110000
_LONG = 64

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
            parts = EMOJI.split(piece) if self.segments else [piece]
            parts[::2] = ["".join([c if self._in_word(c) else " " for c in p]) for p in parts[::2]]
            piece = " ".join(parts)
        return self.fold(piece).encode()

    def describe(self, character: str) -> Character:
        spelling, in_word = self.spell(character), self._in_word(character)
        is_mark, plane = category(character)[0] == "M", ord(character) // _PLANE
        is_ideograph = bool(IDEOGRAPH.match(character))
        # Hangul vowels and finals compose by rule; of other letters, only some in later planes do.
        codes = map(ord, character + normalize("NFD", character)[0])
        may_compose = in_word and (is_mark or plane > 0) and not is_ideograph
        joins = "\u1160" <= character < "\u1200" or (
            may_compose and not _composing(plane).isdisjoint(codes)
        )
        in_emoji = self.segments and bool(PART_OF_EMOJI.match(character))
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
            is_unspaced=self.segments and not is_mark and bool(UNSPACED.match(character)),
            in_emoji=in_emoji,
            is_sigma=is_sigma,
        )

    def _normalise(self, text: str) -> str:
        if self.segments:  # these only ask for an emoji in colour or in black
            text = text.replace("\ufe0f", "").replace("\ufe0e", "")
        return _compose(text)

    def _in_word(self, character: str) -> bool:
        is_known = category(character)[0] in "LMN" or character == "_"
        return is_known or (self.segments and bool(IDEOGRAPH.match(character)))


@cache
def alphabet(analyzer: str, lowercase: bool, segment: bool) -> Alphabet:
    """The process's one alphabet of each kind."""
    return Alphabet(analyzer, lowercase, segment)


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
