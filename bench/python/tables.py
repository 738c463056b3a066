"""Compares `ndops train` with scikit-learn's MLP on real tables, as the mean test score over a few random splits.

scikit-learn's has its default layers and runs until it converges. It gets standardised numbers with their means for
gaps, one-hot text, and for a regression a standardised target. Further arguments go to `ndops train`.
"""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ALLOWED_SHORTFALL = 2
# The package that ships each, its target, and whether that holds classes.
TABLES = {
    "iris": ("sklearn", "target", True),
    "wine": ("sklearn", "target", True),
    "breast_cancer": ("sklearn", "target", True),
    "digits": ("sklearn", "target", True),
    "penguins": ("plotnine", "sex", True),
    "hearts": ("sklego", "target", True),
    "arrests": ("sklego", "released", True),
    "diabetes": ("sklearn", "target", False),
    "mpg": ("plotnine", "hwy", False),
    "abalone": ("sklego", "rings", False),
    "txhousing": ("plotnine", "median", False),
    "diamonds": ("plotnine", "price", False),
}


def load(name: str) -> pd.DataFrame:
    package, target, _ = TABLES[name]
    if package == "sklearn":
        return getattr(datasets, f"load_{name}")(as_frame=True).frame
    spec = importlib.util.find_spec(package)
    assert spec is not None and spec.origin is not None
    return pd.read_csv(next(Path(spec.origin).with_name("data").glob(f"{name}.*"))).dropna(subset=target)


def by_scikit_learn(name: str, training: pd.DataFrame, test: pd.DataFrame, seed: int) -> pd.Series:
    _, target, has_classes = TABLES[name]
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    network = (MLPClassifier if has_classes else MLPRegressor)(max_iter=5000, random_state=seed)
    if not has_classes:
        network = TransformedTargetRegressor(network, transformer=StandardScaler())
    return make_pipeline(encoder, network).fit(training.drop(columns=target), training[target]).predict(test)


def by_ndops(command: str, flags: list[str], target: str, training: pd.DataFrame, test: pd.DataFrame) -> pd.Series:
    with tempfile.TemporaryDirectory() as folder:
        training.to_csv(Path(folder, "a.csv"), index=False)
        test.to_csv(Path(folder, "new.csv"), index=False)
        for arguments in (
            ["train", "a.csv", "--target", target, "-o", "m.ndg", *flags],
            ["predict", "m.ndg", "new.csv", "-o", "out.csv"],
        ):
            result = subprocess.run([command, *arguments], cwd=folder, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                sys.exit(result.stderr)
        return pd.read_csv(Path(folder, "out.csv"))[target]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("ndops", type=Path, help="the ndops command")
    parser.add_argument("--tables", default=",".join(TABLES), help="default: %(default)s")
    parser.add_argument("--splits", type=int, default=5)
    arguments, flags = parser.parse_known_args()

    print("| Table | Rows | Score | ndops | scikit-learn | Difference | ndops's time | scikit-learn's |")
    print("|---|---|---|---|---|---|---|---|")
    worst = 0.0
    for name in arguments.tables.split(","):
        frame = load(name)
        _, target, has_classes = TABLES[name]
        score = accuracy_score if has_classes else r2_score
        results = []
        for seed in range(arguments.splits):
            training, test = train_test_split(frame, random_state=seed, stratify=frame[target] if has_classes else None)
            truth = test.pop(target)
            start = time.perf_counter()
            ours = score(truth, by_ndops(str(arguments.ndops.resolve()), flags, target, training, test))
            middle = time.perf_counter()
            theirs = score(truth, by_scikit_learn(name, training, test, seed))
            results.append((100 * ours, 100 * theirs, middle - start, time.perf_counter() - middle))
        ours, theirs, seconds, their_seconds = np.mean(results, axis=0)
        print(
            f"| {name} | {len(frame)} | {'accuracy' if has_classes else 'R squared'} | {ours:.1f} | {theirs:.1f} "
            f"| {ours - theirs:+.1f} | {seconds:.1f} s | {their_seconds:.1f} s |",
            flush=True,
        )
        worst = min(worst, ours - theirs)
    if worst < -ALLOWED_SHORTFALL:
        print(f"ndops fell short by more than {ALLOWED_SHORTFALL} points", file=sys.stderr)
    return 1 if worst < -ALLOWED_SHORTFALL else 0


if __name__ == "__main__":
    sys.exit(main())
