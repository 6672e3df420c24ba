type Api = typeof import("@opentelemetry/api");

let loading: Promise<Api | undefined> | undefined;

/** The active span as W3C trace context. Built here, because a propagator would send baggage along. */
export async function traceparent(): Promise<string | undefined> {
  loading ??= import("@opentelemetry/api").catch(() => undefined);
  const api = await loading;
  const span = api?.trace.getSpanContext(api.context.active());
  if (!span || !api?.trace.isSpanContextValid(span)) return undefined;
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`;
}
