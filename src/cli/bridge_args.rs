//! The flags of the commands that stand between an agent and its tools.

use std::{env, path::PathBuf, time::Duration};

use anyhow::Context;

use super::target::GateTarget;
use crate::{
    api::proto::CheckToolCallRequest,
    bridge::{Checker, Stage},
};

/// This is below the time after which every host gives up on a hook or a tool by default.
pub const USUAL_WAIT: Duration = Duration::from_secs(50);
pub const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// What `hook` and `mcp` share.
#[derive(clap::Args)]
pub struct BridgeArgs {
    #[command(flatten)]
    pub target: GateTarget,
    /// How long to wait for a person. Keep it below the host's own timeout [default: 50s, and 24h in a hook's settings]
    #[arg(long, value_name = "TIME", value_parser = wait)]
    pub wait: Option<Duration>,
    /// The agent's name in the policy [default: the host's name, or `mcp`]
    #[arg(long)]
    pub agent: Option<String>,
    /// The person on whose behalf the agent acts
    #[arg(long)]
    pub user: Option<String>,
    /// What `./` means in the policy [default: the host's project, or the first folder in the server's command]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Run without the policy's guards on these stages
    #[arg(long, value_name = "STAGES", value_delimiter = ',')]
    pub skip_guards: Vec<Stage>,
}

fn wait(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text)
        .ok()
        .filter(|span| *span <= LONGEST_WAIT)
        .ok_or("expected a time of up to 24h, such as 50s")
}

impl BridgeArgs {
    pub fn wait(&self) -> Duration {
        self.wait.unwrap_or(USUAL_WAIT)
    }

    pub fn checker(&self, name: String, screens_results: bool) -> anyhow::Result<Checker> {
        let (client, skipped) = (self.target.connect()?, self.skip_guards.clone());
        Ok(Checker {
            client,
            name,
            screens_results,
            shares_files: true,
            may_follow_hook: true,
            skipped,
            wait: self.wait(),
        })
    }

    pub fn caller(&self, default_agent: &str) -> anyhow::Result<CheckToolCallRequest> {
        let workspace = self.workspace.as_ref().map(std::path::absolute).transpose()?.unwrap_or_default();
        Ok(CheckToolCallRequest {
            agent: self.agent.clone().unwrap_or_else(|| default_agent.into()),
            user: self.user.clone().unwrap_or_default(),
            workspace: workspace.to_str().context("the workspace's name is not UTF-8")?.into(),
            home: env::var("HOME").unwrap_or_default(),
            ..Default::default()
        })
    }
}
