export { Denied, GateError, UnmetDuty } from "./errors.js";
export { Gate } from "./gate.js";
export { type Answer, type Approval, type ReviewCallback, type ReviewOptions, review } from "./review.js";
export type * from "./types.js";
