"""
Routing support queries
=======================

We send each query to a team, and hand the doubtful ones to a person. The queries are those of
Banking77 (Casanueva and others, 2020) if the folder named by ``FASTUML_DATA`` holds it, and are
otherwise generated.
"""

import json
import lzma
import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from fastuml import cost_matrix, learn, plot, top_features

TOPICS = {
    "card_stolen": "card stolen lost thief freeze wallet missing",
    "card_delivery": "card arrive post delivery waiting new missing",
    "double_charge": "charged twice payment duplicate refund shop",
    "exchange_rate": "rate exchange euro abroad currency charged",
    "pin_blocked": "pin blocked wrong unlock card machine",
    "refund": "refund return shop money back waiting",
    "transfer": "transfer sent money friend pending waiting",
}
SMALL_TALK = "hello please help my the why is was can you today account still not thanks"


def load_queries():
    file = Path(os.environ.get("FASTUML_DATA", ""), "banking77.jsonl.xz")
    if file.exists():
        with lzma.open(file, "rt", encoding="utf-8") as lines:
            records = [json.loads(line) for line in lines]
        return [r["text"] for r in records], [r["label"] for r in records]
    rng = np.random.default_rng(0)
    intents = rng.choice(list(TOPICS), 6000).tolist()
    words = {intent: f"{topic} {SMALL_TALK}".split() for intent, topic in TOPICS.items()}
    return [" ".join(rng.choice(words[intent], 10)) for intent in intents], intents


queries, intents = load_queries()

# %%
# A misrouted query costs 1, or 10 if money or a card may be in a thief's hands.
alarms = ("stolen", "compromised", "not_recognised", "swallowed", "twice", "double")
urgent = {intent: 10 for intent in sorted(set(intents)) if any(word in intent for word in alarms)}
alone = learn(queries, intents, cost=cost_matrix(intents, miss=urgent))
cost = cost_matrix(intents, miss=urgent, actions={"person": 0.3})
helped = learn(queries, intents, cost=cost)
print(helped)

# %%
# Two certificates from one holdout would each need half of ``delta``, so only the second is quoted.
# The picture shows where the remaining cost comes from.
decisions = helped.model.predict([queries[row] for row in helped.test_indices])
print(f"\nCost of a query with no person: {alone.test_risk:.3f}")
print(f"With a person, who gets {np.mean(decisions == 'person'):.0%}: {helped.test_risk:.3f}\n")
plot.confusion_matrix(np.take(intents, helped.test_indices), decisions, cost, max_classes=8)

# %%
# The model takes new text as it is.
new = ["someone has stolen my card", "what is the exchange rate for the euro", "hello, please help"]
for query, decision in zip(new, helped.model.predict(new), strict=True):
    print(f"{query!r} goes to {decision}")
telling = top_features(helped.model, n=4)
for intent in list(urgent)[:3]:
    print(f"Words for {intent}: {', '.join(telling[intent])}")
plt.show()
