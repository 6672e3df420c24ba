//! A temporary folder that is the home and working folder of every command that a test runs.

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::{Finished, Process};

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with_policy(policy: &str) -> Self {
        Self::new().file("policy.toml", policy)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The binary, cut off from the settings of whoever runs the tests.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_askfirst"));
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if ["ASKFIRST_", "OTEL_", "XDG_", "NO_COLOR", "CLICOLOR", "FORCE_COLOR"]
                .iter()
                .any(|start| text.starts_with(start))
            {
                command.env_remove(&name);
            }
        }
        command.args(arguments).current_dir(&self.0).stdin(Stdio::null());
        command.env("HOME", self.0.path()).env("TERM", "xterm-256color").env("ASKFIRST_SHUTDOWN_DELAY", "0s");
        command
    }

    /// `serve` with the state in `state`, and `policy.toml` if there is one. Listeners that `flags`
    /// does not place get free loopback ports.
    pub fn serve(&self, flags: &[&str]) -> Command {
        let mut command = self.command(&["serve"]);
        for (flag, value) in [("--listen", "127.0.0.1:0"), ("--review-listen", "127.0.0.1:0"), ("--state-dir", "state")]
        {
            if !flags.contains(&flag) {
                command.args([flag, value]);
            }
        }
        // `.ci/suites/postgres` runs the same tests on the other store.
        if let Some(url) = env::var_os("TEST_DATABASE").filter(|_| !flags.contains(&"--database")) {
            command.arg("--database").arg(url).arg("--namespace").arg(self.0.path());
        }
        if self.path("policy.toml").exists() {
            command.args(["--policy", "policy.toml"]);
        }
        command.args(flags);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Finished {
        Process::spawn(&mut self.command(arguments)).finish()
    }

    #[track_caller]
    pub fn validate(&self) -> Finished {
        self.run(&["validate", "policy.toml"])
    }
}

impl From<&str> for Sandbox {
    fn from(policy: &str) -> Self {
        Self::with_policy(policy)
    }
}

impl From<String> for Sandbox {
    fn from(policy: String) -> Self {
        Self::with_policy(&policy)
    }
}
