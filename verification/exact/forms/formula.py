"""Exact forms of a game whose scenarios are given as formulas."""

from dynamics.formulas.parser import parse_expression
from verification.exact.forms._contract import ExactForms, ExactModel


class FormulaForms(ExactForms):
    """The user's formulas, parsed with exact numbers."""

    def build_model(self) -> ExactModel:
        """Return the formulas under the key `scenarios`."""
        names = self.problem.names | {symbol.name: symbol for symbol in self.p}
        texts = self.game.problem["scenarios"]
        return ExactModel(self.p, [parse_expression(str(text), names) for text in texts])


FORMS = FormulaForms
