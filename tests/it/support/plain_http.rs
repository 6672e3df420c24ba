//! HTTP/1.1 by hand, so that a test chooses every header.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::PATIENCE;

/// Sends a request, under the address as its host unless the headers name one.
pub fn send_request(address: &str, request_line: &str, headers: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let host = if headers.contains("host:") { String::new() } else { format!("host: {address}\r\n") };
    let framing = format!("{host}connection: close\r\ncontent-length: {}\r\n", body.len());
    stream.write_all(format!("{request_line} HTTP/1.1\r\n{framing}{headers}\r\n{body}").as_bytes()).unwrap();
    stream
}

/// Returns the status and the body.
pub fn read_response(mut stream: TcpStream) -> (u16, String) {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
}

pub fn exchange(address: &str, request_line: &str, headers: &str, body: &str) -> (u16, String) {
    read_response(send_request(address, request_line, headers, body))
}
