"""Scripts without spaces, and emoji, whose words are not found by looking for spaces."""

import re
from collections.abc import Iterable

import numpy as np

from fastuml._data.types import Array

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

IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}]")
UNSPACED = re.compile(f"[{_IDEOGRAPHS}{_KANA}{_THAI_LAO_BURMESE_KHMER}]")
EMOJI = re.compile(f"({_FLAG}|{_TINTED_PICTURE}(?:\u200d{_TINTED_PICTURE})*)")
PART_OF_EMOJI = re.compile(f"[{_PICTURES}{_TAGS}\u200d]")


def count_words(texts: Iterable[str]) -> Array:
    """How many words a reader sees in each text, which tells prose from names and identifiers.

    Spaces separate them. Each emoji, and each letter of a script without spaces, is one.
    """
    spaced = (t if t.isascii() else EMOJI.sub(" w ", UNSPACED.sub(" w ", t)) for t in texts)
    return np.array([len(text.split()) for text in spaced], np.intp)
