"""Ask the askfirst daemon before an agent's tool runs."""

from ._approvals import Approval, Approve, Refuse, Remember
from ._errors import Denied, GateError, StillPending
from ._gate import Gate
from ._results import (
    Answer,
    Cleared,
    Decision,
    Description,
    Duty,
    Field,
    Link,
    PlanDecision,
    PlanStep,
    Risk,
    Screening,
    Stage,
    StepJudgement,
    ToolDescription,
    Verdict,
)
from ._reviewer import Reviewer

__all__ = [
    "Answer",
    "Approval",
    "Approve",
    "Cleared",
    "Decision",
    "Denied",
    "Description",
    "Duty",
    "Field",
    "Gate",
    "GateError",
    "Link",
    "PlanDecision",
    "PlanStep",
    "Refuse",
    "Remember",
    "Reviewer",
    "Risk",
    "Screening",
    "Stage",
    "StepJudgement",
    "StillPending",
    "ToolDescription",
    "Verdict",
]
