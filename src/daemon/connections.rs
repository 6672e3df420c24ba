//! Serves one listener's connections, and keeps their number bounded.

use std::{
    collections::HashMap,
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use hyper::{Request, body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    bulky,
    certificates::Certificates,
    metered::{Budget, Metered, Share, until_sent},
    services::Services,
};
use crate::api::Peer;

const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);
const LONGEST_GOODBYE: Duration = Duration::from_secs(2);
const MOST_STREAMS: u32 = 16_384;
/// An `Activity` has so many while its connection has no request.
const IDLE_REFERENCES: usize = 2;

/// What one listener takes at a time.
pub struct Capacity {
    pub connections: usize,
    pub budget: Arc<Budget>,
}

pub struct Connections {
    services: Services,
    certificates: Option<Certificates>,
    capacity: Capacity,
    open: Mutex<HashMap<u64, Arc<Activity>>>,
    /// Counts connections and requests, to order them.
    ticks: AtomicU64,
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}

/// Each request under way holds a reference to it.
struct Activity {
    /// This is zero until the first request.
    last_request: AtomicU64,
    closing: CancellationToken,
}

impl Connections {
    pub fn new(
        services: Services,
        certificates: Option<Certificates>,
        capacity: Capacity,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        let (open, tasks) = Default::default();
        Arc::new(Self { services, certificates, capacity, open, ticks: 1.into(), tasks, stopping })
    }

    /// At the limit, the idlest connection makes room. If all are busy, the new one is closed.
    pub fn admit(self: &Arc<Self>, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, peer: Option<Peer>) {
        let mut open = self.open.lock();
        if open.len() >= self.capacity.connections {
            let idle = open.iter().filter(|(_, activity)| Arc::strong_count(activity) <= IDLE_REFERENCES);
            let idlest = idle.map(|(id, activity)| (activity.last_request.load(Relaxed), *id)).min();
            let Some(activity) = idlest.and_then(|(_, id)| open.remove(&id)) else { return };
            activity.closing.cancel();
        }
        let id = self.ticks.fetch_add(1, Relaxed);
        let activity = Arc::new(Activity { last_request: 0.into(), closing: self.stopping.child_token() });
        open.insert(id, activity.clone());
        let own = self.clone();
        self.tasks.spawn(async move {
            match own.certificates.as_ref().map(Certificates::acceptor) {
                None => own.serve(stream, peer, &activity).await,
                Some(acceptor) => match activity
                    .closing
                    .run_until_cancelled(timeout(LONGEST_HANDSHAKE, acceptor.accept(stream)))
                    .await
                {
                    Some(Ok(Ok(stream))) => Box::pin(own.serve(stream, peer, &activity)).await,
                    Some(Ok(Err(error))) => tracing::debug!("a TLS handshake failed: {error}"),
                    _ => {}
                },
            }
            own.open.lock().remove(&id);
        });
    }

    async fn serve(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Option<Peer>,
        activity: &Arc<Activity>,
    ) {
        let _own_share = Share::of_connection(&self.capacity.budget);
        let service = service_fn(|request: Request<Incoming>| {
            let share = Share::new(&self.capacity.budget, Arc::strong_count(activity) <= IDLE_REFERENCES);
            let under_way = activity.clone();
            under_way.last_request.store(self.ticks.fetch_add(1, Relaxed), Relaxed);
            let answering = self.services.call(request.map(|body| Metered::new(body, share.clone())), peer);
            let own = self.clone();
            async move {
                let answer = bulky::answer(answering, &share, own.services.background.as_ref()).await;
                let answer = own.services.note_if_too_large(answer, share.was_refused());
                drop(under_way);
                Ok::<_, Infallible>(answer.map(|body| until_sent(body, share)))
            }
        });
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().timer(TokioTimer::new());
        // Pings find callers that vanished without a word, which must not collect an approval.
        builder
            .http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(Duration::from_secs(30))
            .max_concurrent_streams(MOST_STREAMS);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let was_closed = tokio::select! {
            biased;
            _ = connection.as_mut() => false,
            () = activity.closing.cancelled() => true,
        };
        if was_closed && activity.last_request.load(Relaxed) > 0 {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(LONGEST_GOODBYE, connection).await;
        }
    }
}
