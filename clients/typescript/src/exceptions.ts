// Result guards on what a tool throws, whose text is as likely to reach a model as a result is.
import { guardValue, type TextGuard } from "./content.js";
import { snapshot, stringify } from "./json.js";
import type { Json } from "./types.js";

const MAX_ERRORS = 32;

/** The error itself if guards read all that it carries and change nothing. Otherwise a copy with what they leave. */
export function guardError(error: unknown, guard: TextGuard): Promise<unknown> {
  return error instanceof Error ? guardOne(error, guard, new Map()) : guardValue(error, guard);
}

/** Gives nothing for an error that closes a cycle, or is one too many. */
async function guardOne(error: Error, guard: TextGuard, seen: Map<Error, Error | undefined>): Promise<Error | undefined> {
  if (seen.has(error) || seen.size >= MAX_ERRORS) return seen.get(error);
  seen.set(error, undefined);
  // Alone, so that a pattern with `^` or `$` meets the message as it would a result.
  const message = await guard(String(error.message));
  let intact = message === error.message && Object.getOwnPropertySymbols(error).length === 0;

  const related = new Map<string, unknown>();
  const readable = new Map<string, Json>();
  for (const [name, value] of members(error)) {
    const errors: unknown[] = Array.isArray(value) ? value : [value];
    if (errors.length > 0 && errors.every((item) => item instanceof Error)) {
      const shown = [];
      for (const item of errors) shown.push(await guardOne(item, guard, seen));
      intact &&= shown.every((item, index) => item === errors[index]);
      related.set(name, Array.isArray(value) ? shown.filter(Boolean) : shown[0]);
    } else if (value !== undefined) {
      try {
        readable.set(name, snapshot(value, "an error", "read"));
      } catch {
        intact = false;
      }
    }
  }
  // The stack repeats the message, so it is of no use once that is masked.
  if (message !== error.message) readable.delete("stack");
  const data = Object.fromEntries(readable);
  const shown = await guardValue(data, guard);
  intact &&= stringify(shown as Json) === stringify(data);

  const result = intact ? error : copy(error, message, { ...(shown as object), ...Object.fromEntries(related) });
  seen.set(error, result);
  return result;
}

/** Its own properties and its class's getters, but not the message. */
function members(error: Error): [string, unknown][] {
  const names = new Set(["name", ...Object.getOwnPropertyNames(error), ...prototypes(error).flatMap(getters)]);
  names.delete("message");
  return [...names].map((name) => {
    try {
      return [name, Reflect.get(error, name)];
    } catch {
      return [name, undefined];
    }
  });
}

/** Of the same class, so that handlers still know it, unless that class prints or reads state that a copy lacks. */
function copy(error: Error, message: string, properties: object): Error {
  const made = new Error(message);
  const chain = prototypes(error);
  const unusable = chain.findLastIndex((link) => getters(link).length > 0 || Object.hasOwn(link, "toJSON") || Object.hasOwn(link, "toString"));
  Object.setPrototypeOf(made, chain[unusable + 1] ?? Error.prototype);
  for (const [name, value] of Object.entries(properties)) {
    const enumerable = Object.prototype.propertyIsEnumerable.call(error, name);
    Object.defineProperty(made, name, { value, enumerable, writable: true, configurable: true });
  }
  return made;
}

function prototypes(error: Error): object[] {
  const chain = [];
  for (let link = Object.getPrototypeOf(error); link && link !== Error.prototype; link = Object.getPrototypeOf(link)) chain.push(link);
  return chain;
}

function getters(prototype: object): string[] {
  return Object.getOwnPropertyNames(prototype).filter((name) => Object.getOwnPropertyDescriptor(prototype, name)?.get);
}
