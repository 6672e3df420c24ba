//! One limit's total for one session, user or value. This is also its stored form.

use std::time::Duration;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};

use crate::time::Timestamp;

/// Past this many entries, their times are rounded up to a hundredth of the window and those that meet are joined.
/// So a total can free up that much late, and never early.
const MOST_ENTRIES: usize = 128;
const SLOTS: u32 = 100;

/// Oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally(Vec<(Timestamp, Amount)>);

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Amount(BigDecimal);

impl TryFrom<String> for Amount {
    type Error = bigdecimal::ParseBigDecimalError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<Amount> for String {
    fn from(amount: Amount) -> Self {
        amount.0.to_plain_string()
    }
}

impl Tally {
    /// Drops what has left the window.
    pub fn within(mut self, window: Option<Duration>, now: Timestamp) -> Self {
        self.0.retain(|(time, _)| window.is_none_or(|window| *time + window > now));
        self
    }

    pub fn total(&self) -> BigDecimal {
        self.0.iter().map(|(_, amount)| &amount.0).sum()
    }

    /// When enough has left the window for the total to be at most `room`.
    pub fn falls_to(&self, room: &BigDecimal, window: Duration) -> Option<Timestamp> {
        let mut left = self.total();
        let last_to_go = self.0.iter().find(|(_, amount)| {
            left -= &amount.0;
            left <= *room
        });
        last_to_go.map(|(time, _)| *time + window)
    }

    /// When all of it has left the window.
    pub fn expire_time(&self, window: Option<Duration>) -> Option<Timestamp> {
        Some(self.last_time()? + window?)
    }

    pub fn last_time(&self) -> Option<Timestamp> {
        Some(self.0.last()?.0)
    }

    pub fn add(&mut self, amount: &BigDecimal, window: Option<Duration>, now: Timestamp) {
        // The order holds even if the clock goes back.
        let time = self.0.last().map_or(now, |(last, _)| now.max(*last));
        self.0.push((time, Amount(amount.clone())));
        match window {
            None => self.0.iter_mut().for_each(|entry| entry.0 = time),
            Some(window) if self.0.len() > MOST_ENTRIES => {
                self.0.iter_mut().for_each(|entry| entry.0 = entry.0.rounded_up(window / SLOTS));
            }
            Some(_) => {}
        }
        self.0.dedup_by(|(time, later), (same, earlier)| {
            time == same && {
                earlier.0 += &later.0;
                true
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_window_stays_small_and_never_frees_up_early() {
        let (window, mut tally) = (Some(Duration::from_secs(1000)), Tally::default());
        for second in 0..5000 {
            let now = Timestamp(second * 1000 + 7);
            tally = tally.within(window, now);
            tally.add(&1.into(), window, now);
            let exact = (second + 1).min(1000);
            assert!(tally.0.len() <= MOST_ENTRIES);
            assert!((BigDecimal::from(exact)..=BigDecimal::from(exact + 10)).contains(&tally.total()), "at {second}");
        }
    }
}
