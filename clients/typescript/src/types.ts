/** A JSON value. An integer that a `number` cannot hold exactly is a `bigint`. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [name: string]: Json };

export type Risk = "low" | "medium" | "high" | "critical";
export type Effect = "allow" | "ask" | "deny";
export type Stage = "input" | "output" | "result";
export type RunResult = "succeeded" | "failed" | "not_run";
export type Duty = "apply_changed_arguments" | "use_handled_results" | "check_input" | "check_output" | "check_results";

/** Who calls, and from where. Take none of it from the model. */
export interface Caller {
  /** Default: a random name for this process. */
  session?: string;
  user?: string;
  context?: Record<string, string>;
  /** Default: the process's, at each call. For any of the three folders, `""` sends none. */
  cwd?: string;
  /** Default: `cwd` if that is given, or else the process's when the gate was made. */
  workspace?: string;
  /** Default: the user's. */
  home?: string;
}

/**
 * Paths of PEM files, for an address with `https://`. Each is read once, and `""` takes none.
 * `NODE_EXTRA_CA_CERTS` and `NODE_TLS_REJECT_UNAUTHORIZED` have no effect.
 */
export interface TlsOptions {
  /** The only authorities to trust. Default: `ASKFIRST_CA_CERT`, or the system's. */
  caCert?: string;
  /** Default: `ASKFIRST_CLIENT_CERT`. */
  clientCert?: string;
  /** Default: `ASKFIRST_CLIENT_KEY`. */
  clientKey?: string;
}

export interface GateOptions extends Caller, TlsOptions {
  agent?: string;
  /** `HOST:PORT`, `https://HOST:PORT` or `unix:PATH`. Default: `ASKFIRST_ADDR`, or `127.0.0.1:7410`. */
  address?: string;
  /** Default: `ASKFIRST_AGENT_TOKEN`. */
  token?: string;
  /** How long to try a daemon that is down. Default: 2 seconds. */
  connectTimeoutMs?: number;
  /** How long a call that is under way waits for the daemon to come back. Default: 60 seconds. */
  restartTimeoutMs?: number;
  /** Each check of a call first looks for symbolic links and protected files, so the tools must run on this file system. */
  look?: boolean;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** Bounds the wait for askfirst and for people. It does not bound the tool. */
  timeoutMs?: number;
}

export interface GuardOptions {
  /** The tool's name in the policy. Default: the function's name. */
  name?: string;
  server?: string;
  /** Raises the tool's risk to at least this. */
  risk?: Risk;
  timeoutMs?: number;
  /** A JSON Schema of the arguments. Its defaults are filled in before the check. */
  schema?: object;
}

/**
 * The function gets a copy of the checked arguments, and no other value of the caller's but the signal. Arguments that
 * are not plain JSON, such as a `Date`, are refused. Under result guards, its result must be `undefined` or JSON, and
 * may hold dates.
 */
export type Guardable<Args, Result> = (args: Args, options: { signal?: AbortSignal }) => Result;
export type Guarded<Args, Result> = (
  ...call: unknown extends Args ? [args?: object, options?: CallOptions] : [args: Args, options?: CallOptions]
) => Promise<Awaited<Result>>;

export interface ToolCall {
  tool: string;
  arguments?: object;
  server?: string;
  callId?: string;
  minRisk?: Risk;
  requireApproval?: boolean;
  note?: string;
  links?: Link[];
  /** The daemon repeats its answer for the same id, so never use one for two runs of a tool. Default: a random one. */
  requestId?: string;
}

/** Where a path from `listPaths` really leads. */
export interface Link {
  path: string;
  /** An absolute path without links, or `""` if that cannot be told. */
  target: string;
}

interface Outcome {
  /** Such as `rule`, `approved` or `expired`. */
  cause: string;
  reason: string;
  approvalId: string;
}

interface Logged {
  decisionId: string;
  policyVersion: string;
}

export type Decision = Outcome &
  Logged & { risk?: Risk; ruleIds: string[] } & (
    | { verdict: "allow" | "deny" | "pending" }
    | { verdict: "allow_changed"; arguments: JsonObject }
    | { verdict: "handled"; result: Json }
  );

export interface Plan {
  title?: string;
  steps: { description?: string; tool?: string; server?: string; arguments?: object; openArguments?: string[] }[];
}

export interface PlanDecision extends Outcome, Logged {
  verdict: "allow" | "deny" | "pending";
  steps: { effect?: Effect; risk?: Risk; reason: string; arguments?: JsonObject }[];
}

export interface Content {
  stage: Stage;
  text: string;
  /** Says that `text` is one JSON value. The masked text is then JSON of the same shape. */
  isJson?: boolean;
  tool?: string;
  server?: string;
}

export interface ContentDecision extends Logged {
  verdict: "allow" | "allow_changed" | "deny";
  /** The text to use. Empty after a deny. */
  text: string;
  reason: string;
  detected: string[];
  ruleIds: string[];
}

export interface Field {
  name: string;
  type?: "string" | "integer" | "number" | "boolean" | "list" | "object";
  description?: string;
  choices?: { label: string; description?: string }[];
  optional?: boolean;
}

export interface Question {
  prompt: string;
  fields?: Field[];
  route?: string;
}

export type Reply = Outcome & ({ verdict: "handled"; answers: JsonObject } | { verdict: "deny" | "pending" });

export interface PolicyDescription {
  policyVersion: string;
  duties: Duty[];
  tools: {
    tool: string;
    risk?: Risk;
    effect?: Effect;
    /** The policy denies every call of it by this agent, so a model need not be offered it. A freeze does not count. */
    alwaysDenied: boolean;
  }[];
}

/** It is never permission to run a call. After `approved`, check the call again to collect the yes. */
export interface ApprovalState {
  state: "pending" | "approved" | "refused" | "expired" | "cancelled";
  /** It is pending, or holds a yes that has not been collected. */
  isOpen: boolean;
  /** Why it let nothing through, if that is so. */
  reason: string;
  votes: number;
  votesNeeded: number;
  /** While it is open: when it expires, or when its yes lapses. */
  expires?: Date;
}

export interface Cleared {
  grantsDropped: number;
  approvalsCancelled: number;
}
