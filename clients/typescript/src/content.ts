// Guards on text, on structured results and on streams.
import { abortable } from "./abort.js";
import type { Client, Scope } from "./client.js";
import { Denied, GateError, invalid } from "./errors.js";
import { isObject, parse, snapshot, stringify } from "./json.js";
import type { Content, Json, JsonObject } from "./types.js";

const MAX_HELD_CHARACTERS = 16 * 1024 * 1024;

export type TextGuard = (text: string, isJson?: boolean) => Promise<string>;

export async function guardText(client: Client, content: Content, scope: Scope): Promise<string> {
  const decision = await client.checkContent(content, scope);
  if (decision.verdict === "deny") throw new Denied(decision.reason);
  return decision.text;
}

/** Gives what the guards leave of a result. A string is sent as it is, and anything else as JSON. */
export async function guardValue(value: unknown, guard: TextGuard): Promise<unknown> {
  if (value === undefined) return value;
  if (typeof value === "string") return guard(value);
  const copy = snapshot(value, "the tool's result", "read");
  // The daemon takes only valid Unicode, and the only surrogates that JSON.stringify escapes are lone ones.
  const json = stringify(copy).replace(/\\(?:(ud[89a-f]..)|.)/g, (sequence, lone) => (lone ? "\ufffd" : sequence));
  const masked = await guard(json, true);
  if (masked === json) return withDates(copy, value);
  try {
    return inOrder(parse(masked), copy);
  } catch {
    throw new Denied("The tool ran, but its result is withheld: a guard's mask would break its structure.");
  }
}

/** The daemon sorts names, so this puts them back in the original's order. Masked names come last. */
function inOrder(masked: Json, original: Json | undefined): Json {
  if (Array.isArray(masked) && Array.isArray(original)) return masked.map((item, index) => inOrder(item, original[index]));
  if (!isObject(masked) || !isObject(original)) return masked;
  const names = new Set([...Object.keys(original).filter((name) => Object.hasOwn(masked, name)), ...Object.keys(masked)]);
  return Object.fromEntries([...names].map((name) => [name, inOrder(masked[name] as Json, original[name])]));
}

/** The checked copy, with a date again wherever the original has one. */
function withDates(copy: Json, original: unknown): unknown {
  if (typeof copy === "string" && original instanceof Date) return new Date(copy);
  if (typeof copy !== "object" || copy === null) return copy;
  const restore = (member: Json, name: string | number) => withDates(member, (original as JsonObject | undefined)?.[name]);
  if (Array.isArray(copy)) return copy.map(restore);
  return Object.fromEntries(Object.entries(copy).map(([name, member]) => [name, restore(member, name)]));
}

/** A pattern can match across any number of chunks, so no prefix is safe to release before the end. */
export async function* guardStream(
  source: AsyncIterable<string>,
  guard: TextGuard,
  signal: AbortSignal | undefined,
): AsyncGenerator<string, void> {
  const chunks = source[Symbol.asyncIterator]();
  let text = "";
  try {
    for (;;) {
      const { done, value } = await abortable(chunks.next(), signal);
      if (done) break;
      if (typeof value !== "string") throw invalid("A guarded stream must give strings. Decode bytes first.");
      text += value;
      if (text.length > MAX_HELD_CHARACTERS) throw new GateError("OUT_OF_RANGE", "The stream is too long to check.");
    }
  } catch (error) {
    // Not awaited: a stalled source would never answer.
    Promise.resolve(chunks.return?.()).catch(() => undefined);
    throw error;
  }
  yield await guard(text);
}
