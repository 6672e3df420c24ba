//! Slack, against a loopback server. Every policy here points `api_url` at it.

mod cards;
mod clicks;
mod faults;
pub mod mock;

use mock::{APP_TOKEN, BOT_TOKEN, OTHER_APP_TOKEN, Slack};

use crate::support::*;

const PAYMENTS: &str = "tools.pay = 'critical'
    routes.payments = { risk = ['critical'], reviewers = ['finance'], quorum = 2 }";

fn channel(slack: &Slack, name: &str, id: &str, app_token_env: &str) -> String {
    format!(
        "\n[channels.{name}]\nkind = 'slack'\nchannel = '{id}'\napi_url = '{}'
        bot_token_env = 'TEST_BOT_TOKEN'\napp_token_env = '{app_token_env}'\n",
        slack.api_url
    )
}

pub fn policy(slack: &Slack, rules: &str) -> String {
    let people = "reviewers.treasury = { slack_user = 'U0TREASURY', groups = ['finance'] }
        reviewers.controller = { slack_user = 'U0CONTROLLER', groups = ['finance'] }
        reviewers.support = { slack_user = 'U0SUPPORT' }";
    format!("approval.channels = ['team']\n{people}\n{rules}{}", channel(slack, "team", "C0REVIEW", "TEST_APP_TOKEN"))
}

fn serve(sandbox: &Sandbox) -> Process {
    let mut command = sandbox.serve(&["--public-url", "https://inbox.example"]);
    command.env("TEST_BOT_TOKEN", BOT_TOKEN).env("TEST_APP_TOKEN", APP_TOKEN).env("NO_PROXY", "127.0.0.1");
    Process::spawn(command.env("TEST_OTHER_APP_TOKEN", OTHER_APP_TOKEN))
}

fn start(sandbox: impl Into<Sandbox>) -> Daemon {
    let sandbox = sandbox.into();
    Daemon::adopt(serve(&sandbox), sandbox)
}

fn connected(rules: &str) -> (Slack, Daemon) {
    let slack = Slack::start();
    let daemon = start(policy(&slack, rules));
    (slack, daemon)
}
