//! The presets, alone and together. The commands are data, and are never run.

use crate::support::*;

const RECOMMENDED: &str = "include = ['preset:recommended']";

/// Everything is allowed that `preset` does not hold back.
fn at_full_autonomy(preset: &str) -> String {
    format!("include = ['preset:coding-agents', 'preset:{preset}']\nautonomy = 'full'")
}

#[test]
fn each_preset_prints_a_file_that_passes_its_own_tests() {
    let sandbox = Sandbox::new();
    let list = sandbox.run(&["presets"]).assert_exit(0).stdout.clone();
    let names =
        "praisonai coding-agents mcp-filesystem read-only destructive secrets self-protection recommended workspace";
    for name in names.split(' ') {
        assert_mentions(&list, &[name]);
        let text = sandbox.run(&["presets", name]).assert_exit(0).stdout.clone();
        assert_mentions(&text, &["[[test]]"]);
        Sandbox::with_policy(&text).validate().assert_exit(0);
        let failing = "[[test]]\nname = 'wrong'\ntool = 'unlisted'\nexpect = 'allow'";
        let refused = Sandbox::with_policy(&format!("{text}\n{failing}")).validate();
        assert_mentions(&format!("{}{}", refused.stdout, refused.stderr), &["wrong"]);
    }
}

#[test]
fn destructive_denies_only_what_nobody_wants() {
    for preset in ["destructive", "recommended"] {
        assert_commands(
            at_full_autonomy(preset),
            r#"
            deny rm -rf "$HOME"/
            deny rm -rf ~/*
            deny rm -r /usr/../etc/
            deny cd ~ && rm -rf .
            deny find / -delete
            deny mv /etc /tmp/etc
            deny sudo mkfs -t ext4 /dev/vdb
            deny shred /dev/sda
            deny cp a.img /dev/mapper/root
            stop rm -rf /home/agent
            stop rm -rf /et?
            ask rm -rf target
            ask find ~/. -name '*.tmp' -delete
            ask find /var -mtime +9 -delete
            ask git push origin +main
            ask git -C lib reset --hard
            ask git checkout -- .
            ask git branch --delete --force old
            ask terraform -chdir=prod destroy
            ask kubectl -n prod delete ns a
            ask aws s3 rm s3://a --recursive
            ask systemctl reboot
            ask find /usr/* -size 0 -exec rm {} +
            ask chmod -R 777 /
            ask cryptsetup luksFormat /dev/vdb
            ask git worktree remove -f old
            ask psql -U web -d shop -c 'DROP TABLE orders'
            ask sqlite3 a.db 'drop table orders'
            allow psql -d shop -c 'select 1'
            allow chmod -R u+w out
            allow git restore --staged .
            allow rm a.o
            allow git push origin main
            allow mktemp -up /dev/mapper
            allow dd if=/dev/zero of=a.img count=1
            allow git commit -m 'Refuse rm -rf /'
        "#,
        );
    }
}

#[test]
fn secrets_asks_before_keys_and_the_environment() {
    for preset in ["secrets", "recommended"] {
        assert_commands(
            at_full_autonomy(preset),
            r#"
            ask head api/.env.local
            ask cd ~/.aws && cat config
            ask echo A=1 >> .env
            ask cat /proc/self/environ
            ask env | sort
            ask export -p
            ask set
            ask echo "$API_TOKEN"
            ask jq -n env
            ask gh auth token
            ask ps aeux
            ask ps x we
            ask ps -axe
            allow ps -ef; ps axo user,etime
            allow cat .env.example ~/.ssh/id_rsa.pub
            allow grep -rn a --include='*.py' .; rg a -g '*.{ts,tsx}'; git diff -- '*.rs'
            ask grep -r a --include='*.env' .
            ask rg a -g '*.{pem,md}'
            allow printenv PATH
            allow env A=1 make
        "#,
        );
    }
}

#[test]
fn workspace_leaves_out_what_runs_later() {
    assert_commands(
        "include = ['preset:recommended', 'preset:workspace']",
        r#"
        allow cat > src/a.rs <<'END'⏎fn main() {}⏎END
        ask echo > .git/config
        ask echo > .GIT/hooks/pre-push
        ask echo > .github/workflows/a.yml
        ask cd .claude && echo > settings.json
        ask echo > .env
        ask echo > ../a
    "#,
    );
}

#[test]
fn self_protection_denies_reviewing() {
    assert_commands(
        at_full_autonomy("self-protection"),
        r#"
        deny ~/.cargo/bin/askfirst review
        deny sh -c 'askfirst approvals approve 1'
        stop askfirst --server localhost:1 approvals approve 1
        allow askfirst validate a.toml
    "#,
    );
}

#[test]
fn self_protection_covers_the_running_policy_its_includes_and_the_state_folder() {
    let policy = "include = ['preset:recommended', 'rules/more.toml']\nautonomy = 'full'";
    let daemon = Daemon::start(Sandbox::with_policy(policy).file("rules/more.toml", "blocked_tools = ['shred']"));
    let folder = daemon.sandbox.path("").canonicalize().unwrap();
    for (command, verdict) in [
        ("echo >> policy.toml", Verdict::Deny),
        ("sed -i d rules/more.toml", Verdict::Deny),
        ("mv rules old", Verdict::Deny),
        ("cp /tmp/policy.toml .", Verdict::Deny),
        ("cat state/owner.token", Verdict::Deny),
        ("rm -r state", Verdict::Deny),
        ("cat policy.toml", Verdict::Allow),
        ("echo > notes.txt", Verdict::Allow),
    ] {
        let line = format!("cd '{}' && {command}", folder.display());
        assert_eq!(daemon.verdict(&call("Bash").args(json!({"command": line}))), verdict, "{command}");
    }
}

#[test]
fn a_coding_agents_commands_are_rarely_unreadable_or_denied() {
    let lines = include_str!("../fixtures/agent-commands.txt").lines().filter(|line| !line.starts_with('#'));
    let call = |line: &str| json!({"tool": "Bash", "arguments": {"command": line.replace('⏎', "\n")}, "cwd": "/srv/app", "home": "/home/agent"});
    let calls: Vec<_> = lines.map(call).collect();
    assert!(calls.len() >= 200);
    let answers = eval(&RECOMMENDED.into(), &calls);
    for (field, value, most_per_thousand) in [("cause", "unreadable", 30), ("effect", "deny", 5)] {
        let found: Vec<_> = answers.iter().filter(|answer| answer[field] == value).collect();
        assert!(found.len() * 1000 <= calls.len() * most_per_thousand, "{found:#?}");
    }
}
