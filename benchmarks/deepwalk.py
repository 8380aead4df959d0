"""DeepWalk on gensim, as a program: `python deepwalk.py EDGES.csv OUT.csv MODE THREADS`.

10 walks of 80 nodes, 128 dimensions, one pass, a window of 5 and 5 negatives. MODE is "lists" or "file".
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from gensim.models import Word2Vec


def main(edges: str, output: str, mode: str, threads: str) -> None:
    ends, ids = pd.factorize(pd.read_csv(edges).to_numpy()[:, :2].ravel())
    matrix = scipy.sparse.csr_array((np.ones(len(ends) // 2), (ends[::2], ends[1::2])), (len(ids), len(ids)))
    matrix, rng = (matrix + matrix.T).tocsr(), np.random.default_rng(0)
    degrees, steps = np.diff(matrix.indptr), [rng.permutation(np.tile(np.arange(len(ids)), 10))]
    for _ in range(79):
        steps.append(matrix.indices[matrix.indptr[steps[-1]] + rng.integers(degrees[steps[-1]])])
    words = np.arange(len(ids)).astype(str).astype(object)
    walks = words[np.stack(steps, 1)].tolist()
    options = {"vector_size": 128, "window": 5, "sg": 1, "min_count": 0, "epochs": 1, "workers": int(threads)}
    if mode == "file":
        corpus = Path(output).with_suffix(".txt")
        corpus.write_text("\n".join(map(" ".join, walks)))
        model = Word2Vec(corpus_file=str(corpus), **options)
    else:
        model = Word2Vec(walks, **options)
    import pyarrow.csv

    vectors = {"id": ids} | {str(number): column for number, column in enumerate(model.wv[words].T)}
    pyarrow.csv.write_csv(pyarrow.table(vectors), output)


if __name__ == "__main__":
    main(*sys.argv[1:])
