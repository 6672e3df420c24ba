//! The stored decisions, each with its true end, and their export.

use std::io;

use askama::Template;
use axum::{
    body::Body,
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    },
    response::IntoResponse,
};
use futures_util::stream;
use jiff::civil::Date;
use strum::VariantArray;

use super::{
    ending::{self, Outcome},
    form::{Form, with_query},
    page::{Frame, Problem, Reply, render},
    queue::gist_of_arguments,
    shown::Text,
    times::{self, Time},
    visitor::Visitor,
};
use crate::{
    api::export::Format,
    call::{Risk, parse_object},
    model::{Ending, Record, RecordKind, Tag},
    store::{Page, search::RecordSearch},
    text::quoted,
};

const PATH: &str = "/history";
const PAGE: usize = 50;
const EXPORTED_PAGE: usize = 1000;
/// The filters that name something exactly.
const NAMES: [(&str, Tag); 5] =
    [("agent", Tag::Agent), ("tool", Tag::Tool), ("rule", Tag::Rule), ("user", Tag::User), ("reviewer", Tag::Reviewer)];
const FILTERS: [&str; 11] =
    ["q", "state", "risk", "agent", "tool", "rule", "user", "reviewer", "since", "until", "zone"];

#[derive(Template)]
#[template(path = "activity.html")]
struct ActivityPage {
    frame: Frame,
    query: Form,
    zone: String,
    rows: Vec<Row>,
    next: Option<String>,
}

struct Row {
    record: Record,
    gist: Text,
    outcome: Outcome,
    address: Option<String>,
}

pub async fn show(visitor: Visitor, query: Form) -> Reply {
    let search = RecordSearch { after: query.parsed("after")?, size: PAGE, ..read_filters(&query)? };
    let mut page = visitor.engine.search_decisions(&visitor.principal, search.clone()).await?;
    // No row shows its request's id, so only a whole one finds it.
    if page.items.is_empty() && search.text.trim().parse::<uuid::Uuid>().is_ok() {
        let tags = [search.tags, vec![Tag::Approval.with(search.text.trim())]].concat();
        let by_id = RecordSearch { tags, text: String::new(), ..search };
        page = visitor.engine.search_decisions(&visitor.principal, by_id).await?;
    }
    let Page { items, next } = page;
    let origin = query.address(PATH, &FILTERS, &[("after", query.get("after"))]);
    let row = |record: Record| Row {
        gist: Text::line(
            &parse_object(&record.arguments, usize::MAX)
                .map_or_else(|_| record.arguments.clone(), |it| gist_of_arguments(&it)),
        ),
        outcome: Outcome::of(&record),
        address: record.approval_id.as_ref().map(|id| with_query(&format!("/requests/{id}"), [("from", &*origin)])),
        record,
    };
    let page = ActivityPage {
        frame: visitor.frame("history").await,
        zone: times::zone(&query).iana_name().unwrap_or("UTC").to_owned(),
        rows: items.into_iter().map(row).collect(),
        next: next.map(|after| query.address(PATH, &FILTERS, &[("after", &after.to_string())])),
        query,
    };
    Ok(render(StatusCode::OK, &page))
}

/// A page is read when the last has been sent. A failure breaks the download off, so that no file looks whole and is not.
pub async fn export(visitor: Visitor, query: Form) -> Reply {
    let format = query.parsed("format")?.unwrap_or(Format::Csv);
    let search = RecordSearch { size: EXPORTED_PAGE, ..read_filters(&query)? };
    let pages = stream::try_unfold((visitor, Some(search)), move |(visitor, search)| async move {
        let Some(search) = search else { return io::Result::Ok(None) };
        let page =
            visitor.engine.search_decisions(&visitor.principal, search.clone()).await.map_err(io::Error::other)?;
        let (decisions, mut bytes) = (Vec::from_iter(page.items.into_iter().map(Into::into)), Vec::new());
        format.write(&decisions, search.after.is_none(), &mut bytes)?;
        Ok(Some((bytes, (visitor, page.next.map(|after| RecordSearch { after: Some(after), ..search })))))
    });
    let kind = if format == Format::Csv { "text/csv; charset=utf-8" } else { "application/jsonl" };
    let disposition = format!("attachment; filename=askfirst-decisions.{format}");
    Ok(([(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, &disposition)], Body::from_stream(pages)).into_response())
}

fn read_filters(query: &Form) -> Result<RecordSearch, Problem> {
    let named = NAMES.iter().map(|(name, tag)| (tag, query.get(name).trim())).filter(|(_, value)| !value.is_empty());
    let mut tags: Vec<_> = named.map(|(tag, value)| tag.with(value)).collect();
    tags.extend(query.parsed::<Ending>("state")?.map(|ending| Tag::Ending.with(ending.into())));
    tags.extend(query.parsed::<Risk>("risk")?.map(|risk| Tag::Risk.with(&risk.to_string())));
    let midnight = |name: &str, days_later: i64| {
        let start =
            |day: Date| day.checked_add(jiff::Span::new().days(days_later))?.to_zoned_datetime(times::zone(query));
        let time = (!query.is(name, "")).then(|| query.get(name).trim().parse().and_then(start)).transpose();
        let wrong = |_| Problem::invalid(format!("{} is no date, such as 2026-03-29", quoted(query.get(name))));
        time.map(|time| time.as_ref().map(times::timestamp)).map_err(wrong)
    };
    let (start, end) = (midnight("since", 0)?.unwrap_or_default(), midnight("until", 1)?);
    if end.is_some_and(|end| end <= start) {
        return Err(Problem::invalid("the last day is before the first; go back and swap them"));
    }
    Ok(RecordSearch { start, end, tags, text: query.get("q").to_owned(), ..RecordSearch::default() })
}

impl ActivityPage {
    fn is_filtered(&self) -> bool {
        FILTERS.iter().any(|name| *name != "zone" && !self.query.is(name, ""))
    }

    fn has_rare_filters(&self) -> bool {
        NAMES.iter().any(|(name, _)| !self.query.is(name, "")) || !self.query.is("risk", "")
    }

    fn start(&self) -> String {
        self.query.address(PATH, &FILTERS, &[])
    }

    fn export(&self, format: &str) -> String {
        self.query.address("/history/export", &FILTERS, &[("format", format)])
    }

    fn endings(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        Ending::VARIANTS.iter().map(|it| (it.into(), ending::label(*it)))
    }
}
