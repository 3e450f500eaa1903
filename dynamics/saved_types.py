"""The module that registers each of this package's tags, imported when a file holds the tag."""

MODULES = {
    "path": "dynamics.flow.path",
    "mode": "dynamics.flow.path",
    "trajectory": "dynamics.flow.trajectory",
    "logit-trajectory": "dynamics.flow.logit",
    "tail": "dynamics.flow.trajectory",
    "leg": "dynamics.flow.breakpoints",
    "flow-settings": "dynamics.flow.state",
    "run": "dynamics.iterates.run",
    "measures": "dynamics.games.game",
    "comparison": "dynamics.iterates.comparison",
    "solution": "dynamics.equilibrium.solution",
    "study": "dynamics.learning.study",
    "learner-comparison": "dynamics.learning.comparison",
    "experiment": "dynamics.learning.live.experiment",
    "curve": "dynamics.learning.intervals",
}
