//! An RPC's headers and status, in the form that telemetry takes.

use opentelemetry::propagation::Extractor;
use tonic::{Code, Status, metadata::MetadataMap};

pub struct Headers<'a>(pub &'a MetadataMap);

impl Extractor for Headers<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.as_ref().keys().map(|name| name.as_str()).collect()
    }
}

/// The status's name, as gRPC spells it.
pub fn status_name<T>(result: &Result<T, Status>) -> &'static str {
    match result.as_ref().map_or_else(Status::code, |_| Code::Ok) {
        Code::Ok => "OK",
        Code::InvalidArgument => "INVALID_ARGUMENT",
        Code::OutOfRange => "OUT_OF_RANGE",
        Code::Unauthenticated => "UNAUTHENTICATED",
        Code::PermissionDenied => "PERMISSION_DENIED",
        Code::ResourceExhausted => "RESOURCE_EXHAUSTED",
        Code::Unavailable => "UNAVAILABLE",
        Code::Internal => "INTERNAL",
        _ => "UNKNOWN",
    }
}
