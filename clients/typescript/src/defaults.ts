// The defaults that a JSON Schema declares, filled in so that the policy judges the values with which the tool will run.
import { invalid } from "./errors.js";
import { isObject, snapshot, stringify } from "./json.js";
import type { Json, JsonObject } from "./types.js";

const MAX_STEPS = 1_000_000;
const EMPTY = ["false", "0", '""', "[]", "{}"];

interface Schema {
  $ref?: string;
  type?: string | string[];
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  allOf?: unknown[];
  anyOf?: unknown[];
  oneOf?: unknown[];
  properties?: Record<string, unknown>;
  patternProperties?: Record<string, unknown>;
  additionalProperties?: unknown;
  required?: string[];
  prefixItems?: unknown[];
  items?: unknown;
  additionalItems?: unknown;
}

/** A default of `null` stands for no value, and is left out. */
export function withDefaults(args: JsonObject, schema: object | undefined): JsonObject {
  try {
    return schema ? (new Filler(schema).fill(args, schema) as JsonObject) : args;
  } catch (error) {
    throw invalid(`askfirst cannot fill in the tool's defaults: ${(error as Error).message}`);
  }
}

/** The name of an absent member for which the tool would take a default that is not empty. */
export function droppedDefault(args: JsonObject, schema: object | undefined): string | undefined {
  return additions(args, withDefaults(args, schema)).find(([, value]) => !EMPTY.includes(stringify(value)))?.[0];
}

/** The members, at any depth, that filling has added. */
function additions(before: Json, after: Json): [string, Json][] {
  if (before === after || typeof before !== "object" || typeof after !== "object" || !before || !after) return [];
  return Object.entries(after).flatMap(([name, member]): [string, Json][] =>
    Object.hasOwn(before, name) ? additions((before as JsonObject)[name] as Json, member) : [[name, member]],
  );
}

class Filler {
  readonly #root: object;
  #steps = 0;

  constructor(root: object) {
    this.#root = root;
  }

  fill(value: Json, schema: unknown): Json {
    if (typeof value !== "object" || value === null) return value;
    let filled: Json = value;
    for (const part of this.#parts(schema)) {
      filled = isObject(filled) ? this.#fillObject(filled, part) : this.#fillArray(filled as Json[], part);
      for (const choices of [part.anyOf, part.oneOf]) if (choices?.length) filled = this.#fillUnion(filled, choices);
    }
    return filled;
  }

  #fillObject(value: JsonObject, schema: Schema): JsonObject {
    const filled = new Map(Object.entries(value));
    const properties = new Map(Object.entries(schema.properties ?? {}));
    for (const [name, member] of properties) {
      const fallback = filled.has(name) ? null : this.#default(member);
      if (fallback !== null) filled.set(name, fallback);
    }
    const patterns = Object.entries(schema.patternProperties ?? {});
    for (const [name, member] of filled) {
      const schemas = patterns.filter(([pattern]) => new RegExp(pattern, "u").test(name)).map(([, matching]) => matching);
      if (properties.has(name)) schemas.unshift(properties.get(name));
      if (schemas.length === 0) schemas.push(schema.additionalProperties);
      filled.set(name, schemas.reduce<Json>((sofar, next) => this.fill(sofar, next), member));
    }
    return Object.fromEntries(filled);
  }

  #fillArray(value: Json[], schema: Schema): Json[] {
    const [first, rest] = Array.isArray(schema.items) ? [schema.items, schema.additionalItems] : [schema.prefixItems, schema.items];
    return value.map((item, index) => this.fill(item, first?.[index] ?? rest));
  }

  /** Only the tool knows which choice it takes, so none that fits may have a default left to add. */
  #fillUnion(value: Json, choices: unknown[]): Json {
    const narrow = (candidate: Json, among: unknown[]) => {
      const fitting = among.filter((choice) => this.#fits(candidate, choice));
      return fitting.length > 0 ? fitting : among;
    };
    const fitting = narrow(value, choices);
    const best = fitting.reduce((most, choice) => (this.#knownNames(value, choice) > this.#knownNames(value, most) ? choice : most));
    const filled = this.fill(value, best);
    for (const other of narrow(filled, fitting)) {
      const [added] = other === best ? [] : additions(filled, this.fill(filled, other));
      if (added) throw new Error(`the arguments fit several forms with different defaults. Give \`${added[0]}\` a value.`);
    }
    return filled;
  }

  #fits(value: Json, schema: unknown): boolean {
    return this.#parts(schema).every(({ type, properties = {}, required = [], additionalProperties, patternProperties }) => {
      if (type && !type.includes(isObject(value) ? "object" : "array")) return false;
      if (!isObject(value)) return true;
      const closed = additionalProperties === false && !patternProperties;
      return (
        required.every((name) => Object.hasOwn(value, name)) &&
        Object.entries(value).every(([name, member]) => (Object.hasOwn(properties, name) ? this.#mayBe(member, properties[name]) : !closed))
      );
    });
  }

  #mayBe(value: Json, schema: unknown): boolean {
    if (typeof value === "object" || typeof value === "bigint") return true;
    return this.#parts(schema).every((part) => (!("const" in part) || part.const === value) && (part.enum?.includes(value) ?? true));
  }

  #knownNames(value: Json, schema: unknown): number {
    const names = new Set(this.#parts(schema).flatMap((part) => Object.keys(part.properties ?? {})));
    return isObject(value) ? Object.keys(value).filter((name) => names.has(name)).length : 0;
  }

  #default(schema: unknown): Json {
    for (const part of this.#parts(schema)) {
      if (part.default !== undefined) return snapshot(part.default, "a default");
      for (const choice of [...(part.anyOf ?? []), ...(part.oneOf ?? [])]) {
        const fallback = this.#default(choice);
        if (fallback !== null) return fallback;
      }
    }
    return null;
  }

  /** The schema, and each that it includes. */
  #parts(schema: unknown): Schema[] {
    if (typeof schema !== "object" || schema === null) return [];
    if (++this.#steps > MAX_STEPS) throw new Error("the arguments are too large or too deep. Send less.");
    const { $ref, allOf = [] } = schema as Schema;
    return [schema, ...[$ref && this.#target($ref), ...allOf].flatMap((part) => this.#parts(part))];
  }

  /** Nothing for what is not in this schema, which therefore declares no default. */
  #target(reference: string): unknown {
    const [start, ...steps] = decodeURIComponent(reference).split("/");
    let target: unknown = start === "#" ? this.#root : undefined;
    for (const step of steps) target = (target as Record<string, unknown> | undefined)?.[step.replaceAll("~1", "/").replaceAll("~0", "~")];
    return target;
  }
}
