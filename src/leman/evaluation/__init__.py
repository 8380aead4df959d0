"""Scoring models on data that they have not seen."""

from leman.evaluation.auditing import Audit, audit
from leman.evaluation.probe import score_vectors
from leman.evaluation.runs import Evaluation, Run, evaluate

__all__ = ["Audit", "Evaluation", "Run", "audit", "evaluate", "score_vectors"]
