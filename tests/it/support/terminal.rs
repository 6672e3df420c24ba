//! A pseudo-terminal with the test at its keyboard.

use std::{
    fs::File,
    io::{Read, Write},
    process::Command,
    sync::{Arc, Once},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use regex::Regex;
use rustix::{
    fs::{Mode, OFlags},
    process::Signal,
    pty::{self, OpenptFlags},
    termios::{self, LocalModes, Winsize},
};
use tokio::signal::unix::{SignalKind, signal};

use super::{Daemon, Process, Sandbox, eventually};

const PROMPT: &str = "Approve? [y/N]";

/// The console discards an answer that comes within 300 ms of its panel.
const READING_TIME: Duration = Duration::from_millis(600);

pub struct Terminal {
    keyboard: File,
    device: File,
    received: Arc<Mutex<Vec<u8>>>,
    /// How much of `text()` the test has waited for.
    seen: usize,
}

impl Terminal {
    pub fn open() -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&master).unwrap();
        pty::unlockpt(&master).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let device = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        termios::tcsetwinsize(&device, Winsize { ws_row: 40, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();

        let keyboard = File::from(master);
        let received = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, sink) = (keyboard.try_clone().unwrap(), Arc::clone(&received));
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                sink.lock().extend(&buffer[..length]);
            }
        });
        Self { keyboard, device: device.into(), received, seen: 0 }
    }

    pub fn spawn(&self, mut command: Command) -> Process {
        static INTERRUPTS: Once = Once::new();
        INTERRUPTS.call_once(let_children_be_interrupted);
        let device = || self.device.try_clone().unwrap();
        Process::spawn_with(&mut command, |command| {
            command.stdin(device()).stdout(device()).stderr(device());
        })
    }

    /// Runs `askfirst review` here.
    pub fn review(&self, daemon: &Daemon) -> Process {
        self.spawn(daemon.sandbox.command(&["review", "--state-dir", "state"]))
    }

    /// Runs `askfirst serve` here.
    #[track_caller]
    pub fn serve(&self, policy: &str, flags: &[&str]) -> Daemon {
        let sandbox = Sandbox::with_policy(policy);
        Daemon::adopt_logging_to(self.spawn(sandbox.serve(flags)), sandbox, |_| self.text())
    }

    /// All that the terminal was sent.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.received.lock()).into_owned()
    }

    /// The same without colours and cursor movements.
    pub fn text(&self) -> String {
        Regex::new(r"\x1b\[[0-9;?]*([A-Za-z]|$)|\x1b$|\r").unwrap().replace_all(&self.raw(), "").into_owned()
    }

    /// Waits for `wanted` to be written, and returns what came since the last wait, up to its end.
    #[track_caller]
    pub fn expect(&mut self, wanted: &str) -> String {
        let fresh = eventually(|| {
            let text = self.text();
            let found = text.split_at(self.seen).1.split_once(wanted);
            found.map(|(before, _)| format!("{before}{wanted}")).ok_or_else(|| format!("no {wanted:?} in:\n{text}"))
        });
        self.seen += fresh.len();
        fresh
    }

    /// Waits for the next prompt, and returns what stands above it.
    #[track_caller]
    pub fn panel(&mut self) -> String {
        self.expect(PROMPT)
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line after as long as a person takes to read a panel.
    pub fn answer(&mut self, line: &str) {
        thread::sleep(READING_TIME);
        self.press(&format!("{line}\n"));
    }

    /// Making this a child's controlling terminal takes `unsafe`, so the driver's signal is sent by hand.
    pub fn ctrl_c(&mut self, foreground: &Process) {
        let sends_signals = termios::tcgetattr(&self.device).unwrap().local_modes.contains(LocalModes::ISIG);
        self.press("\x03");
        if sends_signals {
            foreground.signal(Signal::INT);
        }
    }
}

/// A script's background job ignores SIGINT, and so would our children, unlike a program at a real terminal. A handler
/// that does nothing is the same to this process, and is not inherited.
fn let_children_be_interrupted() {
    let is_ignored = Command::new("sh").args(["-c", "kill -INT $$"]).status().unwrap().success();
    if is_ignored {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        // Tokio never removes a handler.
        drop(runtime.block_on(async { signal(SignalKind::interrupt()) }).unwrap());
    }
}
