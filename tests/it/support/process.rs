//! Child processes that never outlive their test.

use std::{
    fs,
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::eventually;

pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    /// Output goes to files, which never fill up as a pipe does.
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with(command, |_| ())
    }

    /// As `spawn`, but `redirect` may send the streams elsewhere.
    pub fn spawn_with(command: &mut Command, redirect: impl FnOnce(&mut Command)) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        redirect(command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()));
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn stderr(&self) -> String {
        text_of(&self.stderr)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[cfg(target_os = "linux")]
    pub fn limit(&self, resource: rustix::process::Resource, current: Option<u64>) {
        let limit = rustix::process::Rlimit { current, maximum: None };
        rustix::process::prlimit(Some(Pid::from_child(&self.child)), resource, limit).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn kill9(&mut self) {
        // Fails only if the process has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    #[track_caller]
    pub fn finish(&mut self) -> Finished {
        let status =
            eventually(|| self.child.try_wait().unwrap().ok_or_else(|| format!("still running:\n{}", self.stderr())));
        Finished { code: status.code(), stdout: text_of(&self.stdout), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill9();
    }
}

impl Finished {
    #[track_caller]
    pub fn assert_exit(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Both streams, as a person at a terminal would see them.
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
