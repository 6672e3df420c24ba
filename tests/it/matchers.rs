//! Each call matcher, from both sides: a deny matches loosely, an allow exactly, and what cannot be told asks.

use crate::support::*;

/// A call that the rule misses is allowed, so `ask` means that the gate could not tell.
fn deny_when(matchers: &str) -> String {
    format!("autonomy = 'full'\n[[rule]]\nid = 'r'\neffect = 'deny'\n{matchers}")
}

/// A call that the rule misses asks.
fn allow_when(matchers: &str) -> String {
    format!("[[rule]]\nid = 'r'\neffect = 'allow'\n{matchers}")
}

#[test]
fn all_matchers_must_hold_and_any_entry_of_a_list_will_do() {
    assert_judged(
        allow_when("tools = ['ship', 'pack_*']\nagents = ['dock-*']\nusers = ['treasury', 'support']"),
        "allow  ship      agent=dock-1 user=treasury
        allow   pack_box  agent=dock-2 user=support
        ask     melt      agent=dock-1 user=treasury
        ask     ship      agent=yard-1 user=treasury
        ask     ship      agent=Dock-1 user=treasury
        ask     ship      agent=dock-1 user=guest
        ask     ship      agent=dock-1",
    );
}

#[test]
fn risk_matches_the_calls_tier() {
    assert_judged(
        deny_when("risk = ['medium', 'critical']\n[tools]\npeek = 'low'\nsort = 'medium'"),
        "allow peek\ndeny sort\nallow unlisted\ndeny peek min_risk=critical",
    );
}

#[test]
fn comparisons_are_exact_at_their_bounds() {
    for (operator, [below, at, above]) in [
        ("gt", ["allow", "allow", "deny"]),
        ("gte", ["allow", "deny", "deny"]),
        ("lt", ["deny", "allow", "allow"]),
        ("lte", ["deny", "deny", "allow"]),
        ("equals", ["allow", "deny", "allow"]),
    ] {
        let table = format!(
            r#"{below} t {{"kg": 19.999999999999999999999}}
            {below} t {{"kg": -20}}
            {at}    t {{"kg": 20}}
            {at}    t {{"kg": 20.00}}
            {at}    t {{"kg": 2e1}}
            {above} t {{"kg": 20.000000000000000000001}}
            {above} t {{"kg": 1e400}}"#
        );
        assert_judged(deny_when(&format!("args.kg = {{ {operator} = 20 }}")), &table);
    }
}

#[test]
fn numbers_in_the_policy_are_not_rounded() {
    assert_judged(
        allow_when("args.n = { one_of = [0.1, 4611686018427387905] }"),
        r#"allow  t {"n": 0.1}
        allow  t {"n": 4611686018427387905}
        ask    t {"n": 0.10000000000000001}
        ask    t {"n": 4611686018427387904}"#,
    );
}

#[test]
fn several_operators_must_all_hold() {
    assert_judged(
        allow_when("args.kg = { gte = 1, lt = 5 }\nargs.sealed = { equals = true }"),
        r#"allow  t {"kg": 1, "sealed": true}
        ask    t {"kg": 0, "sealed": true}
        ask    t {"kg": 5, "sealed": true}
        ask    t {"kg": 1, "sealed": false}
        ask    t {"kg": 1, "sealed": "true"}
        ask    t {"kg": 1}"#,
    );
}

#[test]
fn a_value_of_the_wrong_type_is_never_allowed() {
    let wrong_types = r#"ask t {"kg": "3"}
        ask t {"kg": null}
        ask t {"kg": true}
        ask t {"kg": [3]}
        ask t {"kg": {"value": 3}}"#;
    assert_judged(deny_when("args.kg = { gt = 20 }"), wrong_types);
    assert_judged(allow_when("args.kg = { lt = 20 }"), wrong_types);
    assert_judged(deny_when("args.port = { glob = 'north*' }"), r#"ask t {"port": 7}"#);
}

#[test]
fn a_matcher_that_plainly_fails_outweighs_one_that_cannot_be_told() {
    assert_judged(
        deny_when("tools = ['ship']\nargs.kg = { gt = 20 }\nargs.by = { equals = 'air' }"),
        r#"ask  ship {"kg": "30 kg", "by": "air"}
        allow   ship {"kg": "30", "by": "sea"}
        allow   sort {"kg": "30", "by": "air"}"#,
    );
}

#[test]
fn an_absent_number_asks_where_a_strict_rule_names_the_tool() {
    assert_judged(
        deny_when("tools = ['ship', 'post_*']\nargs.kg = { gt = 20 }"),
        r#"ask:unreadable ship
        ask    ship {"KG": 1}
        ask    yard/ship {"grams": 90000}
        allow  ship {"kg": 1}
        allow  post_letter"#,
    );
    assert_judged(deny_when("tools = ['ship']\nargs.kg = { exists = true, gt = 20 }"), "allow ship");
    assert_judged(deny_when("tools = ['ship']\nargs.'crates.*.kg' = { gt = 20 }"), r#"ask ship {"crates": [{}]}"#);
    assert_judged(allow_when("tools = ['ship']\nunless.args.kg = { gt = 20 }"), "ask ship\nallow ship {\"kg\": 1}");
    let capping = "tools.ship = 'low'\nrewrite = [{ id = 'cap', tools = ['ship'], args.kg.gt = 20, set.kg = 20 }]";
    assert_eq!(eval(&capping.into(), &[json!({"tool": "ship"})])[0].get("arguments"), None);
}

#[test]
fn decimal_text_that_meets_a_strict_rule_gets_its_effect() {
    assert_judged(
        deny_when("args.kg = { gt = 20, lt = 90 }"),
        r#"deny t {"kg": "30"}
        deny  t {"kg": " +030.50 "}
        deny  t {"kg": "20.000000000000000000001"}
        ask   t {"kg": "20"}
        ask   t {"kg": "3,0"}
        ask   t {"kg": "."}"#,
    );
    assert_judged(deny_when("args.bay = { one_of = [7, 8] }"), r#"deny t {"bay": "7.0"}"#);
    assert_judged(allow_when("args.kg = { lt = 20 }"), r#"ask t {"kg": "3"}"#);
}

#[test]
fn an_absent_argument_matches_only_exists_false() {
    assert_judged(deny_when("args.kg = { lt = 20 }"), "allow t");
    assert_judged(allow_when("args.kg = { lt = 20 }"), "ask t");
    assert_judged(
        allow_when("args.rush = { exists = false }"),
        r#"allow  t {"kg": 1}
        ask    t {"rush": false}
        ask    t {"rush": null}
        ask    t {"RUSH": true}"#,
    );
}

#[test]
fn only_strict_rules_ignore_the_case_of_argument_names() {
    assert_judged(
        deny_when("args.'crate.kg' = { gt = 20 }"),
        r#"deny  t {"Crate": {"KG": 21}}
        deny   t {"crate": {"kg": 1, "Kg": 21}}
        allow  t {"crate": {"kg": 1}}"#,
    );
    assert_judged(allow_when("args.kg = { lt = 20 }"), r#"ask t {"KG": 1}"#);
}

#[test]
fn text_operators() {
    assert_judged(
        allow_when(
            "args.port = { one_of = ['north', 'south'] }
            args.label = { contains = 'fragile' }
            args.code = { glob = 'BX-*-?' }",
        ),
        r#"allow  t {"port": "south", "label": "very fragile!", "code": "BX-12-a"}
        ask    t {"port": "southeast", "label": "fragile", "code": "BX-12-a"}
        ask    t {"port": "south", "label": "sturdy", "code": "BX-12-a"}
        ask    t {"port": "south", "label": "fragile", "code": "BX-12-ab"}
        ask    t {"port": "south", "label": "fragile", "code": "xBX-12-a"}"#,
    );
}

#[test]
fn a_line_break_does_not_slip_past_a_strict_glob() {
    assert_judged(deny_when("args.label = { glob = '*toxic*' }"), r#"deny t {"label": "a/b\ntoxic\nc"}"#);
}

#[test]
fn a_regex_matches_anywhere_to_deny_and_the_whole_value_to_allow() {
    let matcher = "args.bay = { regex = 'bay[0-9]|bay[0-9]-east' }";
    assert_judged(
        deny_when(matcher),
        r#"deny  t {"bay": "near bay4, or so"}
        allow  t {"bay": "bay"}"#,
    );
    assert_judged(
        allow_when(matcher),
        r#"allow  t {"bay": "bay4"}
        allow  t {"bay": "bay4-east"}
        ask    t {"bay": "bay44"}
        ask    t {"bay": "not bay4-east"}
        ask    t {"bay": "bay4\n"}
        ask    t {"bay": "vault\nbay4"}"#,
    );
}

#[test]
fn a_star_needs_one_element_to_deny_and_all_to_allow() {
    assert_judged(
        deny_when("args.'crates.*.kg' = { gt = 20 }"),
        r#"deny  t {"crates": [{"kg": 1}, {"kg": 21}]}
        deny   t {"crates": [{"kg": "?"}, {"kg": 21}]}
        ask    t {"crates": [{"kg": 1}, {"kg": "21 kg"}]}
        allow  t {"crates": [{"kg": 1}, {"kg": 20}]}
        allow  t {"crates": []}"#,
    );
    assert_judged(
        allow_when("args.'crates.*.kg' = { lte = 20 }"),
        r#"allow  t {"crates": [{"kg": 1}, {"kg": 20}]}
        ask    t {"crates": [{"kg": 1}, {"kg": 21}]}
        ask    t {"crates": [{"kg": 1}, {"pounds": 900}]}
        ask    t {"crates": []}
        ask    t"#,
    );
}

#[test]
fn email_domain_needs_every_address_to_allow_and_one_to_deny() {
    assert_judged(
        allow_when("args.to = { email_domain = ['home.test'] }"),
        r#"allow  t {"to": "desk@home.test"}
        allow  t {"to": "desk@home.test, yard@home.test"}
        ask    t {"to": "desk@home.test; desk@away.test"}
        ask    t {"to": "desk@home.test.away.test"}
        ask    t {"to": "desk@nothome.test"}
        ask    t {"to": "desk@home.test@away.test"}
        ask    t {"to": "\"desk@home.test\" <desk@away.test>"}
        ask    t {"to": ""}"#,
    );
    assert_judged(
        deny_when("args.to = { email_domain = ['away.test'] }"),
        r#"deny  t {"to": "desk@home.test, desk@away.test"}
        deny   t {"to": "desk@AWAY.test"}
        allow  t {"to": "desk@home.test"}"#,
    );
}

#[test]
fn same_as_compares_with_what_the_calling_program_says() {
    assert_judged(
        allow_when(
            "args.owner = { same_as = 'user' }
            args.by = { same_as = 'agent' }
            args.site = { same_as = 'context.site' }",
        ),
        r#"allow  t {"owner": "u", "by": "a", "site": "s"}  user=u agent=a context.site=s
        ask    t {"owner": "x", "by": "a", "site": "s"}  user=u agent=a context.site=s
        ask    t {"owner": "u", "by": "x", "site": "s"}  user=u agent=a context.site=s
        ask    t {"owner": "u", "by": "a", "site": "x"}  user=u agent=a context.site=s
        ask    t {"owner": "u", "by": "a", "site": ""}   user=u agent=a"#,
    );
}

#[test]
fn the_exception_to_a_deny_matches_exactly() {
    assert_judged(
        deny_when(
            "tools = ['melt_*']
            unless = [{ tools = ['melt_ice'] }, { users = ['foundry'], args.kg = { lt = 5 } }]",
        ),
        r#"allow  melt_ice
        deny   MELT_ICE
        deny   other/melt_ice
        allow  melt_tin {"kg": 4}  user=foundry
        deny   melt_tin {"kg": 5}  user=foundry
        deny   melt_tin {"KG": 4}  user=foundry
        deny   melt_tin {"kg": 4}  user=guest"#,
    );
}

#[test]
fn the_exception_to_an_allow_matches_loosely() {
    assert_judged(
        allow_when("tools = ['*']\nunless = [{ tools = ['melt'] }, { args.kg = { gt = 20 } }]"),
        r#"allow  ship {"kg": 20}
        allow  ship
        ask    ship {"kg": 21}
        ask    ship {"KG": 21}
        ask    ship {"kg": "21"}
        ask    melt
        ask    foundry/MELT"#,
    );
}
