"""Print the side-by-side table. Words on the command line select races by name."""

import argparse
import importlib
import math
import pkgutil
import subprocess
import sys
import warnings
from contextlib import ExitStack

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.datasets import MissingData
from benchmarks.peers.race import HEADER, REGISTRY

THREADS = 2


def main(words: list[str], patience: float) -> None:
    topics = [m.name for m in pkgutil.iter_modules(peers.__path__) if m.name != "__main__"]
    named = {word.partition(".")[0] for word in words}
    if unknown := named - set(topics):
        sys.exit(f"Give TOPIC or TOPIC.FUNCTION. {sorted(unknown)} is not among {topics}.")
    for topic in named or topics:
        importlib.import_module(f"benchmarks.peers.{topic}")
    warnings.simplefilter("ignore", ConvergenceWarning)  # peers run for a fixed number of epochs
    print(HEADER)
    for function in REGISTRY:
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        if words and not any(name.startswith(word) for word in words):
            continue
        try:
            for race in function():
                with threadpool_limits(THREADS):
                    print(race.run(patience), flush=True)
        except (MissingData, ModuleNotFoundError) as reason:
            print(f"skipped {name}: {reason}", file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="TOPIC[.FUNCTION]")
    parser.add_argument(
        "--patience", type=float, default=math.inf, help="run a peer once if it takes more seconds"
    )
    parser.add_argument("--busy", action="store_true", help="keep one core busy meanwhile")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        if arguments.busy:
            stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        main(arguments.words, arguments.patience)
