//! The daemon's own log, on standard error.

use std::{
    io::{self, IsTerminal, Write},
    sync::mpsc::{self, SyncSender},
    thread,
    time::Duration,
};

use rustix::fs::{FileType, fstat};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt::writer::BoxMakeWriter, prelude::*};

use super::console::Screen;

const MOST_QUEUED: usize = 1024;
const LONGEST_FLUSH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Waits a little for the queued lines when it is dropped.
pub struct Logs(Option<Queue>);

/// Lines on their way to a pipe. If nothing reads it they are dropped, and no check waits.
#[derive(Clone)]
struct Queue(SyncSender<(Vec<u8>, Option<mpsc::Sender<()>>)>);

pub fn start(level: Level, format: Option<Format>, screen: Screen) -> io::Result<Logs> {
    let kind = fstat(io::stderr()).map(|file| FileType::from_raw_mode(file.st_mode));
    let queue = matches!(kind, Ok(FileType::Fifo | FileType::Socket)).then(Queue::start).transpose()?;
    let writer = match queue.clone() {
        Some(queue) => BoxMakeWriter::new(move || queue.clone()),
        None => BoxMakeWriter::new(move || screen.clone()),
    };
    let lines = tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false).with_writer(writer);
    let lines = match (format, io::stderr().is_terminal()) {
        (Some(Format::Json), _) | (None, false) => lines.json().flatten_event(true).boxed(),
        (_, true) => lines.without_time().boxed(),
        (_, false) => lines.with_ansi(false).boxed(),
    };
    let own = Targets::new().with_target("askfirst", level).with_default(level.min(Level::WARN));
    tracing_subscriber::registry().with(lines.with_filter(own)).init();
    Ok(Logs(queue))
}

/// Reports a panic by its place alone. A library's message may quote an agent's text, with its secrets and escapes.
pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let message = format!("internal error at {place}; please report it");
        if tracing::dispatcher::has_been_set() {
            tracing::error!("{message}");
        } else {
            let _ = writeln!(io::stderr(), "askfirst: {message}");
        }
    }));
}

impl Queue {
    fn start() -> io::Result<Self> {
        let (sender, lines) = mpsc::sync_channel(MOST_QUEUED);
        let queue = Self(sender);
        let write_all = move || lines.iter().for_each(|(line, _written)| _ = io::stderr().write_all(&line));
        thread::Builder::new().name("log".into()).spawn(write_all)?;
        Ok(queue)
    }
}

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.try_send((line.to_vec(), None));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let (written, wait) = mpsc::channel();
        let _ = self.0.try_send((Vec::new(), Some(written)));
        let _ = wait.recv_timeout(LONGEST_FLUSH);
        Ok(())
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|queue| _ = queue.flush());
    }
}
