// Between the public types and the messages of gate.proto. Whatever is not understood is an error.
import { invalid, unusable } from "./errors.js";
import { parse, parseObject, snapshotObject, stringify } from "./json.js";
import { checkShape } from "./options.js";
import type * as api from "./types.js";

/** An enum's name, or its number if this client does not know it. */
export type Enum = string | number;

export type Timestamp = { seconds: number; nanos: number };

export interface Waited {
  verdict: Enum;
  cause: Enum;
  reason: string;
  approvalId: string;
}

interface Logged {
  decisionId: string;
  policyVersion: string;
}

export interface Judgement {
  effect: Enum;
  risk: Enum;
  reason: string;
  argumentsJson: string;
}

export type CallRequest = Omit<api.ToolCall, "arguments" | "minRisk"> & { minRisk?: Enum; argumentsJson: string; links: api.Link[]; findings?: Finding[] };

export interface Look {
  id: string;
  folder: string;
  depth: number;
  opened: string;
  protected: string;
  texts: string[];
  followsLinks: boolean;
  skipsHidden: boolean;
}

export interface Finding {
  lookId: string;
  files: string[];
  complete: boolean;
}

export type PathsResponse = { paths: string[]; looks: Look[] };
export type CallResponse = Waited & Logged & { risk: Enum; ruleIds: string[]; argumentsJson: string; resultJson: string };
export type PlanResponse = Waited & Logged & { steps: Judgement[] };
export type QuestionResponse = Waited & { answersJson: string };
export type ContentResponse = Omit<api.ContentDecision, "verdict"> & { verdict: Enum };
export type StateResponse = Omit<api.ApprovalState, "expires"> & { expireTime: Timestamp | null };
export type PolicyResponse = {
  policyVersion: string;
  duties: Enum[];
  tools: { tool: string; risk: Enum; effect: Enum; alwaysDenied: boolean }[];
};

export const RISKS = ["low", "medium", "high", "critical"] as const;
export const FIELD_TYPES = ["string", "integer", "number", "boolean", "list", "object"] as const;
export const VERDICTS = ["allow", "deny", "pending", "allow_changed", "handled"] as const;
export const RUN_RESULTS = ["succeeded", "failed", "not_run"] as const;
const EFFECTS = ["allow", "ask", "deny"] as const;
const STAGES = ["input", "output", "result"] as const;
const DUTIES = ["apply_changed_arguments", "use_handled_results", "check_input", "check_output", "check_results"] as const;

export function toEnum(prefix: string, value: string | undefined, known: readonly string[]): string | undefined {
  if (value === undefined) return undefined;
  if (!known.includes(value)) throw invalid(`${JSON.stringify(value)} is not one of ${known.join(", ")}.`);
  return `${prefix}_${value.toUpperCase()}`;
}

export function fromEnum<Name extends string>(prefix: string, value: Enum, known: readonly Name[]): Name | undefined {
  return known.find((name) => value === `${prefix}_${name.toUpperCase()}`);
}

function required<Name extends string>(prefix: string, value: Enum, known: readonly Name[]): Name {
  const name = fromEnum(prefix, value, known);
  if (!name) throw unusable(`the unknown ${prefix.toLowerCase()} ${value}`);
  return name;
}

export function duration(ms: number): { seconds: number; nanos: number } {
  return { seconds: Math.floor(ms / 1000), nanos: Math.floor(ms % 1000) * 1e6 };
}

export function timestamp(time: Date): Timestamp {
  const seconds = Math.floor(time.getTime() / 1000);
  return { seconds, nanos: (time.getTime() - seconds * 1000) * 1e6 };
}

export function date(time: Timestamp | null): Date {
  return new Date(time ? time.seconds * 1000 + Math.floor(time.nanos / 1e6) : 0);
}

function argumentsJson(args: object | undefined): string {
  return stringify(snapshotObject(args, "arguments"));
}

export function callRequest(call: api.ToolCall): CallRequest {
  checkShape("a tool call", call, {
    tool: "string",
    arguments: "object",
    server: "string",
    callId: "string",
    minRisk: "string",
    requireApproval: "boolean",
    note: "string",
    links: "object",
    requestId: "string",
  });
  const { tool, server, callId, requireApproval, note, requestId } = call;
  const minRisk = toEnum("RISK", call.minRisk, RISKS);
  return { tool, server, callId, requireApproval, note, requestId, minRisk, links: links(call.links), argumentsJson: argumentsJson(call.arguments) };
}

function links(given: api.Link[] = []): api.Link[] {
  if (!Array.isArray(given)) throw invalid("`links` must be an array of { path, target }.");
  return Array.from(given, (link) => {
    checkShape("a link", link, { path: "string", target: "string" });
    const { path, target } = link;
    if (!path || target === undefined) throw invalid("A link needs a `path` and a `target`.");
    return { path, target };
  });
}

export function planRequest(plan: api.Plan): object {
  checkShape("a plan", plan, { title: "string", steps: "object" });
  const steps = plan.steps.map((step) => {
    checkShape("a step", step, {
      description: "string",
      tool: "string",
      server: "string",
      arguments: "object",
      openArguments: "object",
    });
    const { arguments: args, ...rest } = step;
    return { ...structuredClone(rest), argumentsJson: args && argumentsJson(args) };
  });
  return { title: plan.title, steps };
}

export function contentRequest(content: api.Content): object {
  checkShape("content", content, { stage: "string", text: "string", isJson: "boolean", tool: "string", server: "string" });
  if (content.text === undefined) throw invalid("Content needs a `text`.");
  return { ...content, text: content.text.toWellFormed(), stage: toEnum("STAGE", content.stage, STAGES) };
}

export function questionRequest(question: api.Question): object {
  checkShape("a question", question, { prompt: "string", fields: "object", route: "string" });
  const fields = question.fields?.map((field) => {
    checkShape("a field", field, { name: "string", type: "string", description: "string", choices: "object", optional: "boolean" });
    return { ...structuredClone(field), type: toEnum("FIELD_TYPE", field.type, FIELD_TYPES) };
  });
  return { ...question, fields };
}

export function outcomeRequest(decisionId: string, result: api.RunResult): object {
  if (result === undefined) throw invalid(`A report needs a result: ${RUN_RESULTS.join(", ")}.`);
  return { decisionId: id("decisionId", decisionId), result: toEnum("RUN_RESULT", result, RUN_RESULTS) };
}

export function id(name: string, value: string): string {
  if (typeof value !== "string" || !value) throw invalid(`Pass the decision's \`${name}\`, a string that is not empty.`);
  return value;
}

export function approvalState({ expireTime, ...state }: StateResponse): api.ApprovalState {
  return { ...state, expires: expireTime ? date(expireTime) : undefined };
}

export function causeName(cause: Enum): string {
  return String(cause).replace("CAUSE_", "").toLowerCase();
}

function outcome({ cause, reason, approvalId }: Waited): { cause: string; reason: string; approvalId: string } {
  return { cause: causeName(cause), reason, approvalId };
}

export function decision(response: CallResponse): api.Decision {
  const verdict = required("VERDICT", response.verdict, VERDICTS);
  const { ruleIds, decisionId, policyVersion } = response;
  const common = { ...outcome(response), risk: fromEnum("RISK", response.risk, RISKS), ruleIds, decisionId, policyVersion };
  if (verdict === "allow_changed") return { verdict, ...common, arguments: parseObject(response.argumentsJson) };
  if (verdict === "handled") return { verdict, ...common, result: parse(response.resultJson) };
  return { verdict, ...common };
}

export function judgement(step: Judgement): api.PlanDecision["steps"][number] {
  return {
    effect: fromEnum("EFFECT", step.effect, EFFECTS),
    risk: fromEnum("RISK", step.risk, RISKS),
    reason: step.reason,
    arguments: step.argumentsJson ? parseObject(step.argumentsJson) : undefined,
  };
}

export function planDecision(response: PlanResponse): api.PlanDecision {
  const verdict = required("VERDICT", response.verdict, ["allow", "deny", "pending"]);
  const { decisionId, policyVersion } = response;
  return { verdict, ...outcome(response), steps: response.steps.map(judgement), decisionId, policyVersion };
}

export function contentDecision(response: ContentResponse, sent: string): api.ContentDecision {
  const verdict = required("VERDICT", response.verdict, ["allow", "allow_changed", "deny"]);
  return { ...response, verdict, text: { allow: sent, allow_changed: response.text, deny: "" }[verdict] };
}

export function reply(response: QuestionResponse): api.Reply {
  const verdict = required("VERDICT", response.verdict, ["handled", "deny", "pending"]);
  if (verdict === "handled") return { verdict, ...outcome(response), answers: parseObject(response.answersJson) };
  return { verdict, ...outcome(response) };
}

export function policyDescription(response: PolicyResponse): api.PolicyDescription {
  return {
    policyVersion: response.policyVersion,
    duties: response.duties.map((duty) => required("DUTY", duty, DUTIES)),
    tools: response.tools.map(({ tool, risk, effect, alwaysDenied }) => ({
      tool,
      alwaysDenied,
      risk: fromEnum("RISK", risk, RISKS),
      effect: fromEnum("EFFECT", effect, EFFECTS),
    })),
  };
}
