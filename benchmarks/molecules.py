"""Molecules: Leman beside Chemprop and a random forest on Morgan fingerprints, on the same splits.

One set alone, without touching the docs: python -m benchmarks.molecules esol --seeds 1
"""

import argparse
import json
import site
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import THREADS, figure, table

ROOT = Path(__file__).parents[1]
PACKAGES = "torch", "numba", "rdkit", "scikit-learn"
CHEMPROP = "2.3.1"
SEEDS, TREES = 3, 500
# Chemprop's compiled featuriser, which is its fastest mode.
_FAST = "--use-cuikmolmaker-featurization"


class Job(NamedTuple):
    title: str
    file: str
    targets: Sequence[str]
    split: str
    metric: str


_TOX21 = (
    "NR-AR NR-AR-LBD NR-AhR NR-Aromatase NR-ER NR-ER-LBD NR-PPAR-gamma SR-ARE SR-ATAD5 SR-HSE SR-MMP SR-p53"
)
_SOLUBILITY = "measured log solubility in mols per litre"
JOBS = {
    "esol": Job("ESOL", "ESOL_delaney-processed.csv", [_SOLUBILITY], "random", "rmse"),
    "tox21": Job("Tox21", "tox21.csv", _TOX21.split(), "random", "roc_auc"),
    "hiv": Job("HIV", "HIV.csv", ["HIV_active"], "scaffold", "roc_auc"),
}


def chemprop_command() -> Path:
    """Chemprop pins an older RDKit, so it gets an environment of its own, which borrows this one's torch."""
    home = ROOT / "build" / f"chemprop-{CHEMPROP}"
    if not (command := home / "bin" / "chemprop").exists():
        venv.create(home, with_pip=True)
        [packages] = home.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        timed(home / "bin" / "pip", "install", "-c", ROOT / "constraints.txt", f"chemprop=={CHEMPROP}")
    return command


def timed(*command: Any) -> float:
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
    return time.perf_counter() - start


def leman(*arguments: Any) -> float:
    return timed(sys.executable, "-m", "leman", *arguments)


def prepare(job: Job, data: Path, folder: Path, seeds: int) -> tuple[pd.DataFrame, list[Any]]:
    """Write the table, without the rejected rows at which Chemprop would stop, and each seed's split."""
    from leman import read, splits

    molecules = read(data / "molecules" / job.file, target=job.targets)
    molecules = molecules[~molecules.rejected]
    frame = pd.DataFrame(molecules.targets.reshape(len(molecules), -1).astype(float), columns=job.targets)
    frame.insert(0, "smiles", molecules.smiles)
    frame.to_csv(folder / "table.csv", index=False, float_format="%.10g")
    folds = [getattr(splits, job.split)(molecules, seed=seed) for seed in range(seeds)]
    for seed, fold in enumerate(folds):
        parts = dict(zip(("train", "val", "test"), (rows.tolist() for rows in fold), strict=True))
        (folder / f"{seed}.json").write_text(json.dumps([parts]))
        frame.iloc[fold.test].to_csv(folder / f"{seed}-test.csv", index=False)
    return frame, folds


def with_leman(job: Job, folder: Path, seed: int, *options: Any) -> tuple[np.ndarray, float]:
    """The test predictions, and the seconds of the whole command that trains and tests."""
    model, output = folder / "model.leman", folder / "leman.csv"
    targets = [word for name in job.targets for word in ("--target", name)]
    fit = "fit", folder / "table.csv", "--splits", folder / f"{seed}.json", "--seed", seed, "-o", model
    seconds = leman(*fit, *targets, *options)
    leman("predict", model, folder / f"{seed}-test.csv", "-o", output)
    wanted = "^prediction" if job.metric == "rmse" else "^probability.*_1$"
    return pd.read_csv(output).filter(regex=wanted).to_numpy(), seconds


def with_chemprop(job: Job, folder: Path, seed: int, *options: Any) -> tuple[np.ndarray, float]:
    kind, output = "regression" if job.metric == "rmse" else "classification", folder / "chemprop"
    seconds = timed(
        chemprop_command(), "train", "-i", folder / "table.csv", "-t", kind, "-o", output, _FAST,
        "--splits-file", folder / f"{seed}.json", "--pytorch-seed", seed, "--accelerator", "cpu", *options,
    )  # fmt: skip
    return pd.read_csv(output / "model_0" / "test_predictions.csv")[list(job.targets)].to_numpy(), seconds


def with_forest(job: Job, frame: pd.DataFrame, fold: Any, seed: int) -> tuple[np.ndarray, float]:
    """A forest for each target, on counts of Morgan fingerprints of radius 2 in 2,048 places."""
    from rdkit import Chem, rdBase
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
    from scipy.sparse import csr_matrix
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    start, counts = time.perf_counter(), GetMorganGenerator(2, fpSize=2048).GetCountFingerprintAsNumPy
    with rdBase.BlockLogs():
        x = csr_matrix(np.array([counts(Chem.MolFromSmiles(text)) for text in frame["smiles"]], np.float32))
    kind, columns = RandomForestRegressor if job.metric == "rmse" else RandomForestClassifier, []
    for y in frame[list(job.targets)].to_numpy().T:
        rows = fold.train[~np.isnan(y[fold.train])]
        forest = kind(TREES, n_jobs=THREADS, random_state=seed).fit(x[rows], y[rows])
        test = x[fold.test]
        columns.append(forest.predict(test) if job.metric == "rmse" else forest.predict_proba(test)[:, 1])
    return np.stack(columns, axis=1), time.perf_counter() - start


def score(job: Job, truth: np.ndarray, predictions: np.ndarray) -> float:
    """The mean over the targets, by scikit-learn, for all three alike."""
    from sklearn.metrics import roc_auc_score, root_mean_squared_error

    metric = root_mean_squared_error if job.metric == "rmse" else roc_auc_score
    pairs = zip(truth.T, predictions.T, ~np.isnan(truth.T), strict=True)
    return float(np.mean([metric(y[known], guess[known]) for y, guess, known in pairs]))


def predictions_row(job: Job, folder: Path) -> list[str]:
    """The whole `predict` commands on all the molecules, with the last models, in turns."""
    data, output = folder / "table.csv", folder / "all.csv"
    peer = chemprop_command(), "predict", "-i", data, "-o", output, "--accelerator", "cpu"
    peer += "--model-paths", folder / "chemprop" / "model_0" / "best.pt"
    turns = [
        (leman("predict", folder / "model.leman", data, "-o", output), timed(*peer, _FAST)) for _ in range(3)
    ]
    ours, theirs = np.median(turns, axis=0)
    return [job.title, figure(ours), figure(theirs), f"{theirs / ours:.1f}"]


def run(folder: Path, data: Path, names: Iterable[str] = JOBS, seeds: int = SEEDS) -> str:
    fits, predictions = [], []
    for name in names:
        job, own = JOBS[name], Path(tempfile.mkdtemp(dir=folder))
        frame, folds = prepare(job, data, own, seeds)
        if not fits:  # compiling is the start-up suite's subject
            with_leman(job, own, 0, "--epochs", 12)
            timed(chemprop_command(), "--help")
        results = []
        for seed, fold in enumerate(folds):
            truth = frame[list(job.targets)].to_numpy()[fold.test]
            found = with_leman(job, own, seed), with_chemprop(job, own, seed)
            found += (with_forest(job, frame, fold, seed),)
            results.append([(score(job, truth, guess), seconds) for guess, seconds in found])
            print(job.title, seed, results[-1], file=sys.stderr, flush=True)
        scores, seconds = np.transpose(results, (2, 1, 0))
        row = [f"{job.title}, {job.split} split", "RMSE" if job.metric == "rmse" else "ROC-AUC"]
        row += [f"{each.mean():.3f} ± {each.std(ddof=seeds > 1):.3f}" for each in scores]
        ours, theirs, forest = seconds.mean(axis=1)
        fits.append([*row, figure(ours), figure(theirs), figure(forest), f"{theirs / ours:.1f}"])
        predictions.append(predictions_row(job, own))
    peer = f"Chemprop {CHEMPROP}"
    header = [f"`fit`, {seeds} seeds", "Metric", "Leman", peer, "Forest"]
    header += ["Leman, s", "Chemprop, s", "Forest, s", "× Chemprop"]
    costs = ["`predict`, all molecules", "Leman, s", f"{peer}, s", "× Chemprop"]
    return f"{table(header, fits)}\n\n{table(costs, predictions)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=list(JOBS))
    parser.add_argument("--seeds", type=int, default=SEEDS)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the public sets")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(run(Path(scratch), arguments.data, arguments.sets, arguments.seeds))
