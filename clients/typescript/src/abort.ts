import { setTimeout } from "node:timers/promises";

/** Calls `listener` on an abort, even a past one. Returns what stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener("abort", listener, { once: true });
  return () => signal?.removeEventListener("abort", listener);
}

/** Stops waiting for work that may ignore the signal. */
export function abortable<T>(work: T | PromiseLike<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const release = onAbort(signal, () => reject(signal?.reason));
    Promise.resolve(work).then(resolve, reject).finally(release);
  });
}

/** Ends early on an abort, which the caller then looks for. */
export async function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  await setTimeout(Math.max(ms, 0), undefined, { signal }).catch(() => undefined);
}
