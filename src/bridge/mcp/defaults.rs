//! Fills a call's arguments with the defaults that its tool's JSON Schema declares. It does no I/O.

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::{
    bridge::{MOST_DEPTH, parse_json},
    call::{Arguments, canonical},
};

/// Each schema that is visited costs one, and so does each byte that is copied.
const MOST_WORK: usize = 16 << 20;
const TOO_MUCH: &str = "the defaults in the tool's schema are too large, or refer to themselves";

pub struct Filled {
    pub arguments: String,
    pub has_grown: bool,
    /// The server may apply other defaults too, so a person must decide.
    pub is_unclear: bool,
}

pub fn fill(arguments: &str, schemas: &[Value]) -> anyhow::Result<Filled> {
    let given = parse_json(arguments)?;
    let (mut filled, mut is_unclear) = (given.clone(), false);
    for root in schemas.iter().filter(|schema| canonical(schema).contains("\"default\":")) {
        let mut filler = Filler { root, work_left: MOST_WORK, is_unclear: false };
        filler.fill(&mut filled, root, 0)?;
        is_unclear |= filler.is_unclear;
    }
    Ok(Filled { arguments: canonical(&filled), has_grown: filled != given, is_unclear })
}

struct Filler<'a> {
    root: &'a Value,
    work_left: usize,
    is_unclear: bool,
}

impl<'a> Filler<'a> {
    fn fill(&mut self, value: &mut Value, schema: &'a Value, depth: usize) -> anyhow::Result<()> {
        if !value.is_object() && !value.is_array() {
            return Ok(());
        }
        for schema in self.conjuncts(schema, depth)? {
            match value {
                Value::Object(members) => self.fill_members(members, schema, depth + 1)?,
                Value::Array(items) => self.fill_items(items, schema, depth + 1)?,
                _ => {}
            }
            for choices in ["anyOf", "oneOf"] {
                let mut fitting = Vec::new();
                for choice in list(schema, choices) {
                    fitting.extend(self.may_fit(value, choice, depth + 1)?.then_some(choice));
                }
                self.fill_from_one_of(value, &fitting, depth + 1)?;
            }
            let dependents = table(schema, "dependentSchemas").chain(table(schema, "dependencies"));
            let met: Vec<_> = dependents.filter(|(name, _)| value.get(name).is_some()).map(|(_, it)| it).collect();
            for conditional in ["then", "else"].iter().filter_map(|name| schema.get(name)).chain(met) {
                self.fill_from_one_of(value, &[conditional, &Value::Null], depth + 1)?;
            }
        }
        Ok(())
    }

    fn fill_members(&mut self, members: &mut Arguments, schema: &'a Value, depth: usize) -> anyhow::Result<()> {
        for (name, property) in table(schema, "properties") {
            if !members.contains_key(name)
                && let Some(default) = self.default_of(property, depth)?
            {
                self.spend(name.len() + canonical(default).len(), depth)?;
                members.insert(name.clone(), default.clone());
            }
        }
        for (name, member) in members {
            let own = schema.get("properties").and_then(|properties| properties.get(name));
            if let Some(property) = own.or(schema.get("additionalProperties")) {
                self.fill(member, property, depth)?;
            }
            for (_, property) in table(schema, "patternProperties") {
                self.fill_from_one_of(member, &[property, &Value::Null], depth)?;
            }
        }
        Ok(())
    }

    fn fill_items(&mut self, items: &mut [Value], schema: &'a Value, depth: usize) -> anyhow::Result<()> {
        let first = list(schema, "prefixItems").chain(list(schema, "items"));
        let rest = schema.get("items").filter(|it| it.is_object()).or(schema.get("additionalItems"));
        let schemas = first.chain(rest.into_iter().cycle());
        items.iter_mut().zip(schemas).try_for_each(|(item, schema)| self.fill(item, schema, depth))
    }

    /// Which choice the server takes cannot be told, so they must all give the same.
    fn fill_from_one_of(&mut self, value: &mut Value, choices: &[&'a Value], depth: usize) -> anyhow::Result<()> {
        if let [only] = choices {
            return self.fill(value, only, depth);
        }
        let mut agreed = None;
        for choice in choices {
            self.spend(canonical(value).len(), depth)?;
            let mut filled = value.clone();
            self.fill(&mut filled, choice, depth)?;
            if *agreed.get_or_insert_with(|| filled.clone()) != filled {
                self.is_unclear = true;
                return Ok(());
            }
        }
        if let Some(agreed) = agreed {
            *value = agreed;
        }
        Ok(())
    }

    /// A default of `null` says no more than absence, and a server may reject it.
    fn default_of(&mut self, property: &'a Value, depth: usize) -> anyhow::Result<Option<&'a Value>> {
        let conjuncts = self.conjuncts(property, depth)?;
        if let Some(default) = conjuncts.iter().find_map(|schema| schema.get("default")) {
            return Ok(Some(default).filter(|default| !default.is_null()));
        }
        for choice in conjuncts.iter().flat_map(|schema| list(schema, "anyOf").chain(list(schema, "oneOf"))) {
            if let Some(default) = self.default_of(choice, depth + 1)? {
                return Ok(Some(default));
            }
        }
        Ok(None)
    }

    /// Returns false only if the value plainly breaks the schema: by its type, a missing or surplus member, or a tag.
    fn may_fit(&mut self, value: &Value, schema: &'a Value, depth: usize) -> anyhow::Result<bool> {
        let kind = if value.is_object() { "object" } else { "array" };
        Ok(self.conjuncts(schema, depth)?.into_iter().all(|schema| {
            let property = |name: &str| schema.get("properties").and_then(|properties| properties.get(name));
            let is_closed =
                schema.get("additionalProperties") == Some(&false.into()) && schema.get("patternProperties").is_none();
            let fits_members = |members: &Arguments| {
                let is_given =
                    |name| members.contains_key(name) || property(name).and_then(|it| it.get("default")).is_some();
                list(schema, "required").filter_map(Value::as_str).all(is_given)
                    && members.iter().all(|(name, it)| property(name).map_or(!is_closed, |own| fits_tag(it, own)))
            };
            schema.get("type").is_none_or(|it| it == kind || list(schema, "type").any(|it| it == kind))
                && value.as_object().is_none_or(fits_members)
        }))
    }

    /// Returns the schema, and all the schemas that apply with it through `$ref` and `allOf`.
    fn conjuncts(&mut self, schema: &'a Value, depth: usize) -> anyhow::Result<Vec<&'a Value>> {
        self.spend(1, depth)?;
        let mut all = vec![schema];
        let reference = schema.get("$ref").or(schema.get("$dynamicRef")).and_then(Value::as_str);
        let target = reference.and_then(|reference| self.root.pointer(reference.strip_prefix('#')?));
        self.is_unclear |= reference.is_some() && target.is_none();
        for part in target.into_iter().chain(list(schema, "allOf")) {
            all.extend(self.conjuncts(part, depth + 1)?);
        }
        Ok(all)
    }

    fn spend(&mut self, work: usize, depth: usize) -> anyhow::Result<()> {
        ensure!(depth < MOST_DEPTH, TOO_MUCH);
        self.work_left = self.work_left.checked_sub(work).context(TOO_MUCH)?;
        Ok(())
    }
}

/// Only text is compared, since one number has many spellings.
fn fits_tag(value: &Value, schema: &Value) -> bool {
    !value.is_string()
        || (schema.get("const").is_none_or(|tag| tag == value)
            && (schema.get("enum").is_none() || list(schema, "enum").any(|tag| tag == value)))
}

fn list<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema.get(keyword).and_then(Value::as_array).into_iter().flatten()
}

fn table<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    schema.get(keyword).and_then(Value::as_object).into_iter().flatten()
}
