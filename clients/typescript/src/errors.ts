import type { Decision } from "./types.js";

/** The policy or a person said no, or nobody answered within `timeoutMs`. The message is fit for a model. */
export class Denied extends Error {
  override name = "Denied";

  /** `decision` is there if a tool call was denied, and not if a guard rejected a text. */
  constructor(
    reason: string,
    readonly decision?: Decision,
  ) {
    super(reason);
  }
}

/** There is no usable answer, which is never permission. */
export class GateError extends Error {
  override name = "GateError";

  /** `code` is the name of a gRPC status, such as `UNAVAILABLE`. */
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** The policy needs something that this integration does not do. */
export class UnmetDuty extends GateError {
  override name = "UnmetDuty";

  constructor(
    readonly framework: string,
    readonly duty: string,
    fix: string,
  ) {
    super("FAILED_PRECONDITION", `The askfirst policy has the duty ${duty}, which ${framework} does not meet. ${fix}`);
  }
}

export function invalid(message: string): GateError {
  return new GateError("INVALID_ARGUMENT", message);
}

export function unusable(what: string): GateError {
  return new GateError("UNKNOWN", `askfirst answered with ${what}, which this client cannot use. Upgrade the package.`);
}
