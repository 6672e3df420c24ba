//! Asks the reviewer for a line, and notices when the request on the screen is no longer the one that waits.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use super::{
    frame::BOLD,
    queue::Queue,
    terminal::{self, Typed},
};
use crate::{api::proto, text::visible};

pub const TICK: Duration = Duration::from_millis(100);
/// Nobody reads a request this fast, so an answer this early was meant for something else.
const TOO_SOON: Duration = Duration::from_millis(300);
/// Linux keeps 4,095 bytes of a line, and drops the rest without a word.
const LONGEST_LINE: usize = 4000;

/// Why a dialogue ended with no answer.
pub enum Stop {
    /// The reviewer backed out.
    Back,
    /// The request ended or changed, or the daemon went away.
    Overtaken,
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub struct Prompt<'a> {
    pub queue: &'a mut Queue,
    about: Option<&'a proto::Approval>,
    shown: Option<Instant>,
}

impl<'a> Prompt<'a> {
    pub fn new(queue: &'a mut Queue, about: Option<&'a proto::Approval>) -> Self {
        Self { queue, about, shown: None }
    }

    /// Shows what the next answer decides on. Nothing typed before it could be read counts.
    pub fn present(&mut self, text: &str) -> anyhow::Result<()> {
        say(format_args!("\n{text}"))?;
        terminal::discard_typed();
        self.shown = Some(Instant::now());
        Ok(())
    }

    pub fn line(&mut self, question: &str) -> Result<String, Stop> {
        loop {
            say(format_args!("{BOLD}{question}{BOLD:#} "))?;
            let line = self.wait()?;
            if line.len() > LONGEST_LINE {
                complain("That is more than a terminal's line holds. `askfirst approvals` takes long values.")?;
            } else if self.shown.is_none_or(|shown| shown.elapsed() >= TOO_SOON) {
                return Ok(line);
            }
        }
    }

    /// Asks until `read` accepts the line.
    pub fn value<T>(&mut self, question: &str, read: impl Fn(&str) -> anyhow::Result<T>) -> Result<T, Stop> {
        loop {
            match read(&self.line(question)?) {
                Ok(value) => return Ok(value),
                Err(error) => complain(&format!("{error:#}"))?,
            }
        }
    }

    pub fn agrees(&mut self, question: &str) -> Result<bool, Stop> {
        self.value(&format!("{question} [y/N]"), |line| match line.to_ascii_lowercase().as_str() {
            "y" | "yes" => Ok(true),
            "" | "n" | "no" => Ok(false),
            _ => anyhow::bail!("Type y or n."),
        })
    }

    /// Backs out unless the reviewer agrees.
    pub fn confirm(&mut self, question: &str) -> Result<(), Stop> {
        if self.agrees(question)? { Ok(()) } else { Err(Stop::Back) }
    }

    fn wait(&mut self) -> Result<String, Stop> {
        loop {
            match terminal::read_line(TICK)? {
                Typed::Line(line) => return Ok(line),
                Typed::End => return Err(say(format_args!("\n")).map_or_else(Stop::Failed, |()| Stop::Back)),
                Typed::Nothing => self.queue.refresh()?,
            }
            if self.about.is_some_and(|approval| !self.queue.still_holds(approval)) {
                return Err(Stop::Overtaken);
            }
        }
    }
}

pub fn say(text: std::fmt::Arguments) -> anyhow::Result<()> {
    let mut output = anstream::stdout().lock();
    output.write_fmt(text)?;
    Ok(output.flush()?)
}

pub fn complain(text: &str) -> anyhow::Result<()> {
    say(format_args!("{}\n", visible(text)))
}
