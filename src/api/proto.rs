//! The generated gRPC code.

#![allow(clippy::all, clippy::restriction, dead_code, reason = "generated")]

tonic::include_proto!("with_json/askfirst.v1");

pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
