from fastuml._data.types import Array, Matrix

class Problem: ...

class GramProblem(Problem):
    def __init__(self, gram: Array, cross: Array, total: float) -> None: ...

class SparseProblem(Problem):
    def __init__(self, S: Matrix, mean: Array, weight: float, squares: Array, y: Array) -> None: ...

class Descent:
    def __init__(
        self, problem: Problem, starts: Array, weights: Array, earlier: Descent | None = None
    ) -> None: ...
    def solve(
        self,
        first: int,
        penalties: Array,
        goals: Array,
        max_epochs: int,
        budget: int,
        coefs: Array,
        gaps: Array,
        epochs: Array,
    ) -> int: ...
