//! The overview: asks and denials over time, how long answers take, and what asks most.

use std::time::Duration;

use askama::Template;
use axum::http::StatusCode;
use jiff::{Span, ZonedDateTime};

use super::{
    form::{Form, with_query},
    offer::Offer,
    page::{Frame, Problem, Reply, render},
    shown::Text,
    times::{self, span},
    visitor::Visitor,
};
use crate::{
    clock,
    model::{
        Ending, Tag,
        overview::{Asks, Overview, Ranking},
    },
    store::search::RecordSearch,
    time::Timestamp,
};

/// The days that it can span. One day is drawn by the hour.
const RANGES: [(u8, &str); 3] = [(1, "24 hours"), (7, "7 days"), (30, "30 days")];
const DEFAULT_DAYS: u8 = 7;
const MOST_RANKED: usize = 8;
/// An offer is made from this many of the latest requests.
const MOST_SAMPLED: usize = 30;
/// The seconds at which each class of answers ends.
const ANSWER_CLASSES: [(u64, &str); 6] = [
    (10, "Under 10 s"),
    (60, "10 s to 1 min"),
    (300, "1 to 5 min"),
    (1800, "5 to 30 min"),
    (7200, "30 min to 2 h"),
    (u64::MAX, "Over 2 h"),
];

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    query: Form,
    days: u8,
    zone: String,
    columns: Vec<Column>,
    /// The count at the top of the chart.
    highest: u64,
    all: Asks,
    denials: u64,
    /// The median and the 90th percentile, if anything was answered.
    answer_times: Option<[String; 2]>,
    answer_classes: Vec<(&'static str, usize)>,
    rankings: [(&'static str, Vec<Ranked>); 2],
}

struct Column {
    label: String,
    asks: u64,
    denials: u64,
}

struct Ranked {
    name: Text,
    address: String,
    asks: Asks,
    offer: Option<Offer>,
}

pub async fn show(visitor: Visitor, query: Form) -> Reply {
    let days = query.parsed("days")?.filter(|days| RANGES.iter().any(|(own, _)| own == days)).unwrap_or(DEFAULT_DAYS);
    let zone = times::zone(&query);
    let starts =
        starts(&times::in_zone(clock::now(), &zone), days).map_err(|error| Problem::invalid(error.to_string()))?;
    let empty = Overview::new(starts.iter().map(times::timestamp));
    let Overview { periods, mut millis_to_answer, all, by_tool, by_rule } =
        visitor.engine.count_decisions(&visitor.principal, empty).await?;
    millis_to_answer.sort_unstable();
    let percentile = |rank: usize| {
        millis_to_answer
            .get(millis_to_answer.len() * rank / 100)
            .map(|millis| span(Duration::from_secs(millis.div_ceil(1000).max(1))))
    };
    let mut quicker = 0;
    let class = |(end, label): (u64, &'static str)| {
        let count = millis_to_answer.partition_point(|millis| millis / 1000 < end);
        (label, count - std::mem::replace(&mut quicker, count))
    };
    let label = |start: &ZonedDateTime| start.strftime(if days == 1 { "%H:%M" } else { "%-d %b" }).to_string();
    let columns = starts.iter().zip(&periods).map(|(start, it)| Column {
        label: label(start),
        asks: it.asks,
        denials: it.denials,
    });
    let since = periods.first().map(|period| period.start).unwrap_or_default();
    let page = OverviewPage {
        frame: visitor.frame("overview").await,
        days,
        zone: zone.iana_name().unwrap_or("UTC").to_owned(),
        columns: columns.collect(),
        highest: periods.iter().map(|period| period.asks.max(period.denials)).fold(2, u64::max).next_multiple_of(2),
        all,
        denials: periods.iter().map(|period| period.denials).sum(),
        answer_times: percentile(50).zip(percentile(90)).map(Into::into),
        answer_classes: ANSWER_CLASSES.map(class).into(),
        rankings: [
            ("Rule", ranked(&visitor, &by_rule, Tag::Rule, since).await?),
            ("Tool", ranked(&visitor, &by_tool, Tag::Tool, since).await?),
        ],
        query,
    };
    Ok(render(StatusCode::OK, &page))
}

/// When each hour or day begins, up to the present one.
fn starts(now: &ZonedDateTime, days: u8) -> Result<Vec<ZonedDateTime>, jiff::Error> {
    if days == 1 {
        let hour = now.with().minute(0).second(0).subsec_nanosecond(0).build()?;
        return (0..24).rev().map(|back| hour.checked_sub(Span::new().hours(back))).collect();
    }
    (0..days).rev().map(|back| now.checked_sub(Span::new().days(back))?.start_of_day()).collect()
}

async fn ranked(visitor: &Visitor, ranking: &Ranking, tag: Tag, since: Timestamp) -> Result<Vec<Ranked>, Problem> {
    let mut rows = Vec::new();
    for (name, asks) in ranking.top(MOST_RANKED) {
        let offer = if asks.are_always_approved() { offer(visitor, tag.with(name), since).await? } else { None };
        let address = with_query("/history", [(tag.to_string().as_str(), name)]);
        rows.push(Ranked { name: Text::line(name), address, asks, offer });
    }
    Ok(rows)
}

async fn offer(visitor: &Visitor, tag: String, start: Timestamp) -> Result<Option<Offer>, Problem> {
    let tags = vec![tag, Tag::Ending.with(Ending::Approved.into())];
    let search = RecordSearch { start, tags, size: MOST_SAMPLED, ..RecordSearch::default() };
    let mut approvals = Vec::new();
    for record in visitor.engine.search_decisions(&visitor.principal, search).await?.items {
        // A decision is kept for longer than its request.
        if let Ok(item) = visitor.engine.approval(&visitor.principal, &record.id).await {
            approvals.extend(Some(item.approval).filter(Offer::can_use));
        }
    }
    Ok(Offer::from_approvals(&approvals))
}

impl OverviewPage {
    fn address(&self, days: &u8) -> String {
        self.query.address("/overview", &["zone"], &[("days", &days.to_string())])
    }

    /// The height of a bar, in hundredths of the chart. One that is not zero can always be seen.
    fn height(&self, count: &u64) -> u64 {
        (100 * count).div_ceil(self.highest.max(1))
    }

    fn answers(&self) -> usize {
        self.answer_classes.iter().map(|(_, count)| count).sum()
    }

    /// The first, middle and last labels, which is what fits on a phone.
    fn axis(&self) -> impl Iterator<Item = &str> {
        let last = self.columns.len().saturating_sub(1);
        [0, last / 2, last].into_iter().filter_map(|at| Some(self.columns.get(at)?.label.as_str()))
    }
}
