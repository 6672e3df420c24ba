//! Adds what `patch`, `git apply` and their like do to the files that a patch names.

use super::{possible_folders::PossibleFolders, tree::Word, walk::Walker};
use crate::operation::{Access, Certainty, patch};

impl Walker<'_> {
    /// `strip` is the number of folders that the program drops from each name, if a flag gives it.
    pub(super) fn patch(&mut self, text: &Word, strip: Option<&Word>, at: &PossibleFolders) {
        let changes = match patch::changes(&text.text) {
            Ok(changes) => changes,
            Err(why) => return self.operations.unreadable(format!("the patch is not clear: {why}")),
        };
        for change in changes {
            self.file(change.access, &change.name.into(), at, change.certainty.max(Certainty::Implied));
            // With no such flag, `patch` drops every folder.
            if let (None, Some((_, name))) = (strip, change.name.rsplit_once('/')) {
                self.file(change.access, &name.into(), at, Certainty::Suspected);
            }
        }
        if !text.is_known() || strip.is_some_and(|count| !matches!(&*count.text, "0" | "1")) {
            self.unseen_patch(at);
        }
    }

    /// A patch in a file or a pipe may name any file.
    pub(super) fn unseen_patch(&mut self, at: &PossibleFolders) {
        self.file(Access::Write, &Word::anything(), at, Certainty::Suspected);
    }
}
