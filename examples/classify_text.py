"""
Classifying documents by topic
==============================

We train naive Bayes on raw text, and show the words that it relies on. The program takes the
documents from one of three places::

    python examples/classify_text.py              a few built-in sentences
    python examples/classify_text.py FOLDER       one subfolder of UTF-8 text files for each topic
    python examples/classify_text.py newsgroups   a set in the folder that FASTUML_DATA names
"""

import argparse
import json
import lzma
import os
from pathlib import Path
from time import perf_counter

import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from fastuml import plot
from fastuml.naive_bayes import MultinomialNB, top_features
from fastuml.text import BagOfWords

BUILT_IN = {
    "cooking": [
        "Fry the onions in butter, then add salt and garlic.",
        "Bake the bread in a hot oven until the crust is brown.",
        "Simmer the soup with garlic, onions and a little salt.",
        "Rub the butter into the flour and bake for ten minutes.",
        "This sauce needs more salt and less butter.",
        "Roast the garlic in the oven and spread it on bread.",
        "Thicken the soup with flour, and simmer it gently.",
        "Fry the bread and serve it with the sauce.",
    ],
    "football": [
        "The striker scored a late goal to win the match.",
        "The keeper saved a penalty in the second half.",
        "Our team lost the match to a goal from a corner.",
        "The referee gave a penalty and sent off the keeper.",
        "A new striker joins the team for the league season.",
        "They scored twice in the first half and lead the league.",
        "The referee ruled out the goal after the corner.",
        "The team must win its last match of the season.",
    ],
    "space": [
        "The rocket put a satellite into orbit around the Earth.",
        "A telescope found a planet that circles a distant star.",
        "The probe will orbit the Moon a week after launch.",
        "Astronauts watched the Earth rise over the Moon.",
        "The launch of the rocket carried three astronauts.",
        "The probe sent pictures of the planet back to Earth.",
        "From orbit, the telescope can see each faint star.",
        "The satellite passed the Moon on its way to the planet.",
    ],
}


def read(source: str | None) -> list[tuple[str, str]]:
    """Pairs of a document and its topic."""
    if source is None:
        return [(text, topic) for topic, texts in BUILT_IN.items() for text in texts]
    if Path(source).is_dir():
        files = [path for path in sorted(Path(source).glob("[!.]*/[!.]*")) if path.is_file()]
        return [(path.read_text("utf-8", errors="replace"), path.parent.name) for path in files]
    archive = Path(os.environ.get("FASTUML_DATA", ""), f"{source}.jsonl.xz")
    if not archive.is_file():
        raise SystemExit(f"{source} is not a folder, and FASTUML_DATA holds no {archive.name}.")
    with lzma.open(archive, "rt", encoding="utf-8") as lines:
        return [(record["text"], record["label"]) for record in map(json.loads, lines)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", nargs="?", help="a folder, or the name of a set")
    pairs = read(parser.parse_args().source)
    if len(pairs) < 2:
        raise SystemExit("Too few documents. Put them in one subfolder for each topic.")
    documents, topics = zip(*pairs, strict=True)
    train, test, y_train, y_test = train_test_split(documents, topics, random_state=0)

    model = make_pipeline(BagOfWords(stop_words="english"), MultinomialNB(alpha=0.1))
    start = perf_counter()
    model.fit(train, y_train)
    print(f"Trained on {len(train):,} documents in {perf_counter() - start:.3f} s.")
    print(f"Accuracy on {len(test):,} others: {model.score(test, y_test):.1%}\n")
    for topic, words in top_features(model, n=5).items():
        print(f"{topic}: {', '.join(words)}")
    plot.confusion_matrix(y_test, model.predict(test))
    plt.show()


if __name__ == "__main__":
    main()
