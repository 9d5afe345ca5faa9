"""Words and counts, one character at a time."""

import re
from collections import Counter
from itertools import pairwise
from unicodedata import category, name, normalize

import numpy as np

HAN = [(0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF)]
KANA = [(0x3005, 0x3007), (0x3040, 0x30FF), (0x31F0, 0x31FF), (0xFF66, 0xFF9F), (0x1B000, 0x1B16F)]
SOUTHEAST_ASIAN = [(0xE00, 0xEFF), (0x1000, 0x109F), (0x1780, 0x17FF)]
PICTURES = [
    *[(0x231A, 0x231B), (0x23E9, 0x23FA), (0x2600, 0x2775), (0x2794, 0x27BF), (0x2B05, 0x2B07)],
    *[(0x2B1B, 0x2B1C), (0x2B50, 0x2B50), (0x2B55, 0x2B55), (0x1F000, 0x1F0FF), (0x1F170, 0x1FAFF)],
]
TINTS_AND_TAGS = [(0x1F3FB, 0x1F3FF), (0xE0020, 0xE007F)]


def among(character, ranges):
    return bool(character) and any(low <= ord(character) <= high for low, high in ranges)


def is_unspaced(character):
    return among(character, HAN + KANA + SOUTHEAST_ASIAN) and category(character)[0] != "M"


def emoji_length(text):
    """Of the emoji that `text` starts with, or zero."""
    if len(text) > 1 and all(name(c, "").startswith("REGIONAL INDICATOR") for c in text[:2]):
        return 2
    length = 0
    while among(text[length : length + 1], PICTURES):
        length += 1
        while among(text[length : length + 1], TINTS_AND_TAGS):
            length += 1
        if not (text[length : length + 1] == "\u200d" and among(text[length + 1 :][:1], PICTURES)):
            break
        length += 1
    return length


def runs(document, lowercase, segment):
    """The emoji and the runs of letters."""
    if segment:
        document = document.replace("\ufe0f", "").replace("\ufe0e", "")
    found, run, text = [], "", normalize("NFC", document) + " "
    while text:
        character, length = text[0], 1
        if (
            category(character)[0] in "LMN"
            or character == "_"
            or (segment and among(character, HAN))
        ):
            run += character
        else:
            found.append(normalize("NFC", run.lower()) if lowercase else run)
            run = ""
            if segment and among(character, PICTURES):
                found.append(text[: (length := emoji_length(text))])
        text = text[length:]
    return list(filter(None, found))


def words_and_pairs(document, lowercase=True, segment=True):
    words, pairs = [], []
    for run in runs(document, lowercase, segment):
        cut = [run[0]]
        for character in run[1:]:
            stands_alone = is_unspaced(character) or is_unspaced(cut[-1][0])
            if segment and stands_alone and category(character)[0] != "M":
                cut.append("")
            cut[-1] += character
        words += cut
        pairs += [a + b for a, b in pairwise(cut) if is_unspaced(a[0]) and is_unspaced(b[0])]
    return words, pairs


def character_ngrams(document, analyzer, lowercase, sizes):
    text = "".join(" " if c.isspace() and not c.isascii() else c for c in document)
    text = normalize("NFC", "".join("\ufffd" if category(c) == "Cs" else c for c in text))
    if lowercase:
        text = normalize("NFC", text.lower().replace("ς", "σ"))
    if analyzer == "char":
        pieces, short = [re.sub(r"\s\s+", " ", text)], []
    else:
        pieces = [f" {word} " for word in text.split()]
        short = [piece for piece in pieces if len(piece) < sizes[0]]
    return short + [p[i : i + n] for p in pieces for n in sizes for i in range(len(p) - n + 1)]


def terms(
    document,
    analyzer="word",
    lowercase=True,
    segment=True,
    min_token_length=1,
    ngram_range=(1, 1),
    stop_words=None,
):
    sizes = range(ngram_range[0], ngram_range[1] + 1)
    if analyzer != "word":
        return character_ngrams(document, analyzer, lowercase, sizes)
    kept, pairs = (
        [word for word in found if len(word) >= min_token_length and word not in (stop_words or ())]
        for found in words_and_pairs(document, lowercase, segment)
    )
    ngrams = [" ".join(kept[i : i + n]) for n in sizes for i in range(len(kept) - n + 1)]
    return ngrams + pairs if 1 in sizes else ngrams


def vocabulary(documents, min_df=1, max_df=1.0, max_features=None, **rules):
    counts = [Counter(terms(document, **rules)) for document in documents]
    totals, frequencies = Counter(), Counter()
    for count in counts:
        totals.update(count)
        frequencies.update(count.keys())
    least, most = (n if isinstance(n, int) else n * len(documents) for n in (min_df, max_df))
    allowed = [term for term in totals if least <= frequencies[term] <= most]
    return sorted(sorted(allowed, key=lambda term: (-totals[term], term))[:max_features])


def matrix(documents, names, **rules):
    counts = [Counter(terms(document, **rules)) for document in documents]
    return np.array([[count[name] for name in names] for count in counts])


def bucket(term, n_buckets):
    """The hashed column, as docs/text.md defines it."""
    salt, seed, low = 0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53, 2**64 - 1

    def mix(a, b):
        return (a * b & low) ^ (a * b >> 64)

    data, state = term.encode(), seed
    for start in range(0, len(data), 16):
        first, second = (int.from_bytes(data[i : i + 8], "little") for i in (start, start + 8))
        mixed = mix(first ^ salt, second ^ state)
        state = (seed + mixed) & low
    return (mix(mixed, salt) & 0xFFFFFFFF) * n_buckets >> 32
