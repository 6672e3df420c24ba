// Guards on text, on structured results and on streams.
import { abortable } from "./abort.js";
import type { Client, Scope } from "./client.js";
import { Denied, GateError, invalid } from "./errors.js";
import { isObject, parse, snapshot, stringify } from "./json.js";
import type { Content, Json, JsonObject } from "./types.js";

const MAX_HELD_CHARACTERS = 16 * 1024 * 1024;

export type TextGuard = (text: string) => Promise<string>;

export async function guardText(client: Client, content: Content, scope: Scope): Promise<string> {
  const decision = await client.checkContent(content, scope);
  if (decision.verdict === "deny") throw new Denied(decision.reason);
  return decision.text;
}

/**
 * A structure is checked twice. First its bare strings, because JSON's escapes hide text from detectors and break
 * under a mask. Then its JSON, because only that shows a value beside a name such as `password`.
 */
export async function guardValue(value: unknown, guard: TextGuard): Promise<unknown> {
  if (value === undefined) return value;
  if (typeof value === "string") return guard(value);
  const copy = snapshot(value, "the tool's result", "read");
  const json = stringify(await guardLeaves(copy, guard));
  const masked = await guard(json);
  try {
    return masked === stringify(copy) ? withDates(copy, value) : parse(masked);
  } catch {
    throw brokenByMask();
  }
}

async function guardLeaves(value: Json, guard: TextGuard): Promise<Json> {
  const leaves: string[] = [];
  mapLeaves(value, (leaf) => {
    leaves.push(leaf);
    return leaf;
  });
  if (leaves.length === 0) return value;
  const separator = separatorFor(leaves.join(""));
  const masked = (await guard(leaves.join(separator))).split(separator);
  if (masked.length !== leaves.length) throw brokenByMask();
  let next = 0;
  return mapLeaves(value, () => masked[next++] ?? "");
}

/** One record separator more than the longest run in the text, so that it cannot occur there. */
function separatorFor(text: string): string {
  let [longest, run] = [0, 0];
  for (const character of text) {
    run = character === "\u001e" ? run + 1 : 0;
    longest = Math.max(longest, run);
  }
  if (longest > 64) throw invalid("askfirst cannot check a result with a long run of control characters. Return a string.");
  return `\n${"\u001e".repeat(longest + 1)}\n`;
}

/** Visits names, strings and numbers in order. As in the daemon, a masked number becomes a string. */
function mapLeaves(value: Json, change: (leaf: string) => string): Json {
  if (value === null || typeof value === "boolean") return value;
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, change));
  if (!isObject(value)) {
    const changed = change(String(value));
    return changed === String(value) ? value : changed;
  }
  const members = new Map<string, Json>();
  const counts = new Map<string, number>();
  for (const [name, member] of Object.entries(value)) {
    const changed = change(name);
    let unique = changed;
    while (members.has(unique)) {
      counts.set(changed, (counts.get(changed) ?? 1) + 1);
      unique = `${changed} ${counts.get(changed)}`;
    }
    members.set(unique, mapLeaves(member, change));
  }
  return Object.fromEntries(members);
}

/** The checked copy, with a date again wherever the original has one. */
function withDates(copy: Json, original: unknown): unknown {
  if (typeof copy === "string" && original instanceof Date) return new Date(copy);
  if (typeof copy !== "object" || copy === null) return copy;
  const restore = (member: Json, name: string | number) => withDates(member, (original as JsonObject | undefined)?.[name]);
  if (Array.isArray(copy)) return copy.map(restore);
  return Object.fromEntries(Object.entries(copy).map(([name, member]) => [name, restore(member, name)]));
}

function brokenByMask(): Denied {
  return new Denied("The tool ran, but its result is withheld: a guard's mask would break its structure.");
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
