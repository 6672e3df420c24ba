//! What each listener serves.

use std::{convert::Infallible, sync::Arc};

use axum::Router;
use hyper::{Request, Response, header::CONTENT_TYPE};
use tokio_util::sync::CancellationToken;
use tonic::{body::Body, codegen::BoxFuture, service::Routes};
use tonic_health::ServingStatus;
use tower_service::Service;

use super::metered::Metered;
use crate::{
    api::proto::{
        self, admin_service_server::AdminServiceServer, gate_service_server::GateServiceServer,
        review_service_server::ReviewServiceServer,
    },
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
}

impl Services {
    /// The agents' listener speaks only gRPC.
    pub fn takes_http1(&self) -> bool {
        self.gate.is_none()
    }

    /// No service has to be waited for, since they are always ready.
    pub fn call(&self, request: Request<Metered>) -> BoxFuture<Response<Body>, Infallible> {
        match &self.gate {
            Some(gate) if request.uri().path().starts_with("/askfirst.v1.GateService/") => gate.clone().call(request),
            _ if is_grpc(&request) => Box::pin(self.routes.clone().call(request)),
            _ => {
                let response = self.web.clone().call(request);
                Box::pin(async { Ok(response.await?.map(Body::new)) })
            }
        }
    }
}

/// gRPC answers even an unknown path with status 200, which a browser or a script would take for success.
fn is_grpc(request: &Request<Metered>) -> bool {
    request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

pub fn for_probes(metrics: Arc<Metrics>, draining: &CancellationToken) -> Services {
    Services { gate: None, routes: Routes::default(), web: http::ops::router(draining.clone(), metrics) }
}

pub async fn for_agents(agents: Agents, draining: &CancellationToken) -> anyhow::Result<Services> {
    let max_bytes = agents.engine.settings.max_request_bytes;
    let gate = GateServiceServer::new(agents).max_decoding_message_size(max_bytes);
    let routes = with_health_and_reflection(Routes::default(), &[proto::gate_service_server::SERVICE_NAME], draining);
    Ok(Services { gate: Some(gate), routes: routes.await?, web: Router::new() })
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
    Ok(Services { gate: None, routes, web })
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
