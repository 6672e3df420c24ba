//! `DescribePolicy`, and who may speak for an agent.

use pb::{Duty, Effect};

use crate::support::*;

#[test]
fn each_tool_is_described_as_a_plain_call_would_be_judged_and_nothing_changes() {
    let daemon = Daemon::start(format!(
        "max_actions = 1\n{POLICY}
        agents.scout.blocked_tools = ['sort']
        rule = [{{ id = 'dear', effect = 'ask', tools = ['refund'], args.amount = {{ gt = 100 }} }}]
        [tools]
        refund = 'low'
        sort = 'low'
        'dock/weigh' = 'low'
        sh = {{ risk = 'low', args = {{ command = 'shell' }} }}
        fare = {{ risk = 'low', external = true }}"
    ));
    for (agent, tool, risk, effect) in [
        ("", "lookup", Risk::High, Effect::Allow),
        ("", "shred", Risk::High, Effect::Deny),
        ("", "ship", Risk::High, Effect::Ask),
        ("", "refund", Risk::Low, Effect::Allow),
        ("", "dock/weigh", Risk::Low, Effect::Allow),
        ("", "sh", Risk::Low, Effect::Allow),
        ("", "fare", Risk::Low, Effect::Ask),
        ("", "sort", Risk::Low, Effect::Allow),
        ("scout", "sort", Risk::Low, Effect::Deny),
    ] {
        let [described] = daemon.describe(agent, &[tool]).tools.try_into().unwrap();
        assert_eq!((&*described.tool, described.risk(), described.effect()), (tool, risk, effect));
    }
    assert!(daemon.owner().pending().is_empty());
    let answer = daemon.check(&call("lookup")).assert(Verdict::Allow, Cause::AllowedTool);
    assert_eq!(daemon.describe("", &[]).policy_version, answer.policy_version);
}

#[test]
fn input_and_external_tools_put_duties_on_a_client() {
    let daemon = Daemon::start(POLICY);
    for (policy, duties) in [
        (POLICY, &[][..]),
        ("tools.book.input = [{ name = 'name', type = 'string' }]", &[Duty::ApplyChangedArguments]),
        ("tools.fare.external = true", &[Duty::UseHandledResults]),
    ] {
        daemon.reload(policy);
        assert_eq!(daemon.describe("", &[]).duties().collect::<Vec<_>>(), duties, "{policy}");
    }
}

#[test]
fn every_rpc_in_a_guarded_agents_name_needs_its_token() {
    let daemon = Daemon::start(format!("agents.scout.token_sha256 = '{}'", sha256_hex("scouts-own")));
    let scout = call("ship").agent("scout");
    let describe = pb::DescribePolicyRequest { agent: "scout".into(), tools: vec![] };
    for error in [
        daemon.check_plan(&plan_of([&scout])).err(),
        daemon.ask_human(&Question { agent: "scout".into(), ..question("May I?") }).err(),
        daemon.clear(&scout, "").err(),
        daemon.rpc(describe, async |client, request| client.describe_policy(request).await).err(),
    ] {
        assert_eq!(error.map(|status| status.code()), Some(Code::Unauthenticated));
    }
}
