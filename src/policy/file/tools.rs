//! Reads `[tools]`. The typed arguments and input fields that several files give for one tool add up.

use super::{
    habits,
    keys::{ChoiceKeys, FieldKeys, ToolKeys},
    merge::{Layers, Merge},
    node::{Entry, Node},
};
use crate::{
    call::{ArgumentPath, Choice, Field, check_fields},
    operation::{ArgumentKind, TypedArgument},
    policy::tools::{ToolEntry, Tools},
};

impl<'a> Merge<'a, '_> {
    pub(super) fn tools(&mut self, table: &Layers<'a>) -> Tools {
        Tools::new(table.named().filter_map(|(name, tool)| self.tool(name, &tool)).collect())
    }

    fn tool(&mut self, name: &Entry, tool: &Layers<'a>) -> Option<ToolEntry> {
        let pattern = self.problems.check(&name.location, habits::tool_pattern(&name.key))?;
        // `name = "low"` is short for `name.risk = "low"`.
        let risk = self.value(tool, |node| ToolKeys::of(node).risk.present().unwrap_or(node).choice());
        let keys = ToolKeys::of(tool.clone());
        let mut arguments = Vec::new();
        for (path, entry) in keys.args.nodes().flat_map(Node::leaves) {
            for kind in entry.node.choices() {
                let path = self.problems.check(&entry.location, ArgumentPath::parse(&path));
                if kind == ArgumentKind::Note && path.as_ref().is_some_and(|path| path.top_level().is_none()) {
                    self.problems.error(&entry.location, "only a top-level argument can be a `note`");
                }
                arguments.extend(path.map(|path| TypedArgument { path, kind }));
            }
        }
        let input: Vec<_> = keys.input.items().filter_map(field).collect();
        if let Some(written) = keys.input.nodes().last() {
            self.problems.check(&written.location, check_fields(&input));
        }
        Some(ToolEntry { pattern, risk, arguments, input, external: self.value(&keys.external, Node::flag) })
    }
}

fn field(table: &Node) -> Option<Field> {
    let text = |node: &Node| node.text().unwrap_or_default().to_owned();
    let choice = |node: &Node| {
        let ChoiceKeys { label, description } = ChoiceKeys::of(node);
        Some(Choice { label: label.present().unwrap_or(node).text()?.to_owned(), description: text(description) })
    };
    let keys = FieldKeys::of(table);
    Some(Field {
        name: keys.name.text()?.to_owned(),
        kind: keys.r#type.choice().unwrap_or_default(),
        description: text(keys.description),
        choices: keys.choices.items().iter().filter_map(choice).collect(),
        optional: keys.optional.is_true(),
    })
}
