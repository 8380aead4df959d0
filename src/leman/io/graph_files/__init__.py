"""Files that hold one whole graph: GraphML, GML, GEXF, Pajek, Matrix Market, MATLAB and SciPy's .npz."""

from leman.io.graph_files.formats import FORMATS, is_graph_file
from leman.io.graph_files.reader import read_graph_file

__all__ = ["FORMATS", "is_graph_file", "read_graph_file"]
