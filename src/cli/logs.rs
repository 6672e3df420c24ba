//! The daemon's own log, on standard error.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use super::console::Screen;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(level: Level, format: Option<Format>, screen: Screen) {
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(move || screen.clone());
    let lines = match (format, io::stderr().is_terminal()) {
        (Some(Format::Json), _) | (None, false) => lines.json().flatten_event(true).boxed(),
        (_, true) => lines.without_time().boxed(),
        (_, false) => lines.with_ansi(false).boxed(),
    };
    let own = Targets::new().with_target("askfirst", level).with_default(level.min(Level::WARN));
    tracing_subscriber::registry().with(lines.with_filter(own)).init();
}
