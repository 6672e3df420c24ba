//! Declares a table's keys once, for the shape check, the JSON Schema and the code that handles them.
//!
//! `tables!` makes a struct with one field for each key, and handlers read a table only through that struct. A key that
//! is not declared has no field, and a field that nothing reads is denied as dead code. Neither compiles.

use super::{merge::Layers, node::Node, shape::Shape};

/// One key of a table. `tables!` names it after its field.
pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    pub description: &'static str,
}

pub const fn optional(shape: Shape, description: &'static str) -> Key {
    Key { name: "", shape, required: false, description }
}

pub const fn required(shape: Shape, description: &'static str) -> Key {
    Key { name: "", shape, required: true, description }
}

/// Returns the key that a field stands for, which is `type` for `r#type`.
pub const fn key_name(field: &str) -> &str {
    if let [b'r', b'#', ..] = field.as_bytes() { field.split_at(2).1 } else { field }
}

/// The keys that a table may have: its own, and then groups that it shares with other tables.
pub struct Keys {
    pub own: &'static [Key],
    pub groups: &'static [&'static Keys],
}

impl Keys {
    pub fn all(&self) -> Vec<&'static Key> {
        self.own.iter().chain(self.groups.iter().flat_map(|group| group.all())).collect()
    }

    pub fn find(&self, name: &str) -> Option<&'static Key> {
        self.own.iter().find(|key| key.name == name).or_else(|| self.groups.iter().find_map(|group| group.find(name)))
    }

    pub fn any_in(&self, table: &Node) -> bool {
        table.entries().iter().any(|entry| self.find(&entry.key).is_some())
    }
}

/// A table as one file writes it, or as several do. Only `tables!` looks keys up by name.
pub trait Lookup: Clone {
    fn look_up(&self, key: &'static str) -> Self;
}

impl Lookup for &Node {
    fn look_up(&self, key: &'static str) -> Self {
        self.entries().iter().find(|entry| entry.key == key).map_or(Node::absent(), |entry| &entry.node)
    }
}

impl Lookup for Layers<'_> {
    fn look_up(&self, key: &'static str) -> Self {
        let values = self.by_file.iter().filter_map(|(file, table)| Some((*file, table.look_up(key).present()?)));
        Self { key, by_file: values.collect() }
    }
}

/// Each line is `key: optional(shape, description)`, the same with `required`, or `..field: Group` for shared keys.
macro_rules! tables {
    ($($(#[$doc:meta])* $Table:ident { $($field:ident: $key:expr,)* $(..$group:ident: $Group:ident,)* })*) => {$(
        /// A table of the policy file, with a field for the value of each key.
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[deny(dead_code, reason = "a key that nothing reads would be ignored in silence; give it a handler")]
        pub struct $Table<V> {
            $(pub $field: V,)*
            $(pub $group: $Group<V>,)*
        }

        impl $Table<()> {
            pub const KEYS: &'static Keys =
                &Keys { own: &[$(Key { name: key_name(stringify!($field)), ..$key }),*], groups: &[$($Group::KEYS),*] };
        }

        impl<V: Lookup> $Table<V> {
            pub fn of(table: V) -> Self {
                Self { $($field: table.look_up(key_name(stringify!($field))),)* $($group: $Group::of(table.clone()),)* }
            }
        }
    )*};
}
pub(super) use tables;
