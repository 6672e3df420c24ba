from askfirst.v1 import gate_pb2 as _gate_pb2
from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ApprovalState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    APPROVAL_STATE_UNSPECIFIED: _ClassVar[ApprovalState]
    APPROVAL_STATE_PENDING: _ClassVar[ApprovalState]
    APPROVAL_STATE_APPROVED: _ClassVar[ApprovalState]
    APPROVAL_STATE_REFUSED: _ClassVar[ApprovalState]
    APPROVAL_STATE_EXPIRED: _ClassVar[ApprovalState]
    APPROVAL_STATE_CANCELLED: _ClassVar[ApprovalState]
APPROVAL_STATE_UNSPECIFIED: ApprovalState
APPROVAL_STATE_PENDING: ApprovalState
APPROVAL_STATE_APPROVED: ApprovalState
APPROVAL_STATE_REFUSED: ApprovalState
APPROVAL_STATE_EXPIRED: ApprovalState
APPROVAL_STATE_CANCELLED: ApprovalState

class Approval(_message.Message):
    __slots__ = ("id", "state", "call", "plan", "question", "risk", "reason", "operations", "fields", "external", "votes", "votes_needed", "create_time", "expire_time", "collect_time", "effective_arguments_json", "revision", "result_json", "steps", "routes", "can_answer", "warning", "outcome", "edits", "similar", "released_by", "refused_before", "abridged")
    ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    EXTERNAL_FIELD_NUMBER: _ClassVar[int]
    VOTES_FIELD_NUMBER: _ClassVar[int]
    VOTES_NEEDED_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    COLLECT_TIME_FIELD_NUMBER: _ClassVar[int]
    EFFECTIVE_ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    RESULT_JSON_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    ROUTES_FIELD_NUMBER: _ClassVar[int]
    CAN_ANSWER_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    EDITS_FIELD_NUMBER: _ClassVar[int]
    SIMILAR_FIELD_NUMBER: _ClassVar[int]
    RELEASED_BY_FIELD_NUMBER: _ClassVar[int]
    REFUSED_BEFORE_FIELD_NUMBER: _ClassVar[int]
    ABRIDGED_FIELD_NUMBER: _ClassVar[int]
    id: str
    state: ApprovalState
    call: _gate_pb2.CheckToolCallRequest
    plan: _gate_pb2.CheckPlanRequest
    question: _gate_pb2.AskHumanRequest
    risk: _gate_pb2.Risk
    reason: str
    operations: _containers.RepeatedScalarFieldContainer[str]
    fields: _containers.RepeatedCompositeFieldContainer[_gate_pb2.Field]
    external: bool
    votes: _containers.RepeatedCompositeFieldContainer[Vote]
    votes_needed: int
    create_time: _timestamp_pb2.Timestamp
    expire_time: _timestamp_pb2.Timestamp
    collect_time: _timestamp_pb2.Timestamp
    effective_arguments_json: str
    revision: int
    result_json: str
    steps: _containers.RepeatedCompositeFieldContainer[_gate_pb2.StepJudgement]
    routes: _containers.RepeatedCompositeFieldContainer[Route]
    can_answer: bool
    warning: str
    outcome: Outcome
    edits: _containers.RepeatedCompositeFieldContainer[Edit]
    similar: _containers.RepeatedScalarFieldContainer[str]
    released_by: _containers.RepeatedScalarFieldContainer[str]
    refused_before: Vote
    abridged: bool
    def __init__(self, id: _Optional[str] = ..., state: _Optional[_Union[ApprovalState, str]] = ..., call: _Optional[_Union[_gate_pb2.CheckToolCallRequest, _Mapping]] = ..., plan: _Optional[_Union[_gate_pb2.CheckPlanRequest, _Mapping]] = ..., question: _Optional[_Union[_gate_pb2.AskHumanRequest, _Mapping]] = ..., risk: _Optional[_Union[_gate_pb2.Risk, str]] = ..., reason: _Optional[str] = ..., operations: _Optional[_Iterable[str]] = ..., fields: _Optional[_Iterable[_Union[_gate_pb2.Field, _Mapping]]] = ..., external: bool = ..., votes: _Optional[_Iterable[_Union[Vote, _Mapping]]] = ..., votes_needed: _Optional[int] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., collect_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., effective_arguments_json: _Optional[str] = ..., revision: _Optional[int] = ..., result_json: _Optional[str] = ..., steps: _Optional[_Iterable[_Union[_gate_pb2.StepJudgement, _Mapping]]] = ..., routes: _Optional[_Iterable[_Union[Route, _Mapping]]] = ..., can_answer: bool = ..., warning: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, _Mapping]] = ..., edits: _Optional[_Iterable[_Union[Edit, _Mapping]]] = ..., similar: _Optional[_Iterable[str]] = ..., released_by: _Optional[_Iterable[str]] = ..., refused_before: _Optional[_Union[Vote, _Mapping]] = ..., abridged: bool = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("verdict", "cause", "reason", "time")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    verdict: _gate_pb2.Verdict
    cause: _gate_pb2.Cause
    reason: str
    time: _timestamp_pb2.Timestamp
    def __init__(self, verdict: _Optional[_Union[_gate_pb2.Verdict, str]] = ..., cause: _Optional[_Union[_gate_pb2.Cause, str]] = ..., reason: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Edit(_message.Message):
    __slots__ = ("reviewer", "revision", "time")
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    reviewer: str
    revision: int
    time: _timestamp_pb2.Timestamp
    def __init__(self, reviewer: _Optional[str] = ..., revision: _Optional[int] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Route(_message.Message):
    __slots__ = ("name", "reviewers", "quorum", "escalated", "excludes_requester")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REVIEWERS_FIELD_NUMBER: _ClassVar[int]
    QUORUM_FIELD_NUMBER: _ClassVar[int]
    ESCALATED_FIELD_NUMBER: _ClassVar[int]
    EXCLUDES_REQUESTER_FIELD_NUMBER: _ClassVar[int]
    name: str
    reviewers: _containers.RepeatedScalarFieldContainer[str]
    quorum: int
    escalated: bool
    excludes_requester: bool
    def __init__(self, name: _Optional[str] = ..., reviewers: _Optional[_Iterable[str]] = ..., quorum: _Optional[int] = ..., escalated: bool = ..., excludes_requester: bool = ...) -> None: ...

class Vote(_message.Message):
    __slots__ = ("reviewer", "approved", "reason", "time", "groups", "uncounted")
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    APPROVED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    UNCOUNTED_FIELD_NUMBER: _ClassVar[int]
    reviewer: str
    approved: bool
    reason: str
    time: _timestamp_pb2.Timestamp
    groups: _containers.RepeatedScalarFieldContainer[str]
    uncounted: bool
    def __init__(self, reviewer: _Optional[str] = ..., approved: bool = ..., reason: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., groups: _Optional[_Iterable[str]] = ..., uncounted: bool = ...) -> None: ...

class ListApprovalsRequest(_message.Message):
    __slots__ = ("state", "agent", "session", "page_size", "page_token")
    STATE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    state: ApprovalState
    agent: str
    session: str
    page_size: int
    page_token: str
    def __init__(self, state: _Optional[_Union[ApprovalState, str]] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListApprovalsResponse(_message.Message):
    __slots__ = ("approvals", "next_page_token")
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    approvals: _containers.RepeatedCompositeFieldContainer[Approval]
    next_page_token: str
    def __init__(self, approvals: _Optional[_Iterable[_Union[Approval, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetApprovalRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class GetApprovalResponse(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: Approval
    def __init__(self, approval: _Optional[_Union[Approval, _Mapping]] = ...) -> None: ...

class WatchApprovalsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WatchApprovalsResponse(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: Approval
    def __init__(self, approval: _Optional[_Union[Approval, _Mapping]] = ...) -> None: ...

class ResolveApprovalRequest(_message.Message):
    __slots__ = ("id", "approve", "reason", "values_json", "result_json", "remember", "revision", "patterns")
    ID_FIELD_NUMBER: _ClassVar[int]
    APPROVE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    VALUES_JSON_FIELD_NUMBER: _ClassVar[int]
    RESULT_JSON_FIELD_NUMBER: _ClassVar[int]
    REMEMBER_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    PATTERNS_FIELD_NUMBER: _ClassVar[int]
    id: str
    approve: bool
    reason: str
    values_json: str
    result_json: str
    remember: GrantTerms
    revision: int
    patterns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., approve: bool = ..., reason: _Optional[str] = ..., values_json: _Optional[str] = ..., result_json: _Optional[str] = ..., remember: _Optional[_Union[GrantTerms, _Mapping]] = ..., revision: _Optional[int] = ..., patterns: _Optional[_Iterable[str]] = ...) -> None: ...

class ResolveApprovalResponse(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: Approval
    def __init__(self, approval: _Optional[_Union[Approval, _Mapping]] = ...) -> None: ...

class ResolveApprovalsRequest(_message.Message):
    __slots__ = ("answers",)
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[ResolveApprovalRequest]
    def __init__(self, answers: _Optional[_Iterable[_Union[ResolveApprovalRequest, _Mapping]]] = ...) -> None: ...

class ResolveApprovalsResponse(_message.Message):
    __slots__ = ("resolutions",)
    RESOLUTIONS_FIELD_NUMBER: _ClassVar[int]
    resolutions: _containers.RepeatedCompositeFieldContainer[Resolution]
    def __init__(self, resolutions: _Optional[_Iterable[_Union[Resolution, _Mapping]]] = ...) -> None: ...

class Resolution(_message.Message):
    __slots__ = ("id", "code", "error", "state")
    ID_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    id: str
    code: int
    error: str
    state: ApprovalState
    def __init__(self, id: _Optional[str] = ..., code: _Optional[int] = ..., error: _Optional[str] = ..., state: _Optional[_Union[ApprovalState, str]] = ...) -> None: ...

class GrantTerms(_message.Message):
    __slots__ = ("any_arguments", "any_session", "lifetime", "max_uses", "similar", "until_revoked")
    ANY_ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    ANY_SESSION_FIELD_NUMBER: _ClassVar[int]
    LIFETIME_FIELD_NUMBER: _ClassVar[int]
    MAX_USES_FIELD_NUMBER: _ClassVar[int]
    SIMILAR_FIELD_NUMBER: _ClassVar[int]
    UNTIL_REVOKED_FIELD_NUMBER: _ClassVar[int]
    any_arguments: bool
    any_session: bool
    lifetime: _duration_pb2.Duration
    max_uses: int
    similar: bool
    until_revoked: bool
    def __init__(self, any_arguments: bool = ..., any_session: bool = ..., lifetime: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., max_uses: _Optional[int] = ..., similar: bool = ..., until_revoked: bool = ...) -> None: ...

class Grant(_message.Message):
    __slots__ = ("id", "tool", "agent", "session", "arguments_json", "terms", "user", "rule_ids", "pattern", "workspace", "reviewers", "uses", "expire_time", "folder")
    ID_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    RULE_IDS_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    REVIEWERS_FIELD_NUMBER: _ClassVar[int]
    USES_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    id: str
    tool: str
    agent: str
    session: str
    arguments_json: str
    terms: GrantTerms
    user: str
    rule_ids: _containers.RepeatedScalarFieldContainer[str]
    pattern: str
    workspace: str
    reviewers: _containers.RepeatedScalarFieldContainer[str]
    uses: int
    expire_time: _timestamp_pb2.Timestamp
    folder: str
    def __init__(self, id: _Optional[str] = ..., tool: _Optional[str] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ..., arguments_json: _Optional[str] = ..., terms: _Optional[_Union[GrantTerms, _Mapping]] = ..., user: _Optional[str] = ..., rule_ids: _Optional[_Iterable[str]] = ..., pattern: _Optional[str] = ..., workspace: _Optional[str] = ..., reviewers: _Optional[_Iterable[str]] = ..., uses: _Optional[int] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., folder: _Optional[str] = ...) -> None: ...

class CreateGrantRequest(_message.Message):
    __slots__ = ("grant",)
    GRANT_FIELD_NUMBER: _ClassVar[int]
    grant: Grant
    def __init__(self, grant: _Optional[_Union[Grant, _Mapping]] = ...) -> None: ...

class CreateGrantResponse(_message.Message):
    __slots__ = ("grant",)
    GRANT_FIELD_NUMBER: _ClassVar[int]
    grant: Grant
    def __init__(self, grant: _Optional[_Union[Grant, _Mapping]] = ...) -> None: ...

class ListGrantsRequest(_message.Message):
    __slots__ = ("agent", "session", "page_size", "page_token")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    agent: str
    session: str
    page_size: int
    page_token: str
    def __init__(self, agent: _Optional[str] = ..., session: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListGrantsResponse(_message.Message):
    __slots__ = ("grants", "next_page_token")
    GRANTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    grants: _containers.RepeatedCompositeFieldContainer[Grant]
    next_page_token: str
    def __init__(self, grants: _Optional[_Iterable[_Union[Grant, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class RevokeGrantRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class RevokeGrantResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Decision(_message.Message):
    __slots__ = ("decision_id", "time", "kind", "agent", "session", "user", "tool", "arguments", "verdict", "cause", "reason", "rule_ids", "approval_id", "grant_id", "votes", "approved_by", "result", "daemon", "policy_version")
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RULE_IDS_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    GRANT_ID_FIELD_NUMBER: _ClassVar[int]
    VOTES_FIELD_NUMBER: _ClassVar[int]
    APPROVED_BY_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    DAEMON_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    decision_id: str
    time: _timestamp_pb2.Timestamp
    kind: str
    agent: str
    session: str
    user: str
    tool: str
    arguments: str
    verdict: _gate_pb2.Verdict
    cause: _gate_pb2.Cause
    reason: str
    rule_ids: _containers.RepeatedScalarFieldContainer[str]
    approval_id: str
    grant_id: str
    votes: _containers.RepeatedCompositeFieldContainer[Vote]
    approved_by: _containers.RepeatedScalarFieldContainer[str]
    result: _gate_pb2.RunResult
    daemon: str
    policy_version: str
    def __init__(self, decision_id: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., kind: _Optional[str] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ..., user: _Optional[str] = ..., tool: _Optional[str] = ..., arguments: _Optional[str] = ..., verdict: _Optional[_Union[_gate_pb2.Verdict, str]] = ..., cause: _Optional[_Union[_gate_pb2.Cause, str]] = ..., reason: _Optional[str] = ..., rule_ids: _Optional[_Iterable[str]] = ..., approval_id: _Optional[str] = ..., grant_id: _Optional[str] = ..., votes: _Optional[_Iterable[_Union[Vote, _Mapping]]] = ..., approved_by: _Optional[_Iterable[str]] = ..., result: _Optional[_Union[_gate_pb2.RunResult, str]] = ..., daemon: _Optional[str] = ..., policy_version: _Optional[str] = ...) -> None: ...

class SearchDecisionsRequest(_message.Message):
    __slots__ = ("start_time", "end_time", "agent", "user", "tool", "rule_id", "reviewer", "verdict", "page_size", "page_token")
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    RULE_ID_FIELD_NUMBER: _ClassVar[int]
    REVIEWER_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    start_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    agent: str
    user: str
    tool: str
    rule_id: str
    reviewer: str
    verdict: _gate_pb2.Verdict
    page_size: int
    page_token: str
    def __init__(self, start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., agent: _Optional[str] = ..., user: _Optional[str] = ..., tool: _Optional[str] = ..., rule_id: _Optional[str] = ..., reviewer: _Optional[str] = ..., verdict: _Optional[_Union[_gate_pb2.Verdict, str]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class SearchDecisionsResponse(_message.Message):
    __slots__ = ("decisions", "next_page_token")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[Decision]
    next_page_token: str
    def __init__(self, decisions: _Optional[_Iterable[_Union[Decision, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...
