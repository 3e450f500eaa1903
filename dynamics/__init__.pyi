from .equilibrium import Solution, solve
from .errors import BudgetError, ProblemError
from .flow import Path, integrate
from .games.game import Game
from .iterates import Comparison, Run, compare, iterate
from .learning import LearnerComparison, Study, compare_learners, comparison_table, learn
from .learning.live.experiment import Experiment, start_experiment
from .models.formula.game import formula_game
from .models.function.game import function_game
from .models.linear.builder import half_space_game, linear_bandit
from .models.matrix.builder import matrix_game
from .models.registry import register_model
from .models.unstructured.builder import bandit
from .problems import build, example_file, examples, load
from .problems.random_games import generate_games
from .storage import WriteError, load_result, save

__all__ = [
    "BudgetError",
    "Comparison",
    "Experiment",
    "Game",
    "LearnerComparison",
    "Path",
    "ProblemError",
    "Run",
    "Solution",
    "Study",
    "WriteError",
    "bandit",
    "build",
    "compare",
    "compare_learners",
    "comparison_table",
    "example_file",
    "examples",
    "formula_game",
    "function_game",
    "generate_games",
    "half_space_game",
    "integrate",
    "iterate",
    "learn",
    "linear_bandit",
    "load",
    "load_result",
    "matrix_game",
    "register_model",
    "save",
    "solve",
    "start_experiment",
]
