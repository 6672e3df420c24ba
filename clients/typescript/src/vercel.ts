// Tools of the Vercel AI SDK. Only their shape is used, so the package does not depend on `ai`.
import { type Client, clients } from "./client.js";
import { guardText, guardValue } from "./content.js";
import { type Clearance, clear, run } from "./enforce.js";
import { Denied, GateError, invalid, UnmetDuty } from "./errors.js";
import type { Gate } from "./gate.js";
import { checkShape } from "./options.js";
import { observe } from "./outcome.js";
import type { Duty, Json } from "./types.js";

const FRAMEWORK = "the Vercel AI SDK wrapper";
const STAGES = ["input", "output"] as const;
const HOW_TO_CHECK = {
  input: 'Put each prompt through gate.guardText("input", text)',
  output: 'Put each answer through gate.guardText("output", text) or gate.guardStream(textStream)',
};

export interface GuardToolsOptions {
  /** The toolkit or MCP server that owns the tools. The policy sees `server/tool`. */
  server?: string;
  /** Bounds each call's wait for askfirst and for people. */
  timeoutMs?: number;
  /** The stages that the application puts through `guardText` or `guardStream` itself. */
  appChecks?: readonly ("input" | "output")[];
  /** Gives the tools back with no gate at all, and emits the warning `AskfirstUngated`. */
  ungated?: boolean;
}

interface Execution {
  toolCallId?: string;
  abortSignal?: AbortSignal;
}

interface ModelOutput {
  type: string;
  value?: unknown;
}

/** What the SDK's `jsonSchema` and `zodSchema` make, or a Standard Schema such as Zod's. */
interface InputSchema {
  jsonSchema?: object | PromiseLike<object>;
  "~standard"?: { jsonSchema?: { output(options: object): object } };
}

interface Tool {
  type?: string;
  isProviderExecuted?: boolean;
  inputSchema?: unknown;
  execute(input: unknown, execution: Execution): unknown;
  toModelOutput?(result: unknown): ModelOutput | PromiseLike<ModelOutput>;
  onInputAvailable?(execution: Execution): unknown;
}

/**
 * Gives the same tools behind the gate. It rejects if a tool cannot be gated, or the policy's duties cannot be met, and so
 * does a tool call after a reload that adds such a duty.
 *
 * Input hooks and `needsApproval` run before the gate. The input is checked after `inputSchema` has parsed it and its
 * defaults are filled in, and changed arguments are not parsed again. `toModelOutput` gets the guarded result, and guards
 * read the text and JSON that it returns, but no files or pictures.
 */
export async function guardTools<Tools extends Record<string, object>>(
  gate: Gate,
  tools: Tools,
  options: GuardToolsOptions = {},
): Promise<Tools> {
  checkShape("the options of guardTools", options, { server: "string", timeoutMs: "milliseconds", appChecks: "object", ungated: "boolean" });
  const { appChecks = [] } = options;
  if (!Array.isArray(appChecks) || appChecks.some((stage) => !STAGES.includes(stage))) {
    throw invalid('`appChecks` must be an array of "input" and "output".');
  }
  if (options.ungated) {
    process.emitWarning(`These tools run with no policy and no approval: ${Object.keys(tools).join(", ")}.`, "AskfirstUngated");
    return tools;
  }
  const client = clients.get(gate);
  if (!client) throw invalid("The first argument of guardTools must be a Gate.");

  const checkDuties = (duties: readonly Duty[]) => {
    const stage = STAGES.find((stage) => duties.includes(`check_${stage}`) && !appChecks.includes(stage));
    if (!stage) return;
    const fix = `${HOW_TO_CHECK[stage]} and add "${stage}" to appChecks in guardTools, or take the guard off that stage.`;
    throw new UnmetDuty(FRAMEWORK, `DUTY_CHECK_${stage.toUpperCase()}`, fix);
  };
  const wrapped = Object.entries(tools).map(([name, tool]) => [name, wrap(client, name, gateable(name, tool), { ...options }, checkDuties)]);
  checkDuties(await client.duties(client.scope({ timeoutMs: options.timeoutMs })));
  return Object.fromEntries(wrapped);
}

function gateable(name: string, candidate: object): Tool {
  const tool = candidate as Tool;
  // Before version 7, nothing says whether a provider's tool runs here.
  if (tool.isProviderExecuted || (tool.type?.startsWith("provider") && tool.isProviderExecuted !== false)) {
    throw invalid(`askfirst cannot gate ${name}, which the model's provider may run itself. Remove it, or replace it with a tool of your own.`);
  }
  if (typeof tool.execute !== "function") {
    throw invalid(`askfirst cannot gate ${name}, which has no \`execute\`. Give it one, or leave it out and use gate.guard where it runs.`);
  }
  return tool;
}

function wrap(client: Client, name: string, tool: Tool, options: GuardToolsOptions, checkDuties: (duties: readonly Duty[]) => void): Tool {
  const { server, timeoutMs } = options;

  const check = async (input: unknown, execution: Execution | undefined): Promise<Clearance> => {
    const call = { tool: name, server, callId: execution?.toolCallId, schema: await jsonSchemaOf(tool.inputSchema) };
    const clearance = await clear(client, call, input, { signal: execution?.abortSignal, timeoutMs }, checkDuties);
    return "handled" in clearance.next ? { ...clearance, next: { handled: withoutBigInts(clearance.next.handled) } } : clearance;
  };

  // What `execute` throws goes only to the model. What this hook throws ends the run, so the application hears of it.
  const onInputAvailable = async (execution: Execution) => {
    const scope = client.scope({ signal: execution.abortSignal, timeoutMs });
    // If the daemon is away, `execute` finds that too and tells the model.
    checkDuties(await client.duties(scope).catch(() => []));
    await tool.onInputAvailable?.(execution);
  };

  async function execute(input: unknown, execution: Execution): Promise<unknown> {
    return run(await check(input, execution), (args) => lastOf(tool.execute(args, execution)));
  }

  async function* stream(input: unknown, execution: Execution): AsyncGenerator<unknown> {
    const { next, report, guardResult, guardError } = await check(input, execution);
    if ("handled" in next) return yield await guardResult(next.handled);
    const outputs = async function* () {
      try {
        let last: unknown;
        for await (last of tool.execute(next.arguments, execution) as AsyncIterable<unknown>) yield last;
        // The SDK takes the last value as the result. A stream that it abandons never gets here.
        observe(last, report);
      } catch (error) {
        report("failed");
        throw await guardError(error);
      }
    };
    for await (const output of outputs()) yield await guardResult(output);
  }

  // It may add text that the result did not have.
  async function toModelOutput(result: unknown): Promise<ModelOutput> {
    const output = await (tool as Required<Tool>).toModelOutput(result);
    const scope = () => client.scope({ timeoutMs });
    const guard = (value: unknown) =>
      guardValue(value, (text, isJson) => guardText(client, { stage: "result", text, isJson, tool: name, server }, scope()));
    try {
      if (!(await client.duties(scope())).includes("check_results")) return output;
      if (output.type !== "content") return { ...output, value: await guard(output.value) };
      const parts = [];
      for (const part of output.value as { text?: unknown }[]) parts.push("text" in part ? { ...part, text: await guard(part.text) } : part);
      return { ...output, value: parts };
    } catch (error) {
      if (!(error instanceof Denied || error instanceof GateError)) throw error;
      return { type: "error-text", value: error.message };
    }
  }

  const streams = Object.prototype.toString.call(tool.execute) === "[object AsyncGeneratorFunction]";
  return { ...tool, onInputAvailable, execute: streams ? stream : execute, ...(tool.toModelOutput && { toModelOutput }) };
}

async function jsonSchemaOf(given: unknown): Promise<object | undefined> {
  const isLazy = typeof given === "function" && !("~standard" in given);
  const schema = (isLazy ? given() : given) as InputSchema | undefined;
  const standard = schema?.["~standard"];
  if (!standard) return schema?.jsonSchema;
  try {
    // The input has been parsed already, so it has the shape of the schema's output.
    return standard.jsonSchema?.output({ target: "draft-07", libraryOptions: { unrepresentable: "any" } });
  } catch {
    // JSON Schema cannot state a transform. Parsing has applied this schema's own defaults.
    return undefined;
  }
}

/** The SDK takes the last value of an async iterable as the result. */
async function lastOf(result: unknown): Promise<unknown> {
  if (typeof result !== "object" || result === null || !(Symbol.asyncIterator in result)) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}

/** Providers cannot serialise a bigint, so the model gets its digits. */
function withoutBigInts(value: Json): Json {
  return JSON.parse(JSON.stringify(value, (_name, member) => (typeof member === "bigint" ? String(member) : member)));
}
