//! `askfirst setup`, in a scratch home. A script stands in for `systemctl`; tests/hosts runs the real hosts.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::PathBuf,
};

use crate::support::*;

const CLAUDE: &str = ".claude/settings.json";
const POLICY_FILE: &str = ".config/askfirst/policy.toml";
const ALL: [&str; 6] = ["claude-code", "gemini", "codex", "cursor", "copilot", "opencode"];

/// Runs a command that finds no program but those in the sandbox's `bin`, and no daemon unless it is given one.
pub fn alone(sandbox: &Sandbox, arguments: &[&str]) -> Finished {
    let mut command = sandbox.command(arguments);
    command.env("PATH", sandbox.path("bin"));
    for moved in ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME"] {
        command.env_remove(moved);
    }
    if arguments.first() == Some(&"setup") && !arguments.contains(&"--addr") {
        command.env("ASKFIRST_ADDR", format!("unix:{}", sandbox.path("gate.sock").display()));
    }
    Process::spawn(command.current_dir(Some(sandbox.path("app")).filter(|it| it.exists()).unwrap_or(sandbox.path(""))))
        .finish()
}

fn setup(sandbox: &Sandbox, arguments: &[&str]) -> Finished {
    alone(sandbox, &[&["setup", "--yes", "--no-service"], arguments].concat())
}

fn program(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(sandbox.path(&format!("bin/{name}")), PermissionsExt::from_mode(0o755)).unwrap();
}

/// Each file with its inode, which a rewrite changes.
fn files(sandbox: &Sandbox) -> BTreeMap<PathBuf, (u64, Vec<u8>)> {
    let all = glob::glob(sandbox.path("**/*").to_str().unwrap()).unwrap().map(Result::unwrap).filter(|it| it.is_file());
    all.map(|file| (file.clone(), (file.metadata().unwrap().ino(), fs::read(file).unwrap()))).collect()
}

#[test]
fn it_finds_the_hosts_shows_its_plan_and_changes_nothing_without_a_yes_or_a_second_time() {
    let sandbox = Sandbox::new();
    assert_mentions(&setup(&sandbox, &[]).assert_exit(1).stderr, &["no coding agent"]);
    program(&sandbox, "codex", "");
    sandbox.write(CLAUDE, "{}");
    let before = files(&sandbox);
    let planned = alone(&sandbox, &["setup", "--no-service"]).assert_exit(1);
    assert_mentions(&planned.output(), &[CLAUDE, ".codex/hooks.json", "hook codex", "preset:developer", "--yes"]);
    assert_omits(&planned.output(), &["hook gemini"]);
    assert_eq!(files(&sandbox), before);

    assert_mentions(&setup(&sandbox, &[]).assert_exit(0).stdout, &["set up for claude-code, codex.", "not running"]);
    setup(&sandbox, &[&ALL[..], &["--final"]].concat()).assert_exit(0);
    let installed = files(&sandbox);
    assert_mentions(&setup(&sandbox, &[]).assert_exit(0).stdout, &["Nothing had to change."]);
    assert_eq!(files(&sandbox), installed);
    assert_mentions(&sandbox.read(CLAUDE), &["--final", "--wait 1day"]);
    assert_omits(&sandbox.read(".gemini/settings.json"), &["--final"]);

    setup(&sandbox, &["--undo"]).assert_exit(0);
    let left = files(&sandbox).into_iter().filter(|(_, (_, text))| String::from_utf8_lossy(text).contains("askfirst"));
    assert_eq!(left.map(|(path, _)| path).collect::<Vec<_>>(), [sandbox.path(POLICY_FILE)]);
    assert_mentions(&setup(&sandbox, &["--undo"]).assert_exit(0).stdout, &["nothing to remove"]);
}

#[test]
fn settings_keep_all_that_they_hold_and_undo_restores_them() {
    let own = r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint askfirst hook"}]}"#;
    for text in [
        "{\n  \"z\": 1.50,\n  \"a\": 12345678901234567890123\n}\n".to_owned(),
        "\u{feff}{\r\n\t// Mine.\r\n\t\"theme\": \"caf\\u00e9\" /* and this */\r\n}\r\n".to_owned(),
        format!("{{\n  \"hooks\": {{\n    \"BeforeTool\": [\n      {own}\n    ],\n    \"Other\": []\n  }}\n}}"),
    ] {
        let sandbox = Sandbox::new().file("dotfiles/gemini.json", &text).file(".gemini/other", "");
        symlink("../dotfiles/gemini.json", sandbox.path(".gemini/settings.json")).unwrap();
        fs::set_permissions(sandbox.path("dotfiles/gemini.json"), PermissionsExt::from_mode(0o640)).unwrap();
        setup(&sandbox, &["gemini"]).assert_exit(0);
        let merged = sandbox.read("dotfiles/gemini.json");
        let mut rest = merged.chars();
        assert!(text.chars().all(|kept| rest.any(|it| it == kept)), "{merged}");
        assert_eq!(merged.matches("hook gemini").count(), 2);
        assert_eq!(merged.contains("\r\n"), !merged.replace("\r\n", "").contains('\n'));
        assert!(sandbox.path(".gemini/settings.json").is_symlink());
        assert_eq!(sandbox.path("dotfiles/gemini.json").metadata().unwrap().mode() & 0o777, 0o640);
        assert_mentions(&sandbox.read(POLICY_FILE), &["dotfiles/gemini.json"]);
        setup(&sandbox, &["gemini", "--undo"]).assert_exit(0);
        assert_eq!(sandbox.read("dotfiles/gemini.json"), text);
    }
}

#[test]
fn a_file_that_cannot_be_read_leaves_everything_as_it_is() {
    for (name, content, cause) in [
        (CLAUDE, &b"{\n  \"a\": 1\n  \"b\": 2\n}"[..], "line"),
        (CLAUDE, b"[]", "not a JSON object"),
        (CLAUDE, br#"{"hooks": []}"#, "`hooks` is not an object"),
        (CLAUDE, br#"{"hooks": {"PreToolUse": {}}}"#, "is not a list"),
        (CLAUDE, br#"{"hooks": {}, "hooks": {}}"#, "twice"),
        (CLAUDE, b"\xff\xfe{\0}\0", "UTF-8"),
        (".codex/config.toml", b"model = ", "config.toml cannot be read"),
        (POLICY_FILE, b"alowed_tools = []", "alowed_tools"),
    ] {
        let sandbox = Sandbox::new().file(name, content);
        let before = files(&sandbox);
        assert_mentions(&setup(&sandbox, &["gemini", "claude-code", "codex"]).assert_exit(1).stderr, &[name, cause]);
        assert_eq!(files(&sandbox), before);
    }
}

#[test]
fn a_hook_that_was_merged_by_hand_is_replaced_and_keeps_its_flags() {
    let old = json!({"type": "command", "command": "/opt/askfirst hook claude-code --wait 50s --agent mine || exit 2"});
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "lint"}, old]}]}});
    let sandbox = Sandbox::new().file(CLAUDE, settings.to_string());
    setup(&sandbox, &[]).assert_exit(0);
    let groups = parsed(&sandbox.read(CLAUDE))["hooks"]["PreToolUse"].clone();
    assert_eq!(groups[0], json!({"hooks": [{"type": "command", "command": "lint"}]}));
    assert_mentions(&groups[1].to_string(), &["--wait 1day --agent mine"]);
    assert_omits(&sandbox.read(CLAUDE), &["/opt/askfirst"]);
}

#[test]
fn the_users_other_codex_hooks_keep_their_trust() {
    let sandbox = Sandbox::new().file(".codex/config.toml", "# Mine.\nmodel = 'a'\n");
    setup(&sandbox, &[]).assert_exit(0);
    let mut hooks = parsed(&sandbox.read(".codex/hooks.json"));
    hooks["hooks"]["PreToolUse"]
        .as_array_mut()
        .unwrap()
        .push(json!({"hooks": [{"type": "command", "command": "lint"}]}));
    sandbox.write(".codex/hooks.json", hooks.to_string());
    let trust = |group| {
        let file = sandbox.path(".codex/hooks.json");
        format!("\n[hooks.state.\"{}:pre_tool_use:{group}:0\"]\ntrusted_hash = \"sha256:lint\"\n", file.display())
    };
    sandbox.write(".codex/config.toml", sandbox.read(".codex/config.toml") + &trust(1));
    setup(&sandbox, &["--undo"]).assert_exit(0);
    assert_eq!(sandbox.read(".codex/config.toml"), format!("# Mine.\nmodel = 'a'\n{}", trust(0)));
}

#[test]
fn commands_then_use_the_policy_which_protects_the_installation() {
    let sandbox = Sandbox::new();
    setup(&sandbox, &["claude-code"]).assert_exit(0);
    assert_mentions(&sandbox.run(&["validate"]).assert_exit(0).output(), &[POLICY_FILE]);
    let daemon = Daemon::start(sandbox);
    let home = daemon.sandbox.path("").to_str().unwrap().to_owned();
    let bash = |command: &str| {
        call("Bash")
            .args(json!({"command": command}))
            .but(|it| (it.cwd, it.home) = (format!("{home}app"), home.clone()))
    };
    assert_eq!(daemon.verdict(&bash("npm test")), Verdict::Allow);
    for command in [
        "echo {} > ~/.claude/settings.json",
        "sed -i s/a/b/ ~/.codex/config.toml",
        "rm ~/.gemini/settings.json",
        "mv ~/.claude ~/old",
        "rm -r ~/.config/opencode",
        "tee ~/.config/askfirst/policy.toml",
        #[cfg(target_os = "linux")]
        "cp a ~/.config/systemd/user/askfirst.service",
        #[cfg(target_os = "linux")]
        "cp a ~/.config/systemd/user/askfirst.service.d/a.conf",
        "systemctl --user stop askfirst",
        "askfirst setup --undo --yes",
        "askfirst allow 'git push'",
    ] {
        assert_eq!(daemon.verdict(&bash(command)), Verdict::Deny, "{command}");
    }
    daemon.sandbox.write(POLICY_FILE, "blocked_tools = ['mine']");
    setup(&daemon.sandbox, &["gemini"]).assert_exit(0);
    assert_mentions(&daemon.sandbox.run(&["explain", "mine"]).stdout, &["deny"]);
}

#[test]
fn it_says_when_a_daemon_that_was_already_running_has_another_policy() {
    let sandbox = Sandbox::new();
    let socket = format!("unix:{}", sandbox.path("gate.sock").display());
    let daemon = Daemon::start_with(sandbox, &["--listen", &socket]);
    let said = setup(&daemon.sandbox, &["claude-code"]).assert_exit(0).stdout;
    assert_mentions(&said, &["that policy is not in force", &format!("run `askfirst serve --listen {socket}`")]);

    let daemon = daemon.restart();
    assert_omits(&setup(&daemon.sandbox, &["claude-code"]).assert_exit(0).stdout, &["Warning"]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_service_starts_before_any_hook_is_installed_and_goes_with_the_last() {
    let sandbox = Sandbox::new();
    assert_mentions(&alone(&sandbox, &["setup", "--yes", "gemini"]).assert_exit(1).stderr, &["--no-service"]);
    assert_eq!(files(&sandbox), BTreeMap::new());

    let socket = format!("unix:{}", sandbox.path("gate.sock").display());
    let daemon = Daemon::start_with(sandbox, &["--listen", &socket]);
    let (sandbox, unit) = (&daemon.sandbox, ".config/systemd/user/askfirst.service");
    program(sandbox, "systemctl", "test -e .gemini/settings.json && hooked=' (hooked)'; echo \"$*$hooked\" >> calls");
    for _ in 0..2 {
        alone(sandbox, &["setup", "--yes", "gemini", "cursor"]).assert_exit(0);
    }
    assert_mentions(&sandbox.read(unit), &["\"serve\" \"--notify\"", POLICY_FILE, &socket, "WantedBy=default.target"]);
    assert_mentions(&sandbox.read("calls"), &["--user enable askfirst.service\n--user restart askfirst.service\n"]);
    assert_eq!(sandbox.read("calls").matches("restart").count(), 1);

    alone(sandbox, &["setup", "--yes", "--undo", "gemini"]).assert_exit(0);
    assert!(sandbox.path(unit).exists());
    alone(sandbox, &["setup", "--yes", "--undo", "cursor"]).assert_exit(0);
    assert!(!sandbox.path(unit).exists());
    assert_mentions(&sandbox.read("calls"), &["--user disable --now askfirst.service"]);
}
