import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { review, searchDecisions } from "askfirst";
import { POLICY, spy, start, TOKEN, until } from "./daemon.js";

test("a callback that fails or says anything but a clear yes approves nothing", async (t) => {
  const daemon = await start(t);
  const answers = [
    () => { throw new Error("sync"); },
    () => Promise.reject(new Error("async")),
    () => "yes",
    () => null,
    () => ({}),
    () => ({ approve: "false" }),
    () => ({ approve: true, value: { n: 0 } }),
    () => ({ approve: true, remember: { maxUses: 0.5 } }),
    () => ({ approve: true, result: "not external" }),
  ];
  const reviewer = daemon.review((approval) => answers[approval.arguments.n]());
  const [gate, body] = [daemon.gate(), spy()];
  const calls = answers.map((_, n) => assert.rejects(gate.guard(body, { name: "pay" })({ n }), (e) => e.decision.cause === "cancelled"));
  await until(() => reviewer.errors.length === answers.length);
  assert.equal((await gate.clearApprovals()).approvalsCancelled, answers.length);
  await Promise.all(calls);
  assert.deepEqual(body.calls, []);
});

test("an edit withdraws the old revision, and the answer names the new one", async (t) => {
  const hash = createHash("sha256").update("second").digest("hex");
  const daemon = await start(t, `${POLICY}\n[reviewers.second]\ntoken_sha256 = "${hash}"\n[approval]\nquorum = 2\n`);
  const body = spy();
  const call = daemon.gate().guard(body, { name: "pay" })({ n: 100 });
  const signals = [];
  const slow = daemon.review(({ revision }, { signal }) => {
    signals.push(signal);
    return revision === 0 ? new Promise(() => undefined) : true;
  });
  await until(() => slow.seen.length === 1);
  daemon.review(() => ({ approve: true, values: { n: 5 } }), { token: "second" });
  await call;
  assert.deepEqual(slow.seen.map((a) => [a.revision, a.arguments.n]), [[0, 100], [1, 5]]);
  assert.deepEqual([signals[0].aborted, body.calls, slow.errors], [true, [{ n: 5 }], []]);
});

test("remember makes a grant", async (t) => {
  const daemon = await start(t);
  daemon.review(() => ({ approve: true, remember: { anyArguments: true, maxUses: 1, lifetimeMs: 60_000 } }));
  const [gate, causes] = [daemon.gate(), []];
  for (const n of [1, 2, 3]) causes.push((await gate.checkToolCall({ tool: "pay", arguments: { n } })).cause);
  assert.deepEqual(causes, ["approved", "grant", "approved"]);
});

test("remember with similar grants the offered patterns, and no more", async (t) => {
  const daemon = await start(t, 'include = ["preset:recommended"]');
  const { seen } = daemon.review(() => ({ approve: true, remember: { similar: true } }));
  const [gate, causes] = [daemon.gate({ cwd: "/home/dev/app", home: "/home/dev" }), []];
  for (const command of ["cargo test --lib", "cargo test parser", "npm install zod"]) {
    causes.push((await gate.checkToolCall({ tool: "Bash", arguments: { command } })).cause);
  }
  assert.deepEqual([seen[0].similar, causes], [["run cargo test"], ["approved", "grant", "approved"]]);
});

test("an approval shows the last refusal, with the reviewer's groups", async (t) => {
  const hash = createHash("sha256").update("dana").digest("hex");
  const daemon = await start(t, `${POLICY}\n[reviewers.dana]\ntoken_sha256 = "${hash}"\ngroups = ["finance"]\n`);
  const { seen } = daemon.review(({ refusedBefore }) => refusedBefore !== undefined || { approve: false, reason: "Too dear" }, { token: "dana" });
  const gate = daemon.gate();
  assert.equal((await gate.checkToolCall({ tool: "pay" })).verdict, "deny");
  assert.equal((await gate.checkToolCall({ tool: "pay" })).verdict, "allow");
  const { time, ...refusal } = seen[1].refusedBefore;
  assert.deepEqual(refusal, { reviewer: "dana", approved: false, reason: "Too dear", groups: ["finance"], uncounted: false });
  assert.ok(time > new Date(0));
});

test("the yes of a reviewer who has left the policy is uncounted", async (t) => {
  const withReviewer = (name) => {
    const hash = createHash("sha256").update(name).digest("hex");
    return `approval.quorum = 2\nreviewers.${name}.token_sha256 = "${hash}"\n`;
  };
  const daemon = await start(t, withReviewer("leaver"));
  const gate = daemon.gate();
  const paying = gate.checkToolCall({ tool: "pay" });
  const { id } = await daemon.asked();
  const leaver = daemon.review(() => true, { token: "leaver" });
  await until(async () => (await gate.getApprovalState(id)).votes === 1);
  await leaver.stop();

  await daemon.reload(withReviewer("joiner"));
  await until(async () => (await gate.getApprovalState(id)).votes === 0);
  const { votes } = await daemon.asked();
  assert.deepEqual(votes.map(({ reviewer, uncounted }) => [reviewer, uncounted]), [["leaver", true]]);
  await gate.clearApprovals(id);
  await paying;
});

test("a search pages by itself, and filters", async (t) => {
  const daemon = await start(t);
  daemon.review(() => true);
  const [gate, denied] = [daemon.gate(), []];
  for (let n = 0; n < 5; n++) denied.push((await gate.checkToolCall({ tool: "wipe", arguments: { n } })).decisionId);
  const { decisionId } = await gate.checkToolCall({ tool: "pay", arguments: { n: 1 } });
  await gate.reportOutcome(decisionId, "failed");
  const find = async (search, token = TOKEN) => {
    const found = [];
    for await (const decision of searchDecisions(search, { address: daemon.reviewAddress, token })) found.push(decision);
    return found;
  };
  await until(async () => (await find()).length === 6 && (await find({ tool: "pay" }))[0].result);
  assert.deepEqual((await find({ verdict: "deny", pageSize: 2 })).map((each) => each.decisionId).sort(), denied.sort());
  const [paid] = await find({ reviewer: "owner", startTime: new Date(1) });
  assert.deepEqual([paid.verdict, paid.cause, paid.result, paid.arguments, paid.votes[0].approved], ["allow", "approved", "failed", '{"n":1}', true]);
  assert.deepEqual(await find({ endTime: new Date(1) }), []);
  for (const search of [{ tools: "pay" }, { verdict: "no" }, { startTime: "today" }, { endTime: new Date(NaN) }]) {
    await assert.rejects(find(search), { code: "INVALID_ARGUMENT" });
  }
  await assert.rejects(find({}, "wrong"), { code: "UNAUTHENTICATED" });
});

test("the loop takes its settings from the environment, and outlives a restart", async (t) => {
  const daemon = await start(t);
  Object.assign(process.env, { ASKFIRST_REVIEW_ADDR: daemon.reviewAddress, ASKFIRST_REVIEW_TOKEN: TOKEN });
  daemon.review(() => true, { address: undefined, token: undefined });
  const body = spy();
  const pay = daemon.gate().guard(body, { name: "pay" });
  await pay({ n: 1 });
  await daemon.stop("SIGKILL");
  await daemon.start();
  await pay({ n: 2 });
  assert.equal(body.calls.length, 2);
});

test("a wrong token, or no daemon at the start, ends the loop with an error", async (t) => {
  const daemon = await start(t);
  await assert.rejects(review(() => true, { address: daemon.reviewAddress, token: "wrong" }), { code: "UNAUTHENTICATED" });
  await daemon.stop();
  await assert.rejects(review(() => true, { address: daemon.reviewAddress, token: TOKEN }), { code: "UNAVAILABLE" });
});

test("the callback gets all of a request that is too large for the stream", async (t) => {
  const [daemon, text] = [await start(t), "x".repeat(2_200_000)];
  daemon.review((approval) => approval.arguments.text === text);
  assert.equal((await daemon.gate().checkToolCall({ tool: "pay", arguments: { text } })).cause, "approved");
});
