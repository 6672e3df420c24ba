//! Bounds the memory that requests hold together, from their first byte to their answer.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use parking_lot::Mutex;
use tonic::Status;

use crate::{
    allocator::HighUse,
    api::Entries,
    call::JsonLimits,
    engine::{Error, REQUEST_OVERHEAD},
};

/// So much of each request is ordinary, and the rest is large.
const ORDINARY_BYTES: usize = REQUEST_OVERHEAD + (16 << 10);
/// The same for a reviewer's answer, so that the inbox's pages open while someone fetches a large approval.
const ORDINARY_ANSWER_BYTES: usize = 256 << 10;
/// An open connection takes about so much memory.
const CONNECTION_BYTES: usize = 35 << 10;
/// Calls that wait leave so much for other requests and for connections, or more if there may be more connections.
const BESIDE_WAITING: usize = 24 << 20;
/// Large requests leave so much, so that they cannot shut ordinary ones out.
const BESIDE_LARGE: usize = 8 << 20;
/// The large request whose turn it is takes several times its size. Each large byte sets aside so many more, up to a bound.
const WORK_FACTOR: usize = 3;
const MOST_FOR_WORK: usize = 24 << 20;
const HIGH_USE: usize = 8 << 20;

pub struct Budget {
    most: Usage,
    used: Mutex<Usage>,
    high_use: Mutex<Option<HighUse>>,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    all: usize,
    large: usize,
}

impl Budget {
    pub fn new(large: usize, waiting: usize, connections: usize) -> Arc<Self> {
        let beside = BESIDE_WAITING.max(connections.saturating_mul(CONNECTION_BYTES));
        let most = Usage {
            all: waiting.saturating_add(beside).max(large.saturating_add(MOST_FOR_WORK + BESIDE_WAITING)),
            large,
        };
        Arc::new(Self { most, used: Mutex::default(), high_use: Mutex::default() })
    }

    fn note_change(&self, before: usize, after: usize) {
        if (before > HIGH_USE) != (after > HIGH_USE) {
            *self.high_use.lock() = (after > HIGH_USE).then(HighUse::start);
        }
    }
}

/// What one request has taken of the budget, which gets it back when this is dropped.
pub struct Share {
    budget: Arc<Budget>,
    /// An ordinary request that is alone on its connection always has room, so one client's flood shuts no other out.
    is_alone: bool,
    taken: Mutex<Usage>,
    was_refused: AtomicBool,
}

impl Share {
    pub fn new(budget: &Arc<Budget>, is_alone: bool) -> Arc<Self> {
        Arc::new(Self { budget: budget.clone(), is_alone, taken: Mutex::default(), was_refused: false.into() })
    }

    /// A connection always has room, and leaves less for requests.
    pub fn of_connection(budget: &Arc<Budget>) -> Arc<Self> {
        let share = Self::new(budget, true);
        let _ = share.take_beyond(CONNECTION_BYTES, CONNECTION_BYTES);
        share
    }

    pub fn bytes(&self) -> usize {
        self.taken.lock().all
    }

    pub fn was_refused(&self) -> bool {
        self.was_refused.load(Relaxed)
    }

    /// An answer that is larger than the budget takes all of it, so that every approval can be read.
    pub fn take_for_answer(&self, bytes: usize) -> Result<(), Status> {
        self.take_beyond(bytes.min(self.budget.most.large), ORDINARY_ANSWER_BYTES)
    }

    fn take(&self, bytes: usize) -> Result<(), Status> {
        self.take_beyond(bytes, ORDINARY_BYTES)
    }

    /// What the share has beyond `ordinary` bytes counts as large.
    fn take_beyond(&self, bytes: usize, ordinary: usize) -> Result<(), Status> {
        let (mut taken, mut used, most) = (self.taken.lock(), self.budget.used.lock(), self.budget.most);
        let large = (taken.all + bytes).saturating_sub(ordinary + taken.large);
        let needed = used.all + bytes + (used.large + large).saturating_mul(WORK_FACTOR).min(MOST_FOR_WORK);
        let fits = match large {
            0 => self.is_alone || needed <= most.all,
            _ => used.large + large <= most.large && needed <= most.all - BESIDE_LARGE,
        };
        if !fits {
            self.was_refused.store(true, Relaxed);
            return Err(Status::resource_exhausted(
                "too many or too large requests are under way (--max-buffered-size); try again later",
            ));
        }
        self.budget.note_change(used.all, used.all + bytes);
        for count in [&mut *taken, &mut *used] {
            count.all += bytes;
            count.large += large;
        }
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let (taken, mut used) = (self.taken.get_mut(), self.budget.used.lock());
        self.budget.note_change(used.all, used.all - taken.all);
        used.all -= taken.all;
        used.large -= taken.large;
    }
}

pub struct Metered {
    body: Incoming,
    pub share: Arc<Share>,
    has_started: bool,
    entries: Option<(Entries, JsonLimits)>,
    entries_size: usize,
}

impl Metered {
    pub fn new(body: Incoming, share: Arc<Share>) -> Self {
        Self { body, share, has_started: false, entries: None, entries_size: 0 }
    }

    /// Has the body pay for what it takes once it is decoded, too.
    pub fn count(&mut self, entries: Option<Entries>, limits: JsonLimits) {
        self.entries = entries.map(|entries| (entries, limits));
    }

    fn take(&mut self, bytes: &[u8]) -> Result<(), Status> {
        let Some((entries, limits)) = &mut self.entries else { return self.share.take(bytes.len()) };
        let more = entries.size_in(bytes);
        self.entries_size += more;
        limits.admit_size(self.entries_size).map_err(Error::from)?;
        self.share.take(bytes.len() + more)
    }
}

/// Keeps a large request's share until its answer, which may be as large, has been sent.
pub fn until_sent(answer: tonic::body::Body, share: Arc<Share>) -> tonic::body::Body {
    struct Held(Bytes, #[expect(dead_code, reason = "held until it is dropped")] Arc<Share>);

    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    if share.bytes() <= ORDINARY_BYTES {
        return answer;
    }
    tonic::body::Body::new(
        answer.map_frame(move |frame| frame.map_data(|data| Bytes::from_owner(Held(data, share.clone())))),
    )
}

impl Body for Metered {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        if !std::mem::replace(&mut self.has_started, true) {
            self.share.take(REQUEST_OVERHEAD)?;
        }
        Poll::Ready(ready!(Pin::new(&mut self.body).poll_frame(context)).map(|frame| {
            let frame = frame.map_err(|error| Status::from_error(error.into()))?;
            frame.data_ref().map(|bytes| self.take(bytes)).transpose()?;
            Ok(frame)
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
