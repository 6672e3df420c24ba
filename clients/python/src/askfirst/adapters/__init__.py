"""The gate in agent frameworks. Each module imports its own framework, and this one imports none."""

from ._enforcer import UNGATED, UnmetDuty
from ._pause import Pause

__all__ = ["UNGATED", "Pause", "UnmetDuty"]
