//! Drops the log's oldest files, and keeps what they say of people's decisions in smaller files beside them.
//!
//! Votes, edits, grants, overrides and resets are always kept. Other lines about approvals are kept only while there
//! is room, since an agent can open approvals without end. A kept file goes at the first rotation after its retention.
//! `tail` and `stats` read kept files too.

use std::{
    fs,
    io::{self, Write},
    path::Path,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use regex::Regex;

use super::{
    files::{kept_path, numbers, path},
    reader::{open, read_line},
};
use crate::{model::line::Line, pattern::built_in_regex};

/// Checks wait while a file up to this size is read. A larger one is read on a thread of its own.
const QUICK_BYTES: u64 = 1 << 20;
const LEAST_KEPT_BYTES: u64 = 64 << 20;
const BETWEEN_WARNINGS: Duration = Duration::from_secs(3600);

/// Only the lines that match this are worth parsing.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| built_in_regex(r#""(approval_id|reviewers?)":"#));
/// The time of the last warning. Its lock also keeps two threads from dropping the same file.
static LAST_WARNING: Mutex<Option<Instant>> = Mutex::new(None);

/// How large the log may grow, and what outlasts that.
#[derive(Clone, Copy)]
pub struct Rotation {
    pub file_bytes: u64,
    pub files_kept: u64,
    /// How long people's decisions are kept.
    pub retention: Duration,
}

impl Rotation {
    /// `current` is the number of the file that is being written.
    pub(super) fn drop_old_files(self, folder: &Path, current: u64) {
        let folder = folder.to_owned();
        let drop_files = move || {
            if let Err(error) = self.try_to_drop(&folder, current) {
                tracing::warn!("an old audit file cannot be removed: {error}");
            }
        };
        if self.file_bytes <= QUICK_BYTES {
            drop_files();
        } else if let Err(error) = thread::Builder::new().name("rotation".into()).spawn(drop_files) {
            tracing::warn!("an old audit file cannot be removed: {error}");
        }
    }

    fn try_to_drop(self, folder: &Path, current: u64) -> io::Result<()> {
        let Some(mut last_warning) = LAST_WARNING.try_lock() else { return Ok(()) };
        let is_recent =
            |file: &Path| io::Result::Ok(file.metadata()?.modified()?.elapsed().unwrap_or_default() < self.retention);
        let mut kept_bytes = 0;
        for file in numbers(folder, kept_path)?.into_iter().map(|number| kept_path(folder, number)) {
            if is_recent(&file)? { kept_bytes += file.metadata()?.len() } else { fs::remove_file(file)? }
        }
        // Agents can open approvals without end, but people cannot answer without end.
        let has_room = kept_bytes < self.file_bytes.saturating_mul(self.files_kept).max(LEAST_KEPT_BYTES);
        for number in
            numbers(folder, path)?.into_iter().filter(|number| current.saturating_sub(*number) >= self.files_kept)
        {
            let file = path(folder, number);
            if is_recent(&file)? {
                keep(&file, &kept_path(folder, number), |line| {
                    line.is_by_a_person() || (has_room && line.is_about_an_approval())
                })?;
                if last_warning.is_none_or(|time| time.elapsed() > BETWEEN_WARNINGS) {
                    *last_warning = Some(Instant::now());
                    let kept = if has_room { "those on approvals and people's actions" } else { "people's actions" };
                    tracing::warn!(
                        "rotation drops audit lines that are younger than --approval-retention, and keeps only {kept}; \
                         raise --audit-files or --audit-file-size, or collect the log with --audit-stdout"
                    );
                }
            }
            fs::remove_file(file)?;
        }
        Ok(())
    }
}

/// Copies the wanted lines as they are. The copy is whole and on the disk before it gets its name.
fn keep(file: &Path, kept: &Path, is_wanted: impl Fn(&Line) -> bool) -> io::Result<()> {
    let (mut input, mut bytes) = (open(file, 0, None)?, Vec::new());
    let mut copy = Vec::new();
    while read_line(&mut input, &mut bytes)?.is_some() {
        let text = String::from_utf8_lossy(&bytes);
        if CANDIDATE.is_match(&text) && serde_json::from_str(&text).is_ok_and(|line| is_wanted(&line)) {
            writeln!(copy, "{text}")?;
        }
    }
    if !copy.is_empty() {
        let mut output = tempfile::NamedTempFile::new_in(kept.parent().unwrap_or(kept))?;
        output.write_all(&copy)?;
        output.as_file().set_modified(file.metadata()?.modified()?)?;
        output.as_file().sync_data()?;
        output.persist(kept)?;
    }
    Ok(())
}
