//! Puts the daemon together from its flags, and runs it until a signal ends it.
//!
//! All listeners are bound before any is served, so a daemon that cannot start has answered nobody.

mod answers;
mod bulky;
mod certificates;
mod connections;
mod desktop;
mod listener;
mod metered;
mod policy_source;
mod proxy;
mod reload;
mod services;
pub mod settings;
mod state_dir;
mod writers;

use std::{
    fs::File,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use bytesize::ByteSize;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    runtime::Handle,
    signal::unix::{Signal, SignalKind, signal},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use self::{
    connections::{Capacity, Connections},
    listener::Listener,
    metered::Budget,
    policy_source::Seen,
    reload::Reloader,
    services::Services,
    settings::Settings,
};
pub use self::{
    policy_source::{Load, PolicySource, config_home, usual_policy},
    proxy::ProxyListener,
    reload::first_load,
    state_dir::StateDir,
};
use crate::{
    allocator,
    api::Address,
    audit::{Audit, Rotation},
    call::JsonLimits,
    channel, clock,
    engine::{self, Engine},
    grpc::Agents,
    inbox::Inbox,
    oidc,
    policy::{Policy, STACK_SIZE, TokenHash},
    store::{
        Retention, Store,
        postgres::{Postgres, Target},
        sqlite::Sqlite,
    },
    telemetry::{Metrics, Telemetry},
};

/// File descriptors that connections must leave for the database, the audit log and the policy.
const SPARE_FILES: u64 = 128;

pub struct Daemon {
    /// This is absent without a review listener.
    pub reviewing: Option<Reviewing>,
    engine: Arc<Engine>,
    listeners: JoinSet<()>,
    most_connections: usize,
    /// Once this is cancelled, probes fail and checks go on.
    draining: CancellationToken,
    stop_signals: [Signal; 2],
    shutdown_delay: Duration,
    _lock: File,
}

pub struct Reviewing {
    pub address: Address,
    pub owner_token: String,
    pub inbox: Arc<Inbox>,
}

impl Daemon {
    /// Agents are served on the current runtime. Reviewers, chores and channels have `background`, where they hold up no check.
    pub async fn start(
        settings: Settings,
        policy: Arc<Policy>,
        seen: Seen,
        telemetry: Telemetry,
        background: &Handle,
    ) -> anyhow::Result<Self> {
        let stop_signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        let hangups = hangups()?;
        // With a handler, a write past the limit on file size fails and does not end the process.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        let state = StateDir::new(settings.state_dir.clone())?;
        let _lock = state.claim()?;
        let owner_token = settings.review_address()?.map(|_| state.token_or_new()).transpose()?;
        let engine =
            open_engine(&state, &settings, policy.clone(), owner_token.as_deref(), telemetry.metrics.clone()).await?;
        let mut daemon = Self {
            reviewing: None,
            engine: engine.clone(),
            listeners: JoinSet::new(),
            most_connections: most_connections(&settings),
            draining: CancellationToken::new(),
            stop_signals,
            shutdown_delay: settings.shutdown_delay,
            _lock,
        };

        let agent_listeners = agent_listeners(&settings, &policy).await?;
        let review_listener = match settings.review_address()? {
            Some(address) => Some(Listener::bind(address, "--review-listen", settings.tls.for_reviewers()?).await?),
            None => None,
        };
        let ops_listener = match &settings.ops_listen {
            Some(address) => Some(Listener::bind(address, "--ops-listen", None).await?),
            None => None,
        };
        if let Some(listener) = &review_listener {
            state.set_review_address(&listener.address)?;
        }
        engine.log_start()?;
        let source = settings.source();
        let name = source.path.as_ref().map_or("the built-in policy".into(), |path| path.to_string_lossy());
        tracing::info!("enforcing {name}, version {}, with state in {}", policy.version, state.0.display());
        let reloader = Reloader::new(source.clone(), engine.clone(), seen);
        thread::Builder::new().name("reload".into()).stack_size(STACK_SIZE).spawn(move || reloader.run(&hangups))?;
        let (chores, public_url) = (engine.clone(), settings.public_url.clone());
        background.spawn(async move {
            chores.start_chores();
            if !settings.no_channels {
                tokio::spawn(channel::dispatch(chores.clone(), public_url));
                tokio::spawn(channel::slack::listen(chores));
            }
        });
        let foreground = &Handle::current();
        [foreground, background].into_iter().for_each(|runtime| drop(runtime.spawn(allocator::give_memory_back())));

        let [large, waiting] = [settings.limits.max_buffered_size, settings.limits.max_waiting_size].map(bytes);
        let connections = daemon.most_connections;
        // No call waits at these two, and what agents hold must never keep a reviewer out.
        let other_budget =
            || Budget::new((large / 2).max(large.min(engine.settings.max_request_bytes)), 0, connections);
        if let Some(listener) = ops_listener {
            let services = services::for_probes(telemetry.metrics.clone(), &daemon.draining);
            daemon.serve("probes", listener, services, other_budget(), foreground);
        }
        let agents_budget = Budget::new(large, waiting, connections);
        for listener in agent_listeners {
            let needs_token = listener.is_exposed() && !settings.insecure_listen;
            let agents = Agents { engine: engine.clone(), telemetry: telemetry.clone(), needs_token };
            let services = services::for_agents(agents, &settings.allow_host, background, &daemon.draining).await?;
            daemon.serve("agents", listener, services, agents_budget.clone(), foreground);
        }
        match review_listener.zip(owner_token) {
            Some((listener, owner_token)) => {
                if let Some(Err(error)) = policy.reviewers.provider.as_deref().map(oidc::client_secret) {
                    tracing::warn!("single sign-on will fail: {error}");
                }
                let address = listener.address.clone();
                let inbox =
                    Inbox::new(engine.clone(), listener.socket_address(), address.has_tls(), settings.public_url);
                let services = services::for_reviewers(&engine, &inbox, &daemon.draining).await?;
                daemon.serve("reviewers", listener, services, other_budget(), background);
                if settings.notify {
                    background.spawn(desktop::notify(engine.clone(), inbox.clone()));
                }
                daemon.reviewing = Some(Reviewing { address, owner_token, inbox });
            }
            None => tracing::info!("there is no review listener"),
        }
        Ok(daemon)
    }

    fn serve(&mut self, who: &str, listener: Listener, services: Services, budget: Arc<Budget>, runtime: &Handle) {
        let manner = if listener.address.has_tls() { "with TLS" } else { "without TLS" };
        if listener.is_exposed() && who != "probes" {
            tracing::warn!("{} can be reached from other machines, and its traffic is not encrypted", listener.address);
        }
        tracing::info!("{who} connect at {} {manner}", listener.address);
        let certificates = listener.certificates.clone();
        let capacity = Capacity { connections: self.most_connections, budget };
        let connections = Connections::new(services, certificates, capacity, self.engine.stopping.clone());
        self.listeners.spawn_on(listener.serve(connections), runtime);
    }

    pub async fn run(mut self) -> anyhow::Result<()> {
        let [terminate, interrupt] = &mut self.stop_signals;
        let delay = tokio::select! {
            _ = terminate.recv() => self.shutdown_delay,
            _ = interrupt.recv() => Duration::ZERO,
            Some(Err(error)) = self.listeners.join_next() => return Err(error).context("a listener failed"),
        };
        self.draining.cancel();
        if !delay.is_zero() {
            tracing::info!("stopping in {}, or at a second signal", humantime::format_duration(delay));
            tokio::select! {
                () = tokio::time::sleep(delay) => {}
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        }
        self.engine.stopping.cancel();
        while self.listeners.join_next().await.is_some() {}
        self.engine.close().await;
        Ok(())
    }
}

async fn agent_listeners(settings: &Settings, policy: &Policy) -> anyhow::Result<Vec<Listener>> {
    let (mut listeners, certificates) = (Vec::new(), settings.tls.for_agents()?);
    for address in &settings.listen {
        let listener = Listener::bind(address, "--listen", certificates.clone()).await?;
        ensure!(
            !listener.is_exposed() || settings.insecure_listen || policy.has_agent_tokens(),
            "anyone who reaches {address} could call as any agent; give --tls-cert, give the policy's agents tokens, \
             or accept that with --insecure-listen"
        );
        listeners.push(listener);
    }
    Ok(listeners)
}

/// The connections that each listener may take, within what the system lets the process open.
fn most_connections(settings: &Settings) -> usize {
    (raise_file_limit() / (settings.listen.len() + 2)).clamp(1, settings.limits.max_connections.get())
}

fn bytes(size: ByteSize) -> usize {
    usize::try_from(size.0).unwrap_or(usize::MAX)
}

/// Returns how many files are left for connections.
fn raise_file_limit() -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).saturating_sub(SPARE_FILES);
    usize::try_from(files).unwrap_or(usize::MAX)
}

async fn open_engine(
    state: &StateDir,
    settings: &Settings,
    policy: Arc<Policy>,
    owner_token: Option<&str>,
    metrics: Arc<Metrics>,
) -> anyhow::Result<Arc<Engine>> {
    let Settings { limits, reading, .. } = settings;
    let store = open_store(state, settings).await?;
    let rotation = Rotation {
        file_bytes: limits.audit_file_size.0,
        files_kept: limits.audit_files,
        retention: limits.approval_retention,
    };
    let audit = Audit::open(state.log_id()?, &state.audit(), rotation, settings.audit_stdout);
    let audit = audit.with_context(|| format!("cannot open the audit log in {}", state.audit().display()))?;
    let settings = engine::Settings {
        max_request_bytes: bytes(reading.max_request_size),
        json: JsonLimits { depth: reading.max_json_depth.into(), parsed_bytes: bytes(limits.max_parsed_size) },
        max_waiting: limits.max_waiting,
        max_waiting_bytes: bytes(limits.max_waiting_size),
        max_pending_per_session: limits.max_pending_per_session,
        max_pending: limits.max_pending,
        max_pending_bytes: limits.max_pending_size.0,
        retention: Retention {
            ended_approvals: limits.approval_retention,
            ended_bytes: limits.max_ended_size.0,
            idle_sessions: limits.session_retention,
            decisions: limits.max_decisions,
        },
        owner: owner_token.map(TokenHash::of),
        serves_channels: !settings.no_channels,
    };
    Ok(Engine::open(settings, store, audit, policy, metrics).await?)
}

async fn open_store(state: &StateDir, Settings { fleet, .. }: &Settings) -> anyhow::Result<Store> {
    let Some(url) = &fleet.database else {
        let path = state.new_database()?;
        return Ok(Sqlite::open(&path)
            .map_err(|error| anyhow!("cannot open {}: {error}", path.display()))?
            .spawn(clock::now)?);
    };
    let (target, namespace) = (Target::parse(url)?, fleet.namespace.clone().unwrap_or_else(|| "default".into()));
    let connections = fleet.database_connections.map_or(1, usize::from);
    let store = tokio::task::spawn_blocking(move || Postgres::spawn(target, namespace, connections)).await?;
    store.map_err(|error| anyhow!("cannot open the database: {}; check --database", error.0))
}

fn hangups() -> std::io::Result<mpsc::Receiver<()>> {
    let mut signals = signal(SignalKind::hangup())?;
    let (sender, receiver) = mpsc::sync_channel(1);
    tokio::spawn(async move {
        while signals.recv().await.is_some() {
            let _ = sender.try_send(());
        }
    });
    Ok(receiver)
}
