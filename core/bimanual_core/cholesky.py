"""Small positive-definite solves inside kernels, where a LAPACK call would cost more than the solve."""

import math

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel


@kernel
def factorize(matrix: Floats) -> None:
    """Replace the lower triangle with its Cholesky factor, whose diagonal is stored inverted."""
    for i in range(len(matrix)):
        first = 0  # leading zeros stay zero, which makes block and arrow matrices cheap
        while first < i and matrix[i, first] == 0.0:
            first += 1
        for j in range(first, i + 1):
            total = matrix[i, j]
            for k in range(first, j):
                total -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = total * matrix[j, j] if j < i else 1.0 / math.sqrt(total)


@kernel
def solve(factor: Floats, values: Floats) -> None:
    """Replace the right-hand side with the solution."""
    size = len(factor)
    for i in range(size):
        total = values[i]
        for k in range(i):
            total -= factor[i, k] * values[k]
        values[i] = total * factor[i, i]
    for i in range(size - 1, -1, -1):
        solved = values[i] = values[i] * factor[i, i]
        for k in range(i):
            values[k] -= factor[i, k] * solved
