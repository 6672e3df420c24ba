//! Reads `[tools]`.

use super::{
    merge::{Layers, Merge},
    node::{Entry, Node},
};
use crate::{
    call::{ArgumentPath, Choice, Field, check_fields},
    operation::TypedArgument,
    policy::{
        matcher::ToolPattern,
        tools::{ToolEntry, Tools},
    },
};

impl<'a> Merge<'a, '_> {
    pub(super) fn tools(&mut self) -> Tools {
        Tools::new(self.top.get("tools").named().filter_map(|(name, tool)| self.tool(name, &tool)).collect())
    }

    fn tool(&mut self, name: &Entry, tool: &Layers<'a>) -> Option<ToolEntry> {
        let pattern = self.problems.check(&name.location, ToolPattern::new(&name.key))?;
        let risk = self.value(tool, |node| node.get("risk").unwrap_or(node).choice());
        let mut arguments = Vec::new();
        for entry in tool.get("args").nodes().flat_map(Node::entries) {
            self.typed_arguments(&entry.key, entry, &mut arguments);
        }
        let input: Vec<_> = tool.get("input").items().filter_map(field).collect();
        if let Some(written) = tool.get("input").nodes().last() {
            self.problems.check(&written.location, check_fields(&input));
        }
        Some(ToolEntry { pattern, risk, arguments, input, external: self.value(&tool.get("external"), Node::flag) })
    }

    /// An unquoted dotted path arrives as nested tables.
    fn typed_arguments(&mut self, path: &str, entry: &Entry, arguments: &mut Vec<TypedArgument>) {
        for inner in entry.node.entries() {
            self.typed_arguments(&format!("{path}.{}", inner.key), inner, arguments);
        }
        for kind in entry.node.items().iter().filter_map(Node::choice) {
            arguments.extend(
                self.problems
                    .check(&entry.location, ArgumentPath::parse(path))
                    .map(|path| TypedArgument { path, kind }),
            );
        }
    }
}

fn field(table: &Node) -> Option<Field> {
    let description = |node: &Node| node.text_of("description").unwrap_or_default().to_owned();
    let choice = |node: &Node| {
        Some(Choice { label: node.get("label").unwrap_or(node).text()?.to_owned(), description: description(node) })
    };
    Some(Field {
        name: table.text_of("name")?.to_owned(),
        kind: table.get("type").and_then(Node::choice).unwrap_or_default(),
        description: description(table),
        choices: table.items_of("choices").iter().filter_map(choice).collect(),
        optional: table.is_set("optional"),
    })
}
