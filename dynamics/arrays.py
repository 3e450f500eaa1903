"""Array annotations. Compiled code takes its types from them, so each means C-contiguous."""

import numpy as np

Vector = np.ndarray[tuple[int], np.dtype[np.float64]]
Matrix = np.ndarray[tuple[int, int], np.dtype[np.float64]]
Indices = np.ndarray[tuple[int], np.dtype[np.int64]]
IndexTable = np.ndarray[tuple[int, int], np.dtype[np.int64]]
Flags = np.ndarray[tuple[int], np.dtype[np.bool_]]

# For Python-side code, where the number of dimensions is not tracked.
Array = np.ndarray

EPSILON = float(np.finfo(np.float64).eps)
