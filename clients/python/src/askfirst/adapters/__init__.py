"""The gate in agent frameworks. Each module imports its own framework, and this one imports none."""

from ._enforcer import UNGATED, UnmetDuty

__all__ = ["UNGATED", "UnmetDuty"]
