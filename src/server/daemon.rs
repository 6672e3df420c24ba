//! Puts the daemon together, and runs it until a signal ends it.

use std::{
    fs::File,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use anyhow::Context;

use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

use super::{
    Address, StateDir,
    admin_service::Admins,
    auth::Door,
    gate_service::Agents,
    json_api,
    listener::Listener,
    policy_source::Seen,
    proto::{
        self, admin_service_server::AdminServiceServer, gate_service_server::GateServiceServer,
        review_service_server::ReviewServiceServer,
    },
    reload::Reloader,
    review_service::Reviews,
    settings::Settings,
};
use crate::{
    audit::{Audit, Event, Rotation},
    channel,
    gate::{Gate, PendingLimits},
    policy::{Policy, STACK_SIZE, TokenHash},
    review::{Changes, Desk, JsonLimits},
    store::{Retention, sqlite::Sqlite},
};

const SWEEP: Duration = Duration::from_secs(1);
const LONGEST_GOODBYE: Duration = Duration::from_secs(3);

pub struct Daemon {
    pub review_address: Address,
    pub owner_token: String,
    pub inbox: Arc<channel::Inbox>,
    listeners: JoinSet<anyhow::Result<()>>,
    stopping: CancellationToken,
    stop_signals: [Signal; 2],
    _lock: File,
}

impl Daemon {
    pub async fn start(settings: Settings, policy: Arc<Policy>, seen: Seen) -> anyhow::Result<Self> {
        let stop_signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        let hangups = hangups()?;
        let state = StateDir::new(settings.state_dir.clone())?;
        let lock = state.claim()?;
        let owner_token = state.token_or_new()?;
        let desk = Arc::new(open_desk(&state, &settings, policy.clone()).await?);

        let mut agent_listeners = Vec::new();
        for address in &settings.listen {
            agent_listeners.push(Listener::bind(address, "--listen").await?);
        }
        let review_listener = Listener::bind(&settings.review_listen, "--review-listen").await?;
        let review_address = review_listener.address.clone();
        state.set_review_address(&review_address)?;

        desk.audit.record(&Event::Policy { loaded: true, policy_version: &policy.version, error: None })?;
        let name = settings.policy.as_ref().map_or("the built-in policy".into(), |path| path.to_string_lossy());
        tracing::info!("enforcing {name}, version {}, with state in {}", policy.version, state.0.display());
        let reloader = Reloader { source: settings.source(), desk: desk.clone(), seen };
        thread::Builder::new().name("reload".into()).stack_size(STACK_SIZE).spawn(move || reloader.run(&hangups))?;
        let limits = &settings.limits;
        tokio::spawn(sweep(
            desk.clone(),
            Retention { ended_approvals: limits.approval_retention, idle_sessions: limits.session_retention },
        ));

        tokio::spawn(channel::dispatch(desk.clone(), settings.public_url.clone()));

        let stopping = CancellationToken::new();
        tokio::spawn(channel::slack::listen(desk.clone(), stopping.clone()));
        let limits = PendingLimits {
            per_session: limits.max_pending_per_session,
            count: limits.max_pending,
            bytes: limits.max_pending_size.0,
        };
        let agents = Agents(Gate { desk: desk.clone(), limits, stopping: stopping.clone() });
        let max_bytes = desk.limits.bytes;
        let door = Door { desk, owner: TokenHash::of(&owner_token) };
        let reviews = Reviews { door: door.clone(), stopping: stopping.clone() };

        let agents = Routes::new(GateServiceServer::new(agents).max_decoding_message_size(max_bytes));
        let agents = with_health_and_reflection(agents, &[proto::gate_service_server::SERVICE_NAME]).await?;
        let public_url = settings.public_url.as_ref().map(|public| public.url().clone());
        let inbox =
            channel::Inbox::new(door.clone(), review_address.to_string().parse().ok(), public_url, stopping.clone());
        let web = json_api::router(reviews.clone()).merge(inbox.router());
        let reviews = Routes::new(ReviewServiceServer::new(reviews).max_decoding_message_size(max_bytes));
        let reviews = reviews.add_service(AdminServiceServer::new(Admins(door)));
        let names = [proto::review_service_server::SERVICE_NAME, proto::admin_service_server::SERVICE_NAME];
        let reviews = with_health_and_reflection(reviews, &names).await?;
        let reviews = Routes::from(reviews.into_axum_router().merge(web));

        let mut listeners = JoinSet::new();
        let for_agents = agent_listeners.into_iter().map(|listener| (listener, agents.clone(), "agents", false));
        for (listener, routes, who, with_http1) in for_agents.chain([(review_listener, reviews, "reviewers", true)]) {
            if !listener.is_local() {
                tracing::warn!(
                    "{} can be reached from other machines, and its traffic is not encrypted",
                    listener.address
                );
            }
            tracing::info!("{who} connect at {}", listener.address);
            listeners.spawn(listener.serve(routes, with_http1, stopping.clone()));
        }
        Ok(Self { review_address, owner_token, inbox, listeners, stopping, stop_signals, _lock: lock })
    }

    pub async fn run(mut self) -> anyhow::Result<()> {
        let [terminate, interrupt] = &mut self.stop_signals;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            Some(ended) = self.listeners.join_next() => ended??,
        }
        self.stopping.cancel();
        let _ = tokio::time::timeout(LONGEST_GOODBYE, self.listeners.join_all()).await;
        Ok(())
    }
}

async fn open_desk(state: &StateDir, settings: &Settings, policy: Arc<Policy>) -> anyhow::Result<Desk> {
    let Settings { limits, reading, .. } = settings;
    let database = Sqlite::open(&state.database());
    let database = database.map_err(|error| anyhow::anyhow!("cannot open {}: {error}", state.database().display()))?;
    let rotation = Rotation { file_bytes: limits.audit_file_size.0, files_kept: limits.audit_files };
    let audit = Audit::open(&state.audit(), rotation);
    let audit = audit.with_context(|| format!("cannot open the audit log in {}", state.audit().display()))?;
    let bytes = usize::try_from(reading.max_request_size.0).unwrap_or(usize::MAX);
    let json = JsonLimits { depth: reading.max_json_depth.into(), bytes };
    Ok(Desk::open(database.spawn()?, audit, Changes::new(limits.max_waiting), json, policy).await?)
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

async fn sweep(desk: Arc<Desk>, retention: Retention) {
    loop {
        if let Err(error) = desk.sweep(retention).await {
            tracing::error!("{error}");
        }
        tokio::time::sleep(SWEEP).await;
    }
}

async fn with_health_and_reflection(routes: Routes, services: &[&str]) -> anyhow::Result<Routes> {
    let (reporter, health) = tonic_health::server::health_reporter();
    for service in services {
        reporter.set_service_status(service, tonic_health::ServingStatus::Serving).await;
    }
    let reflection = || {
        let described = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET);
        services
            .iter()
            .chain(&["grpc.health.v1.Health"])
            .fold(described, |described, name| described.with_service_name(*name))
    };
    Ok(routes.add_service(health).add_service(reflection().build_v1()?).add_service(reflection().build_v1alpha()?))
}
