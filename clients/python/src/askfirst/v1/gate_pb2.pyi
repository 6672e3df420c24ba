from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_ALLOW: _ClassVar[Verdict]
    VERDICT_DENY: _ClassVar[Verdict]
    VERDICT_PENDING: _ClassVar[Verdict]
    VERDICT_ALLOW_CHANGED: _ClassVar[Verdict]
    VERDICT_HANDLED: _ClassVar[Verdict]
    VERDICT_ASK_IN_HOST: _ClassVar[Verdict]

class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CAUSE_UNSPECIFIED: _ClassVar[Cause]
    CAUSE_RISK_TIER: _ClassVar[Cause]
    CAUSE_ALLOWED_TOOL: _ClassVar[Cause]
    CAUSE_BLOCKED_TOOL: _ClassVar[Cause]
    CAUSE_BLOCKED_PATTERN: _ClassVar[Cause]
    CAUSE_RULE: _ClassVar[Cause]
    CAUSE_LIMIT: _ClassVar[Cause]
    CAUSE_GUARD: _ClassVar[Cause]
    CAUSE_UNREADABLE: _ClassVar[Cause]
    CAUSE_REQUESTED: _ClassVar[Cause]
    CAUSE_APPROVED: _ClassVar[Cause]
    CAUSE_REFUSED: _ClassVar[Cause]
    CAUSE_EXPIRED: _ClassVar[Cause]
    CAUSE_CANCELLED: _ClassVar[Cause]
    CAUSE_GRANT: _ClassVar[Cause]
    CAUSE_PLAN: _ClassVar[Cause]
    CAUSE_UNATTENDED: _ClassVar[Cause]
    CAUSE_OPERATOR: _ClassVar[Cause]

class Risk(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RISK_UNSPECIFIED: _ClassVar[Risk]
    RISK_LOW: _ClassVar[Risk]
    RISK_MEDIUM: _ClassVar[Risk]
    RISK_HIGH: _ClassVar[Risk]
    RISK_CRITICAL: _ClassVar[Risk]

class Effect(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EFFECT_UNSPECIFIED: _ClassVar[Effect]
    EFFECT_ALLOW: _ClassVar[Effect]
    EFFECT_ASK: _ClassVar[Effect]
    EFFECT_DENY: _ClassVar[Effect]

class Stage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STAGE_UNSPECIFIED: _ClassVar[Stage]
    STAGE_INPUT: _ClassVar[Stage]
    STAGE_OUTPUT: _ClassVar[Stage]
    STAGE_RESULT: _ClassVar[Stage]

class FieldType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FIELD_TYPE_UNSPECIFIED: _ClassVar[FieldType]
    FIELD_TYPE_STRING: _ClassVar[FieldType]
    FIELD_TYPE_INTEGER: _ClassVar[FieldType]
    FIELD_TYPE_NUMBER: _ClassVar[FieldType]
    FIELD_TYPE_BOOLEAN: _ClassVar[FieldType]
    FIELD_TYPE_LIST: _ClassVar[FieldType]
    FIELD_TYPE_OBJECT: _ClassVar[FieldType]

class Duty(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DUTY_UNSPECIFIED: _ClassVar[Duty]
    DUTY_APPLY_CHANGED_ARGUMENTS: _ClassVar[Duty]
    DUTY_USE_HANDLED_RESULTS: _ClassVar[Duty]
    DUTY_CHECK_INPUT: _ClassVar[Duty]
    DUTY_CHECK_OUTPUT: _ClassVar[Duty]
    DUTY_CHECK_RESULTS: _ClassVar[Duty]

class RunResult(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RUN_RESULT_UNSPECIFIED: _ClassVar[RunResult]
    RUN_RESULT_SUCCEEDED: _ClassVar[RunResult]
    RUN_RESULT_FAILED: _ClassVar[RunResult]
    RUN_RESULT_NOT_RUN: _ClassVar[RunResult]
VERDICT_UNSPECIFIED: Verdict
VERDICT_ALLOW: Verdict
VERDICT_DENY: Verdict
VERDICT_PENDING: Verdict
VERDICT_ALLOW_CHANGED: Verdict
VERDICT_HANDLED: Verdict
VERDICT_ASK_IN_HOST: Verdict
CAUSE_UNSPECIFIED: Cause
CAUSE_RISK_TIER: Cause
CAUSE_ALLOWED_TOOL: Cause
CAUSE_BLOCKED_TOOL: Cause
CAUSE_BLOCKED_PATTERN: Cause
CAUSE_RULE: Cause
CAUSE_LIMIT: Cause
CAUSE_GUARD: Cause
CAUSE_UNREADABLE: Cause
CAUSE_REQUESTED: Cause
CAUSE_APPROVED: Cause
CAUSE_REFUSED: Cause
CAUSE_EXPIRED: Cause
CAUSE_CANCELLED: Cause
CAUSE_GRANT: Cause
CAUSE_PLAN: Cause
CAUSE_UNATTENDED: Cause
CAUSE_OPERATOR: Cause
RISK_UNSPECIFIED: Risk
RISK_LOW: Risk
RISK_MEDIUM: Risk
RISK_HIGH: Risk
RISK_CRITICAL: Risk
EFFECT_UNSPECIFIED: Effect
EFFECT_ALLOW: Effect
EFFECT_ASK: Effect
EFFECT_DENY: Effect
STAGE_UNSPECIFIED: Stage
STAGE_INPUT: Stage
STAGE_OUTPUT: Stage
STAGE_RESULT: Stage
FIELD_TYPE_UNSPECIFIED: FieldType
FIELD_TYPE_STRING: FieldType
FIELD_TYPE_INTEGER: FieldType
FIELD_TYPE_NUMBER: FieldType
FIELD_TYPE_BOOLEAN: FieldType
FIELD_TYPE_LIST: FieldType
FIELD_TYPE_OBJECT: FieldType
DUTY_UNSPECIFIED: Duty
DUTY_APPLY_CHANGED_ARGUMENTS: Duty
DUTY_USE_HANDLED_RESULTS: Duty
DUTY_CHECK_INPUT: Duty
DUTY_CHECK_OUTPUT: Duty
DUTY_CHECK_RESULTS: Duty
RUN_RESULT_UNSPECIFIED: RunResult
RUN_RESULT_SUCCEEDED: RunResult
RUN_RESULT_FAILED: RunResult
RUN_RESULT_NOT_RUN: RunResult

class CheckToolCallRequest(_message.Message):
    __slots__ = ("tool", "arguments_json", "agent", "session", "user", "server", "cwd", "workspace", "home", "call_id", "min_risk", "require_approval", "wait", "note", "context", "links", "findings", "can_ask_in_host", "withdraw_on_cancel", "handover", "request_id")
    class ContextEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SERVER_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    HOME_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    MIN_RISK_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_APPROVAL_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    CAN_ASK_IN_HOST_FIELD_NUMBER: _ClassVar[int]
    WITHDRAW_ON_CANCEL_FIELD_NUMBER: _ClassVar[int]
    HANDOVER_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    tool: str
    arguments_json: str
    agent: str
    session: str
    user: str
    server: str
    cwd: str
    workspace: str
    home: str
    call_id: str
    min_risk: Risk
    require_approval: bool
    wait: _duration_pb2.Duration
    note: str
    context: _containers.ScalarMap[str, str]
    links: _containers.RepeatedCompositeFieldContainer[Link]
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    can_ask_in_host: bool
    withdraw_on_cancel: bool
    handover: Handover
    request_id: str
    def __init__(self, tool: _Optional[str] = ..., arguments_json: _Optional[str] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ..., user: _Optional[str] = ..., server: _Optional[str] = ..., cwd: _Optional[str] = ..., workspace: _Optional[str] = ..., home: _Optional[str] = ..., call_id: _Optional[str] = ..., min_risk: _Optional[_Union[Risk, str]] = ..., require_approval: bool = ..., wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., note: _Optional[str] = ..., context: _Optional[_Mapping[str, str]] = ..., links: _Optional[_Iterable[_Union[Link, _Mapping]]] = ..., findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ..., can_ask_in_host: bool = ..., withdraw_on_cancel: bool = ..., handover: _Optional[_Union[Handover, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class Handover(_message.Message):
    __slots__ = ("id", "arguments_json")
    ID_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    id: str
    arguments_json: str
    def __init__(self, id: _Optional[str] = ..., arguments_json: _Optional[str] = ...) -> None: ...

class Link(_message.Message):
    __slots__ = ("path", "target")
    PATH_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    path: str
    target: str
    def __init__(self, path: _Optional[str] = ..., target: _Optional[str] = ...) -> None: ...

class ListPathsRequest(_message.Message):
    __slots__ = ("call",)
    CALL_FIELD_NUMBER: _ClassVar[int]
    call: CheckToolCallRequest
    def __init__(self, call: _Optional[_Union[CheckToolCallRequest, _Mapping]] = ...) -> None: ...

class ListPathsResponse(_message.Message):
    __slots__ = ("paths", "looks")
    PATHS_FIELD_NUMBER: _ClassVar[int]
    LOOKS_FIELD_NUMBER: _ClassVar[int]
    paths: _containers.RepeatedScalarFieldContainer[str]
    looks: _containers.RepeatedCompositeFieldContainer[Look]
    def __init__(self, paths: _Optional[_Iterable[str]] = ..., looks: _Optional[_Iterable[_Union[Look, _Mapping]]] = ...) -> None: ...

class Look(_message.Message):
    __slots__ = ("id", "folder", "depth", "opened", "protected", "texts", "follows_links", "skips_hidden", "skips_ignored")
    ID_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    PROTECTED_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    FOLLOWS_LINKS_FIELD_NUMBER: _ClassVar[int]
    SKIPS_HIDDEN_FIELD_NUMBER: _ClassVar[int]
    SKIPS_IGNORED_FIELD_NUMBER: _ClassVar[int]
    id: str
    folder: str
    depth: int
    opened: str
    protected: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    follows_links: bool
    skips_hidden: bool
    skips_ignored: bool
    def __init__(self, id: _Optional[str] = ..., folder: _Optional[str] = ..., depth: _Optional[int] = ..., opened: _Optional[str] = ..., protected: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., follows_links: bool = ..., skips_hidden: bool = ..., skips_ignored: bool = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ("look_id", "files", "complete")
    LOOK_ID_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    look_id: str
    files: _containers.RepeatedScalarFieldContainer[str]
    complete: bool
    def __init__(self, look_id: _Optional[str] = ..., files: _Optional[_Iterable[str]] = ..., complete: bool = ...) -> None: ...

class CheckToolCallResponse(_message.Message):
    __slots__ = ("verdict", "cause", "reason", "risk", "rule_ids", "arguments_json", "result_json", "approval_id", "decision_id", "policy_version")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    RULE_IDS_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    RESULT_JSON_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    cause: Cause
    reason: str
    risk: Risk
    rule_ids: _containers.RepeatedScalarFieldContainer[str]
    arguments_json: str
    result_json: str
    approval_id: str
    decision_id: str
    policy_version: str
    def __init__(self, verdict: _Optional[_Union[Verdict, str]] = ..., cause: _Optional[_Union[Cause, str]] = ..., reason: _Optional[str] = ..., risk: _Optional[_Union[Risk, str]] = ..., rule_ids: _Optional[_Iterable[str]] = ..., arguments_json: _Optional[str] = ..., result_json: _Optional[str] = ..., approval_id: _Optional[str] = ..., decision_id: _Optional[str] = ..., policy_version: _Optional[str] = ...) -> None: ...

class CheckPlanRequest(_message.Message):
    __slots__ = ("title", "steps", "agent", "session", "user", "cwd", "workspace", "home", "wait", "context")
    class ContextEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TITLE_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    HOME_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    title: str
    steps: _containers.RepeatedCompositeFieldContainer[PlanStep]
    agent: str
    session: str
    user: str
    cwd: str
    workspace: str
    home: str
    wait: _duration_pb2.Duration
    context: _containers.ScalarMap[str, str]
    def __init__(self, title: _Optional[str] = ..., steps: _Optional[_Iterable[_Union[PlanStep, _Mapping]]] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ..., user: _Optional[str] = ..., cwd: _Optional[str] = ..., workspace: _Optional[str] = ..., home: _Optional[str] = ..., wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., context: _Optional[_Mapping[str, str]] = ...) -> None: ...

class PlanStep(_message.Message):
    __slots__ = ("description", "tool", "server", "arguments_json", "open_arguments")
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    SERVER_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    OPEN_ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    description: str
    tool: str
    server: str
    arguments_json: str
    open_arguments: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, description: _Optional[str] = ..., tool: _Optional[str] = ..., server: _Optional[str] = ..., arguments_json: _Optional[str] = ..., open_arguments: _Optional[_Iterable[str]] = ...) -> None: ...

class CheckPlanResponse(_message.Message):
    __slots__ = ("verdict", "cause", "reason", "steps", "approval_id", "decision_id", "policy_version")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    cause: Cause
    reason: str
    steps: _containers.RepeatedCompositeFieldContainer[StepJudgement]
    approval_id: str
    decision_id: str
    policy_version: str
    def __init__(self, verdict: _Optional[_Union[Verdict, str]] = ..., cause: _Optional[_Union[Cause, str]] = ..., reason: _Optional[str] = ..., steps: _Optional[_Iterable[_Union[StepJudgement, _Mapping]]] = ..., approval_id: _Optional[str] = ..., decision_id: _Optional[str] = ..., policy_version: _Optional[str] = ...) -> None: ...

class StepJudgement(_message.Message):
    __slots__ = ("effect", "risk", "reason", "arguments_json")
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_JSON_FIELD_NUMBER: _ClassVar[int]
    effect: Effect
    risk: Risk
    reason: str
    arguments_json: str
    def __init__(self, effect: _Optional[_Union[Effect, str]] = ..., risk: _Optional[_Union[Risk, str]] = ..., reason: _Optional[str] = ..., arguments_json: _Optional[str] = ...) -> None: ...

class CheckContentRequest(_message.Message):
    __slots__ = ("stage", "text", "agent", "session", "tool", "server", "is_json")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    SERVER_FIELD_NUMBER: _ClassVar[int]
    IS_JSON_FIELD_NUMBER: _ClassVar[int]
    stage: Stage
    text: str
    agent: str
    session: str
    tool: str
    server: str
    is_json: bool
    def __init__(self, stage: _Optional[_Union[Stage, str]] = ..., text: _Optional[str] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ..., tool: _Optional[str] = ..., server: _Optional[str] = ..., is_json: bool = ...) -> None: ...

class CheckContentResponse(_message.Message):
    __slots__ = ("verdict", "text", "reason", "detected", "rule_ids", "decision_id", "policy_version")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DETECTED_FIELD_NUMBER: _ClassVar[int]
    RULE_IDS_FIELD_NUMBER: _ClassVar[int]
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    text: str
    reason: str
    detected: _containers.RepeatedScalarFieldContainer[str]
    rule_ids: _containers.RepeatedScalarFieldContainer[str]
    decision_id: str
    policy_version: str
    def __init__(self, verdict: _Optional[_Union[Verdict, str]] = ..., text: _Optional[str] = ..., reason: _Optional[str] = ..., detected: _Optional[_Iterable[str]] = ..., rule_ids: _Optional[_Iterable[str]] = ..., decision_id: _Optional[str] = ..., policy_version: _Optional[str] = ...) -> None: ...

class AskHumanRequest(_message.Message):
    __slots__ = ("prompt", "fields", "agent", "session", "user", "route", "wait")
    PROMPT_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    ROUTE_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    prompt: str
    fields: _containers.RepeatedCompositeFieldContainer[Field]
    agent: str
    session: str
    user: str
    route: str
    wait: _duration_pb2.Duration
    def __init__(self, prompt: _Optional[str] = ..., fields: _Optional[_Iterable[_Union[Field, _Mapping]]] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ..., user: _Optional[str] = ..., route: _Optional[str] = ..., wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Field(_message.Message):
    __slots__ = ("name", "type", "description", "choices", "optional")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: FieldType
    description: str
    choices: _containers.RepeatedCompositeFieldContainer[Choice]
    optional: bool
    def __init__(self, name: _Optional[str] = ..., type: _Optional[_Union[FieldType, str]] = ..., description: _Optional[str] = ..., choices: _Optional[_Iterable[_Union[Choice, _Mapping]]] = ..., optional: bool = ...) -> None: ...

class Choice(_message.Message):
    __slots__ = ("label", "description")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    label: str
    description: str
    def __init__(self, label: _Optional[str] = ..., description: _Optional[str] = ...) -> None: ...

class AskHumanResponse(_message.Message):
    __slots__ = ("verdict", "cause", "reason", "answers_json", "approval_id")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_JSON_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    verdict: Verdict
    cause: Cause
    reason: str
    answers_json: str
    approval_id: str
    def __init__(self, verdict: _Optional[_Union[Verdict, str]] = ..., cause: _Optional[_Union[Cause, str]] = ..., reason: _Optional[str] = ..., answers_json: _Optional[str] = ..., approval_id: _Optional[str] = ...) -> None: ...

class DescribePolicyRequest(_message.Message):
    __slots__ = ("agent", "tools")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    tools: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, agent: _Optional[str] = ..., tools: _Optional[_Iterable[str]] = ...) -> None: ...

class DescribePolicyResponse(_message.Message):
    __slots__ = ("policy_version", "duties", "tools")
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    DUTIES_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    policy_version: str
    duties: _containers.RepeatedScalarFieldContainer[Duty]
    tools: _containers.RepeatedCompositeFieldContainer[ToolDescription]
    def __init__(self, policy_version: _Optional[str] = ..., duties: _Optional[_Iterable[_Union[Duty, str]]] = ..., tools: _Optional[_Iterable[_Union[ToolDescription, _Mapping]]] = ...) -> None: ...

class ToolDescription(_message.Message):
    __slots__ = ("tool", "risk", "effect", "always_denied")
    TOOL_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    ALWAYS_DENIED_FIELD_NUMBER: _ClassVar[int]
    tool: str
    risk: Risk
    effect: Effect
    always_denied: bool
    def __init__(self, tool: _Optional[str] = ..., risk: _Optional[_Union[Risk, str]] = ..., effect: _Optional[_Union[Effect, str]] = ..., always_denied: bool = ...) -> None: ...

class ClearApprovalsRequest(_message.Message):
    __slots__ = ("agent", "session", "approval_id")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    agent: str
    session: str
    approval_id: str
    def __init__(self, agent: _Optional[str] = ..., session: _Optional[str] = ..., approval_id: _Optional[str] = ...) -> None: ...

class ClearApprovalsResponse(_message.Message):
    __slots__ = ("grants_dropped", "approvals_cancelled")
    GRANTS_DROPPED_FIELD_NUMBER: _ClassVar[int]
    APPROVALS_CANCELLED_FIELD_NUMBER: _ClassVar[int]
    grants_dropped: int
    approvals_cancelled: int
    def __init__(self, grants_dropped: _Optional[int] = ..., approvals_cancelled: _Optional[int] = ...) -> None: ...

class ReportOutcomeRequest(_message.Message):
    __slots__ = ("decision_id", "agent", "session", "result")
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    decision_id: str
    agent: str
    session: str
    result: RunResult
    def __init__(self, decision_id: _Optional[str] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ..., result: _Optional[_Union[RunResult, str]] = ...) -> None: ...

class ReportOutcomeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetApprovalStateRequest(_message.Message):
    __slots__ = ("approval_id", "agent", "session")
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    approval_id: str
    agent: str
    session: str
    def __init__(self, approval_id: _Optional[str] = ..., agent: _Optional[str] = ..., session: _Optional[str] = ...) -> None: ...

class GetApprovalStateResponse(_message.Message):
    __slots__ = ("state", "is_open", "reason", "votes", "votes_needed", "expire_time")
    STATE_FIELD_NUMBER: _ClassVar[int]
    IS_OPEN_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    VOTES_FIELD_NUMBER: _ClassVar[int]
    VOTES_NEEDED_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    state: str
    is_open: bool
    reason: str
    votes: int
    votes_needed: int
    expire_time: _timestamp_pb2.Timestamp
    def __init__(self, state: _Optional[str] = ..., is_open: bool = ..., reason: _Optional[str] = ..., votes: _Optional[int] = ..., votes_needed: _Optional[int] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...
