//! What each listener serves.

use std::sync::Arc;

use axum::Router;
use hyper::{Request, Response, StatusCode, Version};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status, body::Body, service::Routes};
use tonic_health::ServingStatus;
use tower_service::Service;

use super::{
    answers,
    bulky::{self, Answering},
    metered::Metered,
};
use crate::{
    api::proto::{
        self, admin_service_server::AdminServiceServer, gate_service_server::GateServiceServer,
        review_service_server::ReviewServiceServer,
    },
    api::{Entries, Peer},
    engine::Engine,
    grpc::{Admins, Agents, Reviews},
    http,
    inbox::Inbox,
    telemetry::Metrics,
};

pub struct Services {
    /// Checks go straight to their service, past the router.
    gate: Option<GateServiceServer<Agents>>,
    /// What serves gRPC, and what serves every other request.
    routes: Routes,
    web: Router,
    /// It has the limit on a request's size, and counts those that pass it.
    engine: Option<Arc<Engine>>,
    /// Where agents' bulky requests go on.
    pub background: Option<Handle>,
    serves_reviewers: bool,
}

impl Services {
    /// No service has to be waited for, since they are always ready.
    pub fn call(&self, request: Request<Metered>, peer: Option<Peer>) -> Answering {
        if !self.serves_reviewers {
            return self.route(request, peer);
        }
        let (share, only_reads) = (request.body().share.clone(), answers::only_reads(&request));
        answers::bounded(self.route(request, peer), share, only_reads)
    }

    fn route(&self, mut request: Request<Metered>, peer: Option<Peer>) -> Answering {
        let is_check = request.uri().path().starts_with("/askfirst.v1.GateService/");
        let is_grpc = is_grpc(&request);
        if let Some(engine) = &self.engine {
            let entries = if is_grpc { Entries::in_rpc(request.uri().path()) } else { Some(Entries::in_json()) };
            request.body_mut().count(entries, engine.settings.json);
        }
        match (is_grpc, &self.gate) {
            (true, Some(gate)) if is_check => gate.clone().call(request),
            (true, _) => Box::pin(self.routes.clone().call(request)),
            (false, _) => {
                if let Some(peer) = peer {
                    request.extensions_mut().insert(peer);
                }
                let response = self.web.clone().call(request);
                Box::pin(async { Ok(response.await?.map(Body::new)) })
            }
        }
    }

    /// Counts a refusal for size. tonic refuses a large message before any service sees it, in words that name no flag.
    pub fn note_if_too_large(&self, response: Response<Body>, had_no_room: bool) -> Response<Body> {
        let Some(engine) = &self.engine else { return response };
        let refusal = Status::from_header_map(response.headers()).filter(|status| status.code() == Code::OutOfRange);
        if had_no_room || refusal.is_some() || response.status() == StatusCode::PAYLOAD_TOO_LARGE {
            engine.count_too_large();
        }
        if refusal.is_none_or(|status| status.message().contains("(--max-")) {
            return response;
        }
        let most = engine.settings.max_request_bytes;
        Status::out_of_range(format!("the request is larger than {most} bytes (--max-request-size)")).into_http()
    }
}

/// gRPC answers even an unknown path with status 200, which a browser or a script would take for success. A web page
/// could send its content type, but only over HTTP/1 to a listener without TLS.
fn is_grpc(request: &Request<Metered>) -> bool {
    request.version() == Version::HTTP_2 && bulky::is_grpc(request.headers())
}

pub fn for_probes(metrics: Arc<Metrics>, draining: &CancellationToken) -> Services {
    Services {
        gate: None,
        routes: Routes::default(),
        web: http::ops::router(draining.clone(), metrics),
        engine: None,
        background: None,
        serves_reviewers: false,
    }
}

/// gRPC's health service lets `askfirst health` probe it.
pub async fn for_proxy(web: Router, draining: &CancellationToken) -> anyhow::Result<Services> {
    Ok(Services {
        gate: None,
        routes: with_health_and_reflection(Routes::default(), &[], draining).await?,
        web,
        engine: None,
        background: None,
        serves_reviewers: false,
    })
}

pub async fn for_agents(
    agents: Agents,
    allowed_hosts: &[String],
    background: &Handle,
    draining: &CancellationToken,
) -> anyhow::Result<Services> {
    let (engine, max_bytes) = (agents.engine.clone(), agents.engine.settings.max_request_bytes);
    let agents = Arc::new(agents);
    let web = http::gate::router(&agents, max_bytes, allowed_hosts.into());
    let gate = GateServiceServer::from_arc(agents).max_decoding_message_size(max_bytes);
    let routes = with_health_and_reflection(Routes::default(), &[proto::gate_service_server::SERVICE_NAME], draining);
    Ok(Services {
        gate: Some(gate),
        routes: routes.await?,
        web,
        engine: Some(engine),
        background: Some(background.clone()),
        serves_reviewers: false,
    })
}

pub async fn for_reviewers(
    engine: &Arc<Engine>,
    inbox: &Arc<Inbox>,
    draining: &CancellationToken,
) -> anyhow::Result<Services> {
    let web = http::approvals::router(engine.clone()).merge(inbox.router());
    let reviews =
        ReviewServiceServer::new(Reviews(engine.clone())).max_decoding_message_size(engine.settings.max_request_bytes);
    let routes = Routes::new(reviews).add_service(AdminServiceServer::new(Admins(engine.clone())));
    let names = &[proto::review_service_server::SERVICE_NAME, proto::admin_service_server::SERVICE_NAME];
    let routes = with_health_and_reflection(routes, names, draining).await?;
    Ok(Services { gate: None, routes, web, engine: Some(engine.clone()), background: None, serves_reviewers: true })
}

async fn with_health_and_reflection(
    routes: Routes,
    services: &'static [&str],
    draining: &CancellationToken,
) -> anyhow::Result<Routes> {
    let (reporter, health) = tonic_health::server::health_reporter();
    for service in services {
        reporter.set_service_status(service, ServingStatus::Serving).await;
    }
    let draining = draining.clone();
    tokio::spawn(async move {
        draining.cancelled().await;
        for service in services.iter().chain(&[""]) {
            reporter.set_service_status(service, ServingStatus::NotServing).await;
        }
    });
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
