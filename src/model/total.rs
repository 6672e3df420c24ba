//! What earlier calls have left behind: a session's count and labels, and the totals of limits.

use std::time::Duration;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};

use crate::{policy::Labels, time::Timestamp};

/// Past this many entries, their times are rounded up to a hundredth of the window and those that meet are joined.
/// So a total can free up that much late, and never early.
const MOST_ENTRIES: usize = 128;
const SLOTS: u32 = 100;

/// What is stored of a session.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Session {
    /// How many calls it has made without a person.
    pub actions: u64,
    pub labels: Labels,
}

/// One limit's amounts for one session, user or value, oldest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Total(Vec<(Timestamp, Amount)>);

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

impl Total {
    /// Drops what has left the window.
    pub fn within(mut self, window: Option<Duration>, now: Timestamp) -> Self {
        self.0.retain(|(time, _)| window.is_none_or(|window| *time + window > now));
        self
    }

    pub fn sum(&self) -> BigDecimal {
        self.0.iter().map(|(_, amount)| &amount.0).sum()
    }

    /// The time at which enough has left the window for the total to be at most `room`.
    pub fn falls_to(&self, room: &BigDecimal, window: Duration) -> Option<Timestamp> {
        let mut left = self.sum();
        let last_to_go = self.0.iter().find(|(_, amount)| {
            left -= &amount.0;
            left <= *room
        });
        last_to_go.map(|(time, _)| *time + window)
    }

    /// The time at which all of it has left the window.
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
            if time == same {
                earlier.0 += &later.0;
            }
            time == same
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_window_stays_small_and_never_frees_up_early() {
        let (window, mut total) = (Some(Duration::from_secs(1000)), Total::default());
        for second in 0..5000 {
            let now = Timestamp(second * 1000 + 7);
            total = total.within(window, now);
            total.add(&1.into(), window, now);
            let exact = (second + 1).min(1000);
            assert!(total.0.len() <= MOST_ENTRIES);
            assert!((BigDecimal::from(exact)..=BigDecimal::from(exact + 10)).contains(&total.sum()), "at {second}");
        }
    }
}
