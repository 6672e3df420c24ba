//! A channel that cannot work refuses the policy.

use super::{
    TO_HOOK, policy_for,
    receiver::{Receiver, channel},
    serve, start,
};
use crate::support::*;

#[test]
fn a_bad_channel_refuses_serve_and_validate() {
    let receiver = Receiver::start();
    let good = receiver.channel("hook");
    let mistakes = [
        (channel("hook", "not a url"), "url"),
        (channel("hook", &receiver.url.replace("http", "ftp")), "url"),
        (good.replace("secret_env = 'HOOK_SECRET'", ""), "secret_env"),
        (good.replace("webhook", "pigeon"), "pigeon"),
        (format!("{good}bot_token_env = 'HOOK_SECRET'\n"), "bot_token_env"),
        (receiver.channel("other"), "hook"),
    ];
    for (entry, cause) in mistakes {
        let sandbox = Sandbox::from(format!("{TO_HOOK}{entry}"));
        assert_mentions(&sandbox.validate().assert_exit(1).output(), &[cause]);
        assert_mentions(&Process::spawn(&mut serve(&sandbox, &[])).finish().assert_exit(1).stderr, &[cause]);
    }
}

#[test]
fn serve_needs_a_sound_secret_and_validate_needs_none() {
    let sandbox = Sandbox::from(policy_for(&Receiver::start()));
    sandbox.validate().assert_exit(0);
    for secret in [None, Some(""), Some("whsec_"), Some("whsec_hunter2!"), Some("whsec_hunter2x")] {
        let mut command = serve(&sandbox, &[]);
        command.env_remove("HOOK_SECRET").envs(secret.map(|secret| ("HOOK_SECRET", secret)));
        let stderr = Process::spawn(&mut command).finish().assert_exit(1).stderr;
        assert_mentions(&stderr, &["HOOK_SECRET"]);
        assert_omits(&stderr, &["hunter2"]);
    }
}

#[test]
fn a_reload_to_a_channel_that_cannot_work_keeps_the_old_policy() {
    let receiver = Receiver::start();
    let policy = policy_for(&receiver);
    let daemon = start(policy.as_str());
    let spoilt = [
        (policy.replace("HOOK_SECRET", "UNSET_SECRET"), "UNSET_SECRET"),
        (policy.replace(&receiver.url, "no-scheme"), "not a URL"),
    ];
    for (policy, cause) in spoilt {
        daemon.expect_log(cause, || {
            daemon.sandbox.write("policy.toml", policy.replace("'lookup'", "'*'"));
            daemon.sighup();
        });
        receiver.accepted("requested", &daemon.ask(&call("refund").args(json!({"cause": cause}))));
    }
}
