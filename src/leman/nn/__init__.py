"""Layers with PyTorch Geometric's names, arguments and `state_dict` keys."""

from leman.nn.aggregate_combine import AggregateCombine
from leman.nn.agnn_conv import AGNNConv
from leman.nn.cheb_conv import ChebConv
from leman.nn.gat_conv import GATConv
from leman.nn.gatv2_conv import GATv2Conv
from leman.nn.gcn_conv import GCNConv
from leman.nn.gin_conv import GINConv, GINEConv
from leman.nn.gralsp_conv import GraLSPConv
from leman.nn.graphsnn_conv import GraphSNNConv
from leman.nn.linear import Linear
from leman.nn.mpnn_conv import Edges, MPNNConv
from leman.nn.nn_conv import NNConv
from leman.nn.norm import BatchNormReLU
from leman.nn.pattern_vectors import PatternVectors
from leman.nn.pool import global_add_pool, global_max_pool, global_mean_pool
from leman.nn.sage_conv import SAGEConv
from leman.nn.sampled_walks import SampledWalks
from leman.nn.set2set import Set2Set
from leman.nn.spectral_conv import SpectralConv
from leman.nn.walk_losses import pattern_triples, skip_gram_loss, walk_loss

__all__ = [
    "AGNNConv",
    "AggregateCombine",
    "BatchNormReLU",
    "ChebConv",
    "Edges",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "GINEConv",
    "GraLSPConv",
    "GraphSNNConv",
    "Linear",
    "MPNNConv",
    "NNConv",
    "PatternVectors",
    "SAGEConv",
    "SampledWalks",
    "Set2Set",
    "SpectralConv",
    "global_add_pool",
    "global_max_pool",
    "global_mean_pool",
    "pattern_triples",
    "skip_gram_loss",
    "walk_loss",
]
