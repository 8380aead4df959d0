"""Scoring models on data that they have not seen."""

from leman.evaluation.runs import Evaluation, Run, evaluate

__all__ = ["Evaluation", "Run", "evaluate"]
