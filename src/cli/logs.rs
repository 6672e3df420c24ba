//! The daemon's own log, on standard error.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use super::console::Screen;

pub fn start(level: Level, screen: Screen) {
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || screen.clone());
    let lines = if io::stderr().is_terminal() { lines.without_time().boxed() } else { lines.with_ansi(false).boxed() };
    let own = Targets::new().with_target("askfirst", level).with_default(level.min(Level::WARN));
    tracing_subscriber::registry().with(lines.with_filter(own)).init();
}
