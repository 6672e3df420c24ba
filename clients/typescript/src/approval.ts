// What a reviewer's callback sees and says, and the messages of review.proto behind them.
import { invalid } from "./errors.js";
import { parse, parseObject, snapshot, snapshotObject, stringify } from "./json.js";
import { checkShape } from "./options.js";
import type { Field, Json, JsonObject, PlanDecision, Risk } from "./types.js";
import { date, duration, type Enum, FIELD_TYPES, fromEnum, type Judgement, judgement, RISKS, type Timestamp } from "./wire.js";

type Step = PlanDecision["steps"][number] & { description: string; tool: string; server: string; openArguments: string[] };

export interface Vote {
  reviewer: string;
  approved: boolean;
  reason: string;
  time: Date;
  /** The groups that the reviewer had when they voted. */
  groups: string[];
  /** This yes does not count toward `votesNeeded`, as when its reviewer has left the policy. */
  uncounted: boolean;
}

export type Approval = {
  id: string;
  revision: number;
  agent: string;
  session: string;
  user: string;
  risk?: Risk;
  /** Why a person is needed. */
  reason: string;
  /** What the gate read in the call. */
  operations: string[];
  /** The patterns that `remember.similar` would grant. */
  similar: string[];
  /** The values that a yes must supply. */
  fields: Field[];
  /** A yes must supply the result. */
  external: boolean;
  /** The result or the answers that an earlier voter supplied. */
  result?: Json;
  votes: Vote[];
  /** The last refusal of the same request, if there was one in the last week. */
  refusedBefore?: Vote;
  votesNeeded: number;
  expires: Date;
} & (
  | {
      kind: "call";
      tool: string;
      server: string;
      /** What would run, after rewrites and edits. */
      arguments: JsonObject;
      note: string;
      cwd: string;
      context: Record<string, string>;
    }
  | { kind: "plan"; title: string; steps: Step[] }
  | { kind: "question"; prompt: string }
);

export interface Answer {
  approve: boolean;
  reason?: string;
  /** The values of the approval's fields, or else a JSON merge patch on the call's arguments. */
  values?: object;
  /** For an external tool. */
  result?: unknown;
  /** Also lets later calls through. */
  remember?: { anyArguments?: boolean; anySession?: boolean; similar?: boolean; lifetimeMs?: number; maxUses?: number };
}

type From = { agent: string; session: string; user: string };

export type WireVote = Omit<Vote, "time"> & { time: Timestamp | null };

export interface WireApproval extends Pick<Approval, "id" | "revision" | "reason" | "operations" | "external" | "votesNeeded"> {
  canAnswer: boolean;
  abridged: boolean;
  votes: WireVote[];
  refusedBefore: WireVote | null;
  similar: string[];
  risk: Enum;
  fields: (Omit<Field, "type"> & { type: Enum })[];
  resultJson: string;
  effectiveArgumentsJson: string;
  expireTime: { seconds: number } | null;
  steps: Judgement[];
  call?: From & { tool: string; server: string; note: string; cwd: string; context: Record<string, string> };
  plan?: From & { title: string; steps: (Pick<Step, "description" | "tool" | "server" | "openArguments"> & { argumentsJson: string })[] };
  question?: From & { prompt: string };
}

export function readVote({ reviewer, approved, reason, time, groups, uncounted }: WireVote): Vote {
  return { reviewer, approved, reason, time: date(time), groups, uncounted };
}

export function readApproval(wire: WireApproval): Approval {
  const { id, revision, reason, operations, external, votesNeeded, call, plan, question } = wire;
  const common = ({ agent, session, user }: From) => ({
    ...{ id, revision, agent, session, user, reason, operations, external, votesNeeded },
    risk: fromEnum("RISK", wire.risk, RISKS),
    similar: wire.similar,
    fields: wire.fields.map((field) => ({ ...field, type: fromEnum("FIELD_TYPE", field.type, FIELD_TYPES) })),
    result: wire.resultJson ? parse(wire.resultJson) : undefined,
    votes: wire.votes.map(readVote),
    refusedBefore: wire.refusedBefore ? readVote(wire.refusedBefore) : undefined,
    expires: new Date((wire.expireTime?.seconds ?? 0) * 1000),
  });
  if (call) {
    const { tool, server, note, cwd, context } = call;
    return { kind: "call", ...common(call), tool, server, note, cwd, context, arguments: parseObject(wire.effectiveArgumentsJson) };
  }
  if (plan) {
    const steps = plan.steps.map(({ argumentsJson, ...step }, index) => {
      const judged = wire.steps[index] ?? { effect: 0, risk: 0, reason: "", argumentsJson: "" };
      return { ...step, ...judgement({ ...judged, argumentsJson: judged.argumentsJson || argumentsJson }) };
    });
    return { kind: "plan", ...common(plan), title: plan.title, steps };
  }
  if (question) return { kind: "question", ...common(question), prompt: question.prompt };
  throw invalid(`Approval ${id} is of a kind that this client does not know. Upgrade the package.`);
}

/** Only a real `true` approves: a truthy string or object is an error. */
export function resolveRequest(id: string, revision: number, given: boolean | Answer): object {
  const answer: Answer = typeof given === "boolean" ? { approve: given } : given;
  const result = answer?.result;
  checkShape("an answer", result === undefined ? answer : { ...answer, result: "" }, {
    approve: "boolean",
    reason: "string",
    values: "object",
    result: "string",
    remember: "object",
  });
  const { approve, reason, values, remember } = answer;
  if (typeof approve !== "boolean") throw invalid("An answer needs `approve`, true or false.");
  return {
    id,
    revision,
    approve,
    reason,
    valuesJson: values && stringify(snapshotObject(values, "values")),
    resultJson: result === undefined ? undefined : stringify(snapshot(result, "result")),
    remember: remember && grantTerms(remember),
  };
}

function grantTerms(terms: NonNullable<Answer["remember"]>): object {
  checkShape("remember", terms, { anyArguments: "boolean", anySession: "boolean", similar: "boolean", lifetimeMs: "number", maxUses: "number" });
  const { lifetimeMs, maxUses } = terms;
  // On the wire, 0.5 or 2 ** 32 would become 0, which means no limit.
  if (maxUses !== undefined && !(Number.isInteger(maxUses) && maxUses >= 1 && maxUses < 2 ** 32)) {
    throw invalid("`maxUses` must be a positive integer. Leave it out for no limit.");
  }
  if (lifetimeMs !== undefined && !(Number.isSafeInteger(lifetimeMs) && lifetimeMs > 0)) {
    throw invalid("`lifetimeMs` must be a positive integer.");
  }
  return { ...terms, lifetime: lifetimeMs && duration(lifetimeMs) };
}
