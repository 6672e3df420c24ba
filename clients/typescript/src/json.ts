// JSON that neither loses nor rounds anything, so that the tool runs with what the policy saw.
import { randomUUID } from "node:crypto";
import { invalid, unusable } from "./errors.js";
import type { Json, JsonObject } from "./types.js";

const MAX_DEPTH = 256;
// From here on, JavaScript prints a number with an exponent, and nobody takes it for an exact integer.
const EXPONENT_FROM = 1e21;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** `exact` is for what will run. A result is `read` only, so a date or a rounded number does no harm. */
type Use = "exact" | "read";

/** A deep copy that reads each member once. Members that are `undefined` are left out. */
export function snapshot(value: unknown, path: string, use: Use = "exact", depth = 0): Json {
  const refuse = (why: string) => invalid(`askfirst cannot check ${path}: ${why}.`);
  if (depth > MAX_DEPTH) throw invalid("askfirst cannot check a value that contains itself or nests this deep.");
  if (value === null || typeof value === "boolean" || typeof value === "bigint") return value;
  if (typeof value === "string") {
    if (use === "exact" && !value.isWellFormed()) throw refuse("it has half of a surrogate pair");
    return value;
  }
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw refuse(`JSON has no ${value}`);
    if (use === "exact" && mayBeRounded(value)) throw refuse("it may have been rounded. Use a bigint or a string");
    return value;
  }
  if (use === "read" && value instanceof Date) return value.toJSON();
  // The names in a result are text that the guards have not seen yet, so they stay out of errors.
  const copy = (member: unknown, name: string | number) =>
    snapshot(member, use === "exact" ? `${path}.${name}` : path, use, depth + 1);
  if (Array.isArray(value)) {
    const items = Array.from(value, copy);
    if (Object.keys(value).length !== items.length) throw refuse("JSON has no arrays with named members");
    return items;
  }
  if (!isPlain(value)) throw refuse("use only plain objects, arrays, strings, numbers, booleans and null");
  if (Object.getOwnPropertySymbols(value).length > 0) throw refuse("JSON has no symbols as names");
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return Object.fromEntries(members.map(([name, member]) => [name, copy(member, name)]));
}

export function snapshotObject(value: unknown, path: string): JsonObject {
  const copy = snapshot(value === undefined ? {} : value, path);
  if (!isObject(copy)) throw invalid(`${path} must be one object, such as { path: "notes.txt" }.`);
  return copy;
}

export function stringify(value: Json): string {
  if (typeof value === "bigint") return value.toString();
  if (Object.is(value, -0)) return "-0.0";
  if (Array.isArray(value)) return `[${value.map(stringify).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).map(([name, member]) => `${JSON.stringify(name)}:${stringify(member)}`);
  return `{${members.join(",")}}`;
}

/** Node 20's reviver cannot see a number's digits, so big integers go through it as marked strings. */
export function parse(text: string): Json {
  const mark = randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  try {
    return JSON.parse(marked, (_name, value: unknown) => {
      if (typeof value === "number" && (!Number.isFinite(value) || mayBeRounded(value))) throw new RangeError();
      return typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value;
    });
  } catch {
    throw invalid("askfirst answered with JSON that is malformed, or has a number that JavaScript would round.");
  }
}

export function parseObject(text: string): JsonObject {
  const value = parse(text);
  if (!isObject(value)) throw unusable("JSON that is not an object");
  return value;
}

/** Where the caller passed a bigint, a changed integer is one too. */
export function keepBigInts(changed: Json, original: Json | undefined): Json {
  if (typeof original === "bigint" && typeof changed === "number" && Number.isSafeInteger(changed)) {
    return BigInt(changed);
  }
  if (Array.isArray(changed) && Array.isArray(original)) return changed.map((item, i) => keepBigInts(item, original[i]));
  if (!isObject(changed) || !isObject(original)) return changed;
  return Object.fromEntries(Object.entries(changed).map(([name, item]) => [name, keepBigInts(item, original[name])]));
}

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isPlain(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  // Not compared with Object.prototype, which differs between realms.
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || (Object.getPrototypeOf(prototype) === null && Object.hasOwn(prototype, "isPrototypeOf"));
}

function mayBeRounded(value: number): boolean {
  return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < EXPONENT_FROM;
}
