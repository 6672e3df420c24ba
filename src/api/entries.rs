//! Counts the entries of a message's lists and maps while it arrives.
//!
//! An entry can be two bytes on the wire and over a hundred once it is decoded, and no decoder that we use has a limit.

use std::sync::LazyLock;

use prost::Message;
use prost_types::{DescriptorProto, FileDescriptorSet, field_descriptor_proto::Label};

use super::proto::DESCRIPTORS;
use crate::call::Quotes;

const ENTRY_SIZE: usize = 128;
/// In JSON, a comma may be all that there is to see of a string in a list.
const COMMA_SIZE: usize = 32;
/// gRPC puts a flag and a length before a message.
const PREFIX_BYTES: u64 = 5;

static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::new);

/// A message is known by its position in `messages`.
struct Schema {
    messages: Vec<Vec<Field>>,
    /// Each RPC's path and request.
    requests: foldhash::HashMap<String, usize>,
}

struct Field {
    number: u64,
    is_repeated: bool,
    message: Option<usize>,
}

impl Schema {
    fn new() -> Self {
        let files = FileDescriptorSet::decode(DESCRIPTORS).unwrap_or_default().file;
        let all: Vec<_> = files.iter().flat_map(|file| &file.message_type).collect();
        let position = |path: &str| all.iter().position(|it| path.rsplit('.').next() == Some(it.name()));
        let fields = |message: &&DescriptorProto| {
            Vec::from_iter(message.field.iter().map(|field| Field {
                number: field.number().unsigned_abs().into(),
                is_repeated: field.label() == Label::Repeated,
                message: position(field.type_name()),
            }))
        };
        let mut requests = foldhash::HashMap::default();
        for service in files.iter().flat_map(|file| &file.service) {
            for method in &service.method {
                let path = format!("/askfirst.v1.{}/{}", service.name(), method.name());
                requests.extend(position(method.input_type()).map(|request| (path, request)));
            }
        }
        Self { messages: all.iter().map(fields).collect(), requests }
    }
}

pub enum Entries {
    Json(Quotes),
    Protobuf(Walk),
}

impl Entries {
    pub fn in_json() -> Self {
        Self::Json(Quotes::default())
    }

    pub fn in_rpc(path: &str) -> Option<Self> {
        let (request, inside, position, varint) = (*SCHEMA.requests.get(path)?, Vec::new(), 0, (0, 0));
        Some(Self::Protobuf(Walk { request, inside, position, varint, next: Next::SkipTo(PREFIX_BYTES) }))
    }

    /// Takes the next bytes of the body, and returns roughly the memory that the entries in them will take.
    pub fn size_in(&mut self, bytes: &[u8]) -> usize {
        let size = |byte: &u8| match byte {
            b'{' => ENTRY_SIZE,
            b',' => COMMA_SIZE,
            _ => 0,
        };
        match self {
            Self::Json(quotes) => bytes.iter().filter(|byte| quotes.is_outside(**byte)).map(size).sum(),
            Self::Protobuf(walk) => walk.count(bytes) * ENTRY_SIZE,
        }
    }
}

/// A place in a message. Whether the message is valid is left to the decoder.
pub struct Walk {
    request: usize,
    /// Each nested message that is open, and where it ends.
    inside: Vec<(usize, u64)>,
    position: u64,
    /// The value and the bits of the number that is being read.
    varint: (u64, u32),
    next: Next,
}

#[derive(Clone, Copy)]
enum Next {
    Key,
    Number,
    /// The length of text, or of this message.
    Length(Option<usize>),
    SkipTo(u64),
}

impl Walk {
    fn count(&mut self, mut bytes: &[u8]) -> usize {
        let mut entries = 0;
        while let Some((byte, rest)) = bytes.split_first() {
            if let Next::SkipTo(end) = self.next {
                let skipped = end.min(self.end()).saturating_sub(self.position).min(bytes.len() as u64);
                bytes = bytes.get(skipped as usize..).unwrap_or_default();
                self.position += skipped;
                if self.position >= end {
                    self.next = Next::Key;
                }
            } else {
                (bytes, self.position) = (rest, self.position + 1);
                entries += usize::from(self.read_varint(*byte).is_some_and(|number| self.take(number)));
            }
            while self.inside.pop_if(|(_, end)| *end <= self.position).is_some() {
                (self.next, self.varint) = (Next::Key, (0, 0));
            }
        }
        entries
    }

    fn end(&self) -> u64 {
        self.inside.last().map_or(u64::MAX, |(_, end)| *end)
    }

    /// Returns the number once it is whole.
    fn read_varint(&mut self, byte: u8) -> Option<u64> {
        let (value, bits) = self.varint;
        self.varint = (value | u64::from(byte & 0x7f).unbounded_shl(bits), bits.saturating_add(7));
        (byte < 0x80).then(|| std::mem::take(&mut self.varint).0)
    }

    /// Returns whether the number is the key of an entry.
    fn take(&mut self, number: u64) -> bool {
        let end = self.position.saturating_add(number).min(self.end());
        self.next = match self.next {
            Next::Key => return self.take_key(number),
            Next::Length(Some(message)) => {
                self.inside.push((message, end));
                Next::Key
            }
            Next::Length(None) => Next::SkipTo(end),
            Next::Number | Next::SkipTo(_) => Next::Key,
        };
        false
    }

    fn take_key(&mut self, key: u64) -> bool {
        let message = self.inside.last().map_or(self.request, |(message, _)| *message);
        let field = SCHEMA.messages.get(message).into_iter().flatten().find(|field| field.number == key >> 3);
        // The low bits are protobuf's wire type.
        self.next = match key & 7 {
            0 => Next::Number,
            1 => Next::SkipTo(self.position + 8),
            2 => Next::Length(field.and_then(|field| field.message)),
            5 => Next::SkipTo(self.position + 4),
            _ => Next::Key,
        };
        field.is_some_and(|field| field.is_repeated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::proto;

    #[test]
    fn nested_entries_are_counted_however_the_message_is_split_and_text_is_not() {
        let finding = proto::Finding { files: vec![String::new(); 200], complete: true, ..Default::default() };
        let call = proto::CheckToolCallRequest {
            // This is the key and the length of an empty `context` entry, or of any other field.
            arguments_json: (0..127).map(char::from).flat_map(|key| [key, '\0']).collect(),
            context: [("a".into(), "b".into())].into(),
            findings: vec![finding, Default::default()],
            ..Default::default()
        };
        let body = [vec![0; 5], proto::ListPathsRequest { call: Some(call) }.encode_to_vec()].concat();
        for size in [1, 2, 7, body.len()] {
            let mut entries = Entries::in_rpc("/askfirst.v1.GateService/ListPaths").unwrap();
            assert_eq!(body.chunks(size).map(|part| entries.size_in(part)).sum::<usize>(), 203 * ENTRY_SIZE);
        }
    }

    #[test]
    fn any_bytes_come_to_an_end() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let bytes: Vec<_> = (0..200).map(|_| random.u8(..) >> random.u8(..4)).collect();
            let mut entries = Entries::in_rpc("/askfirst.v1.GateService/AskHuman").unwrap();
            assert!(entries.size_in(&bytes) <= bytes.len() * ENTRY_SIZE);
        }
    }
}
