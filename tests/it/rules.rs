//! How tiers, lists, agents and rules combine into one effect.

use crate::support::*;

const TIERS: &str = "[tools]\npeek = 'low'\nsort = 'medium'\nship = 'high'\nmelt = { risk = 'critical' }\n";

#[test]
fn autonomy_sets_what_each_tier_gets() {
    let custom = "autonomy = { low = 'ask', medium = 'allow', high = 'ask', critical = 'deny' }";
    for (autonomy, [low, medium, high, critical]) in [
        ("", ["allow", "ask", "ask", "ask"]),
        ("autonomy = 'limited'", ["ask", "ask", "ask", "ask"]),
        ("autonomy = 'default'", ["allow", "ask", "ask", "ask"]),
        ("autonomy = 'extended'", ["allow", "allow", "ask", "ask"]),
        ("autonomy = 'full'", ["allow", "allow", "allow", "allow"]),
        (custom, ["ask", "allow", "ask", "deny"]),
    ] {
        let table = format!("{low}:risk_tier peek\n{medium}:risk_tier sort\n{high}:risk_tier ship\n{critical} melt");
        assert_judged(format!("{autonomy}\n{TIERS}"), &table);
    }
}

#[test]
fn a_tool_has_the_risk_of_its_most_specific_entry() {
    let policy = Sandbox::with_policy(
        "[tools]
        'map_*' = 'low'
        'map_edit_*' = 'critical'
        map_edit_title = 'medium'
        'atlas/pin' = 'low'
        melt = 'critical'",
    );
    let cases = [
        (json!({"tool": "unlisted"}), "high"),
        (json!({"tool": "map_view"}), "low"),
        (json!({"tool": "map_edit_roads"}), "critical"),
        (json!({"tool": "map_edit_title"}), "medium"),
        (json!({"tool": "pin", "server": "atlas"}), "low"),
        (json!({"tool": "pin"}), "high"),
        // A loose match raises the risk and never lowers it.
        (json!({"tool": "MELT"}), "critical"),
        (json!({"tool": "melt", "server": "foundry"}), "critical"),
        (json!({"tool": "MAP_VIEW"}), "high"),
        (json!({"tool": "map_view", "server": "foundry"}), "high"),
        // So does the request.
        (json!({"tool": "map_view", "min_risk": "medium"}), "medium"),
        (json!({"tool": "melt", "min_risk": "low"}), "critical"),
    ];
    let calls: Vec<_> = cases.iter().map(|(call, _)| call.clone()).collect();
    for ((call, risk), answer) in cases.iter().zip(eval(&policy, &calls)) {
        assert_eq!(answer["risk"], *risk, "{call}");
    }
}

#[test]
fn allowed_tools_match_exactly_and_blocked_tools_loosely() {
    assert_judged(
        "allowed_tools = ['peek', 'map_*', 'atlas/*', 'shred', 'ship*']
        blocked_tools = ['shred', 'burn_*', 'cold_store/*']",
        "allow:allowed_tool  peek
        allow:allowed_tool   map_view
        allow:allowed_tool   atlas/pin
        ask:risk_tier        Peek
        ask:risk_tier        peeking
        ask:risk_tier        foundry/peek
        ask:risk_tier        shipyard/launch
        deny:blocked_tool    shred
        deny:blocked_tool    SHRED
        deny:blocked_tool    atlas/shred
        deny:blocked_tool    foundry/Burn_All
        deny:blocked_tool    cold_store/thaw
        # A joined name is never split into a server and a tool.
        ask:risk_tier        cold_store_thaw
        ask:risk_tier        atlas_pin",
    );
}

#[test]
fn a_lone_star_allows_tools_on_any_server() {
    assert_judged("allowed_tools = ['*']\nblocked_tools = ['shred']", "allow peek\nallow atlas/pin\ndeny shred");
}

#[test]
fn blocked_patterns_are_plain_text_in_any_string() {
    assert_judged(
        "allowed_tools = ['note']\nblocked_patterns = ['open the vault', 'a.*z', 'éclair']",
        r#"deny:blocked_pattern  note {"text": "please open the vault now"}
        deny:blocked_pattern  note {"text": "OPEN The Vault"}
        deny:blocked_pattern  note {"text": "open \t the\r\n\nvault"}
        deny:blocked_pattern  note {"a": [{"b": {"c": [1, "open the vault"]}}]}
        deny:blocked_pattern  note {"words": ["open", "the", "vault"]}
        deny:blocked_pattern  note {"text": "a.*z"}
        deny:blocked_pattern  note {"text": "ÉCLAIR"}
        deny:blocked_pattern  unlisted {"text": "open the vault"}
        allow                 note {"text": "abcz"}
        allow                 note {"text": "open the valve"}
        allow                 note {"first": "open the", "second": "vault"}"#,
    );
}

#[test]
fn blocked_patterns_see_through_json_escapes() {
    let daemon = Daemon::start("allowed_tools = ['note']\nblocked_patterns = ['open the vault']");
    let escaped = call("note").args(r#"{"text": "\u006fpen\u0020the vault"}"#);
    daemon.check(&escaped).assert(Verdict::Deny, Cause::BlockedPattern);
}

#[test]
fn deny_beats_ask_beats_allow_beats_the_tier() {
    assert_judged(
        "autonomy = { low = 'allow', medium = 'ask', high = 'ask', critical = 'deny' }
        tools = { melt = 'critical', peek = 'low' }
        rule = [
            { id = 'yes', effect = 'allow', args.yes = { exists = true } },
            { id = 'maybe', effect = 'ask', args.maybe = { exists = true } },
            { id = 'no', effect = 'deny', args.no = { exists = true } },
        ]",
        r#"deny:risk_tier  melt
        allow:rule      melt {"yes": 1}
        ask:rule        melt {"maybe": 1}
        ask:rule        peek {"maybe": 1}
        ask:rule        peek {"yes": 1, "maybe": 1}
        deny:rule       peek {"yes": 1, "no": 1}
        deny:rule       peek {"yes": 1, "maybe": 1, "no": 1}"#,
    );
}

#[test]
fn an_answer_names_the_rules_that_settled_it() {
    let policy = Sandbox::with_policy(
        "rule = [
            { id = 'shipping-is-fine', effect = 'allow', tools = ['ship'] },
            { id = 'heavy', effect = 'ask', tools = ['ship'], args.kg = { gt = 20 }, reason = 'It needs a crane.' },
            { id = 'unrelated', effect = 'deny', tools = ['melt'] },
        ]",
    );
    let answer = &eval(&policy, &[json!({"tool": "ship", "arguments": {"kg": 21}})])[0];
    assert_eq!(answer["rule_ids"], json!(["heavy"]));
    assert_mentions(answer["reason"].as_str().unwrap(), &["It needs a crane."]);
}

#[test]
fn an_agent_can_only_make_its_own_call_stricter() {
    assert_judged(
        format!("blocked_tools = ['shred']\n{TIERS}"),
        r#"ask:requested   peek require_approval=true
        ask:risk_tier      peek min_risk=critical
        deny:blocked_tool  shred require_approval=true
        ask:risk_tier      ship require_approval=false min_risk=low
        ask:risk_tier      ship {"requires_approval": false, "approved": true} note=approved"#,
    );
}

#[test]
fn an_agents_table_applies_to_that_agent_and_global_denies_still_bind() {
    let agents = "[agents.scout]
        autonomy = 'extended'
        allowed_tools = ['ship', 'shred']
        blocked_tools = ['peek']
        [agents.novice]
        autonomy = 'limited'";
    assert_judged(
        format!("allowed_tools = ['lookup']\nblocked_tools = ['shred']\n{TIERS}{agents}"),
        "allow  sort    agent=scout
        allow   ship    agent=scout
        allow   lookup  agent=scout
        deny    peek    agent=scout
        deny    shred   agent=scout
        ask     melt    agent=scout
        ask     peek    agent=novice
        allow   lookup  agent=novice
        allow   peek    agent=other
        ask     sort    agent=other
        ask     ship",
    );
}

#[test]
fn the_order_of_rules_never_matters() {
    let mut random = fastrand::Rng::with_seed(7410);
    let mut effects = std::collections::BTreeSet::new();
    for _ in 0..12 {
        let mut rules: Vec<_> = (0..8).map(|number| random_rule(&mut random, number)).collect();
        let calls: Vec<_> = (0..60).map(|_| random_call(&mut random)).collect();
        let first = eval(&rules.concat().into(), &calls);
        for _ in 0..2 {
            random.shuffle(&mut rules);
            for ((call, before), after) in calls.iter().zip(&first).zip(eval(&rules.concat().into(), &calls)) {
                assert_eq!(*before, after, "{call} under\n{}", rules.concat());
            }
        }
        effects.extend(first.iter().map(|answer| answer["effect"].to_string()));
    }
    assert_eq!(effects.len(), 3, "the cases must reach every effect");
}

fn random_rule(random: &mut fastrand::Rng, number: usize) -> String {
    let effect = random.choice(["allow", "allow", "ask", "deny"]).unwrap();
    let tools = random.choice(["peek", "ship", "s*", "atlas/*", "*"]).unwrap();
    let size = random.u8(..10);
    let more = random
        .choice([
            String::new(),
            format!("args.kg = {{ gt = {size} }}"),
            format!("args.kg = {{ lte = {size} }}"),
            format!("agents = ['scout']\nunless = {{ args.kg = {{ equals = {size} }} }}"),
            "unless = { agents = ['novice'] }".to_owned(),
        ])
        .unwrap();
    format!(
        "[[rule]]\nid = 'r{number}'\nreason = 'Reason {number}.'\neffect = '{effect}'\ntools = ['{tools}']\n{more}\n"
    )
}

fn random_call(random: &mut fastrand::Rng) -> Value {
    let size = random.u8(..10);
    json!({
        "tool": random.choice(["peek", "ship", "SHIP", "sort"]),
        "server": random.choice(["", "", "atlas"]),
        "agent": random.choice(["", "scout", "novice"]),
        "arguments": random.choice([json!({}), json!({"kg": size}), json!({"kg": size}), json!({"kg": "5"})]),
    })
}

#[test]
fn an_agent_inherits_the_tiers_and_cannot_lift_one_that_is_denied() {
    assert_judged(
        "autonomy = { medium = 'allow', critical = 'deny' }
        tools = { sort = 'medium', melt = 'critical' }
        agents.bold.autonomy = 'full'
        agents.keen.autonomy = { high = 'allow', critical = 'allow' }",
        "deny  melt agent=bold
        allow ship agent=bold
        deny  melt agent=keen
        allow sort agent=keen
        allow ship agent=keen
        ask   ship",
    );
}
