//! Changes the values at an argument's path, in every letter case in which it occurs.

use serde_json::Value;

use super::{
    ArgumentPath, Arguments,
    argument_path::{Step, same_but_for_case},
};

/// The result of an edit. The error says why it could not be made.
pub type Edited = Result<(), &'static str>;

/// A change to the value at a path.
pub enum Edit<'a> {
    /// This also adds a value that is absent.
    Set(&'a Value),
    Remove,
    Map(&'a dyn Fn(&mut Value) -> Edited),
}

impl ArgumentPath {
    pub fn edit(&self, arguments: &mut Arguments, edit: &Edit) -> Edited {
        in_object(&self.0, arguments, edit)
    }

    /// Returns true if the two paths may lead to one value, or one of them into the other's.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|steps| match steps {
            (Step::Key { folded, .. }, Step::Key { folded: other, .. }) => folded == other,
            _ => true,
        })
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

fn in_object(steps: &[Step], object: &mut Arguments, edit: &Edit) -> Edited {
    let Some((step, rest)) = steps.split_first() else { return Ok(()) };
    let is_on_path =
        |name: &str| if let Step::Key { folded, .. } = step { same_but_for_case(name, folded) } else { true };
    match (edit, step) {
        (Edit::Remove, _) if rest.is_empty() => object.retain(|name, _| !is_on_path(name)),
        (Edit::Set(_), Step::Key { exact, .. }) if !rest.contains(&Step::Each) => {
            object.entry(exact).or_insert(Value::Null);
        }
        _ => {}
    }
    object.iter_mut().filter(|(name, _)| is_on_path(name)).try_for_each(|(_, value)| in_value(rest, value, edit))
}

fn in_value(steps: &[Step], value: &mut Value, edit: &Edit) -> Edited {
    const BLOCKED: Edited = Err("a value on the way to it has the wrong type");
    let Some((step, rest)) = steps.split_first() else {
        match edit {
            Edit::Set(new) => value.clone_from(new),
            Edit::Map(change) => change(value)?,
            Edit::Remove => {}
        }
        return Ok(());
    };
    if value.is_null() && matches!(edit, Edit::Set(_)) && !steps.contains(&Step::Each) {
        *value = Arguments::new().into();
    }
    let is_removal = rest.is_empty() && matches!(edit, Edit::Remove);
    match (value, step) {
        (Value::Null, _) => Ok(()),
        (Value::Object(object), _) => in_object(steps, object, edit),
        (Value::Array(items), Step::Each) => {
            items.retain(|_| !is_removal);
            items.iter_mut().try_for_each(|item| in_value(rest, item, edit))
        }
        (Value::Array(items), Step::Key { exact, .. }) if !is_removal => match exact.parse::<usize>() {
            Ok(index) => items.get_mut(index).map_or(Ok(()), |item| in_value(rest, item, edit)),
            Err(_) => BLOCKED,
        },
        _ => BLOCKED,
    }
}
