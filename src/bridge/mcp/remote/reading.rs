//! Reads a response's messages, from JSON or from a stream of events. Each has a bounded size.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use hyper::body::Bytes;
use reqwest::{Response, header::CONTENT_TYPE};
use sse_stream::SseByteStream;

use super::Failure;
use crate::bridge::MOST_BYTES;

type Chunks = Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send>>;

const LONGEST_RETRY: Duration = Duration::from_secs(30);

pub struct Messages {
    source: Source,
    /// The bytes that have come since the last event.
    unread: Arc<AtomicUsize>,
}

enum Source {
    Whole(Option<Chunks>),
    Events(Box<SseByteStream<Chunks>>),
}

/// Where a stream can be taken up again, and how soon.
#[derive(Default)]
pub struct Bookmark {
    pub event_id: Option<String>,
    pub retry: Option<Duration>,
}

impl Messages {
    pub fn of(response: Response) -> Result<Self, Failure> {
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        let kind = kind.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let unread = Arc::new(AtomicUsize::new(0));
        let chunks = stream::try_unfold((response, unread.clone()), async |(mut response, unread)| {
            let Some(chunk) = response.chunk().await.map_err(io::Error::other)? else { return Ok(None) };
            let fits = unread.fetch_add(chunk.len(), Relaxed) + chunk.len() <= MOST_BYTES;
            fits.then_some(Some((chunk, (response, unread)))).ok_or(io::Error::from(io::ErrorKind::FileTooLarge))
        });
        let source = match kind.as_str() {
            "application/json" => Source::Whole(Some(chunks.boxed())),
            "text/event-stream" => Source::Events(SseByteStream::new(chunks.boxed()).into()),
            _ => return Err(Failure::after_sending("the server answered with neither JSON nor events; check --url")),
        };
        Ok(Self { source, unread })
    }

    pub async fn next(&mut self, bookmark: &mut Bookmark) -> Result<Option<String>, Failure> {
        let read = match &mut self.source {
            Source::Whole(chunks) => {
                let Some(chunks) = chunks.take() else { return Ok(None) };
                let bytes = chunks.map_ok(Vec::from).try_concat().await.ok();
                bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map(Some)
            }
            Source::Events(events) => loop {
                let Ok(event) = events.try_next().await else { break None };
                let Some(event) = event else { break Some(None) };
                self.unread.store(0, Relaxed);
                bookmark.event_id = event.id.or(bookmark.event_id.take());
                bookmark.retry =
                    event.retry.map(|millis| Duration::from_millis(millis).min(LONGEST_RETRY)).or(bookmark.retry);
                let is_message = event.event.is_none_or(|kind| matches!(kind.as_str(), "" | "message"));
                if let Some(data) = event.data.filter(|data| is_message && !data.trim().is_empty()) {
                    break Some(Some(data));
                }
            },
        };
        read.ok_or_else(|| {
            if self.unread.load(Relaxed) <= MOST_BYTES {
                return Failure::after_sending("the server broke off its answer");
            }
            bookmark.event_id = None;
            Failure::after_sending(format!("the server sent a message of more than {} MiB", MOST_BYTES >> 20))
        })
    }
}
