// A reviewer in code: watches for approvals, and puts each to a callback.
import { abortable, pause } from "./abort.js";
import { type Answer, type Approval, readApproval, resolveRequest, type WireApproval } from "./approval.js";
import { GateError, invalid } from "./errors.js";
import { connect, LISTENER, type ListenerOptions } from "./listener.js";
import { checkShape } from "./options.js";
import { CONNECT_TIMEOUT_MS, RESTART_TIMEOUT_MS } from "./transport.js";

export type { Answer, Approval };

const RECONNECT_MS = 250;
const MAX_TRACKED = 100_000;
const FATAL = new Set(["UNAUTHENTICATED", "PERMISSION_DENIED", "UNIMPLEMENTED"]);
// The approval ended or changed while the callback thought. The watch brings any new revision.
const OVERTAKEN = new Set(["ABORTED", "FAILED_PRECONDITION"]);
const OUT_OF_SIGHT = new Set(["PERMISSION_DENIED", "NOT_FOUND"]);

type Said = boolean | Answer | undefined;

/** `undefined` leaves the approval to others. The signal aborts when an answer is no longer wanted. */
export type ReviewCallback = (approval: Approval, options: { signal: AbortSignal }) => Said | PromiseLike<Said>;

export interface ReviewOptions extends ListenerOptions {
  /** How many callbacks may be at work at once. Default: 1. */
  concurrency?: number;
  /** Hears of a failed callback, a rejected answer or a lost connection. Default: a process warning. */
  onError?: (error: unknown) => void;
}

/** Answers approvals until the signal aborts. It rejects if the daemon is down at the start, or refuses the token. */
export async function review(callback: ReviewCallback, options: ReviewOptions = {}): Promise<void> {
  checkShape("the options of review", options, { ...LISTENER, concurrency: "number", onError: "function" });
  const { signal, concurrency = 1 } = options;
  if (typeof callback !== "function") throw invalid("The first argument of review must be a function.");
  if (!Number.isInteger(concurrency) || concurrency < 1) throw invalid("`concurrency` must be a positive integer.");
  const transport = connect(options);
  const report = reporter(options.onError);

  const desk = new Desk(concurrency, async (wire, unwanted) => {
    try {
      const said = await abortable(callback(readApproval(wire), { signal: unwanted }), unwanted);
      if (said === undefined) return;
      const attempt = { signal: unwanted, until: Infinity, patienceMs: RESTART_TIMEOUT_MS };
      await transport.call("ResolveApproval", resolveRequest(wire.id, wire.revision, said), attempt).catch((error) => {
        if (!(error instanceof GateError && OVERTAKEN.has(error.code))) throw error;
      });
    } catch (error) {
      if (!unwanted.aborted) report(error);
    }
  });

  const reach = () => transport.call("ListApprovals", { pageSize: 1 }, { signal, until: Infinity, patienceMs: CONNECT_TIMEOUT_MS });
  // The stream leaves out the subject of a very large approval.
  const whole = async (listed: WireApproval) => {
    try {
      const attempt = { signal, until: Infinity, patienceMs: CONNECT_TIMEOUT_MS };
      return (await transport.call<{ approval: WireApproval }>("GetApproval", { id: listed.id }, attempt)).approval;
    } catch (error) {
      if (error instanceof GateError && OUT_OF_SIGHT.has(error.code)) return listed;
      throw error;
    }
  };
  try {
    await reach();
    let connected = true;
    while (!signal?.aborted) {
      try {
        if (!connected) await reach();
        connected = true;
        for await (const { approval } of transport.stream<{ approval: WireApproval | null }>("WatchApprovals", signal)) {
          if (approval) desk.offer(approval.abridged ? await whole(approval) : approval);
        }
      } catch (error) {
        if (signal?.aborted || (error instanceof GateError && FATAL.has(error.code))) throw error;
        if (connected) report(error);
        connected = false;
      }
      desk.forgetIdle();
      await pause(RECONNECT_MS, signal);
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    desk.close();
    transport.close();
  }
}

function reporter(onError: ReviewOptions["onError"]): (error: unknown) => void {
  const warn = (error: unknown) => process.emitWarning(error instanceof Error ? error.message : "A callback failed.", "AskfirstReview");
  return (error) => {
    Promise.resolve(error).then(onError ?? warn).catch(warn);
  };
}

type Work = (approval: WireApproval, unwanted: AbortSignal) => Promise<void>;

/** Hands out each revision of an approval once, oldest first, and withdraws it when it ends or changes. */
class Desk {
  readonly #revisions = new Map<string, number>();
  readonly #queue = new Map<string, WireApproval>();
  readonly #active = new Map<string, AbortController>();

  constructor(
    private readonly concurrency: number,
    private readonly work: Work,
  ) {}

  offer(approval: WireApproval): void {
    const { id, revision, canAnswer } = approval;
    if (canAnswer && this.#revisions.get(id) === revision) return;
    this.#revisions.delete(id);
    this.#queue.delete(id);
    this.#active.get(id)?.abort();
    this.#active.delete(id);
    if (canAnswer && this.#revisions.size < MAX_TRACKED) {
      this.#revisions.set(id, revision);
      this.#queue.set(id, approval);
    }
    this.#advance();
  }

  /** A new watch sends what is still pending, but not what ended in between. */
  forgetIdle(): void {
    this.#queue.clear();
    for (const id of this.#revisions.keys()) {
      if (!this.#active.has(id)) this.#revisions.delete(id);
    }
  }

  close(): void {
    this.#queue.clear();
    for (const controller of this.#active.values()) controller.abort();
  }

  #advance(): void {
    for (const [id, approval] of this.#queue) {
      if (this.#active.size >= this.concurrency) return;
      const controller = new AbortController();
      this.#queue.delete(id);
      this.#active.set(id, controller);
      void this.work(approval, controller.signal).finally(() => {
        if (this.#active.get(id) === controller) this.#active.delete(id);
        this.#advance();
      });
    }
  }
}
