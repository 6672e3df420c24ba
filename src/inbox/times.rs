//! Times as a page shows them. The script keeps relative ones current, and puts absolute ones in the reader's zone.

use std::{fmt, time::Duration};

use askama::filters::HtmlSafe;
use jiff::tz::TimeZone;

use super::form::Form;
use crate::{clock, model::view::View, time::Timestamp};

/// A `<time>` element.
pub enum Time {
    Past(Timestamp),
    Deadline(Timestamp),
    Absolute(Timestamp),
}

impl HtmlSafe for Time {}

impl Time {
    /// When the request expires, or when it ended.
    pub fn end_of(view: &View) -> Self {
        view.end_time.map_or(Self::Deadline(view.expire_time), Self::Past)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (time, word, length) = match *self {
            Self::Past(time) => (time, "ago", time.until(clock::now())),
            Self::Deadline(time) => (time, "left", clock::now().until(time)),
            Self::Absolute(time) => {
                let shown = in_zone(time, &TimeZone::UTC).strftime("%F %T UTC");
                return write!(f, r#"<time datetime="{time}" title="{time}">{shown}</time>"#);
            }
        };
        let (seconds, length) = (length.as_secs(), span(length));
        write!(f, r#"<time datetime="{time}" title="{time}" data-{word}="{seconds}">{length} {word}</time>"#)
    }
}

/// A length of time, in its largest telling unit.
pub fn span(length: Duration) -> String {
    match length.as_secs() {
        seconds @ 0..120 => format!("{seconds} s"),
        seconds @ 120..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// The zone in which a page's days begin. The script sends the browser's, and each page names the one that it used.
pub fn zone(query: &Form) -> TimeZone {
    TimeZone::get(query.get("zone")).ok().filter(|zone| !zone.is_unknown()).unwrap_or(TimeZone::UTC)
}

pub fn in_zone(Timestamp(millis): Timestamp, zone: &TimeZone) -> jiff::ZonedDateTime {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default().to_zoned_datetime(zone.clone())
}

pub fn timestamp(time: &jiff::ZonedDateTime) -> Timestamp {
    Timestamp(time.timestamp().as_millisecond())
}
