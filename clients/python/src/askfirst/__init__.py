"""Ask the askfirst daemon before an agent's tool runs."""

from ._errors import Denied, GateError, StillPending
from ._gate import Gate
from ._results import (
    Answer,
    Cleared,
    Decision,
    Description,
    Duty,
    Field,
    PlanDecision,
    PlanStep,
    Risk,
    Screening,
    Stage,
    StepJudgement,
    ToolDescription,
    Verdict,
)

__all__ = [
    "Answer",
    "Cleared",
    "Decision",
    "Denied",
    "Description",
    "Duty",
    "Field",
    "Gate",
    "GateError",
    "PlanDecision",
    "PlanStep",
    "Risk",
    "Screening",
    "Stage",
    "StepJudgement",
    "StillPending",
    "ToolDescription",
    "Verdict",
]
