//! Making commits, and putting all that they add on disk.

use std::collections::BTreeSet;
use std::io::Write;

use covey_pipelines::ids::CommitId;
use git2::{OdbLookupFlags, Oid, Signature};

use super::{GITLINK, Store, open_durable};
use crate::Result;

/// Each object takes two syncs, and a disk serves those that wait together as one.
const SAVED_AT_ONCE: usize = 16;
/// An object is read whole, so larger ones are saved in turn.
const LARGEST_SAVED_AT_ONCE: usize = 1 << 20;

/// What some commits add. Until it is saved, only the handle that made them can be sure to find it.
#[derive(Default)]
pub(crate) struct Unsaved(BTreeSet<Oid>);

impl Store<'_> {
    pub fn commit(&self, tree: Oid, parent: Option<&CommitId>, message: &str) -> Result<CommitId> {
        let mut unsaved = Unsaved::default();
        let commit = self.draft(tree, parent, message, &mut unsaved)?;
        self.save(&mut unsaved).map(|()| commit)
    }

    /// Like [`Store::commit`], but leaves the saving to the caller.
    pub fn draft(
        &self,
        tree: Oid,
        parent: Option<&CommitId>,
        message: &str,
        unsaved: &mut Unsaved,
    ) -> Result<CommitId> {
        let parent =
            parent.map(|parent| Result::<_>::Ok(self.repo.find_commit(self.oid(parent.as_str())?)?)).transpose()?;
        let author = Signature::now(&self.project.identity.0, &self.project.identity.1)?;
        let parents = parent.as_ref();
        let commit =
            self.repo.commit(None, &author, &author, message, &self.repo.find_tree(tree)?, parents.as_slice())?;
        unsaved.0.extend([tree, commit]);
        self.walk(parents.map(git2::Commit::tree_id), Some(tree), b"", &mut |_, _, new| {
            unsaved.0.extend(new.filter(|item| item.mode != GITLINK).map(|item| item.id));
            Ok(())
        })?;
        Ok(CommitId::new(commit.to_string()))
    }

    /// Puts all of it in covey's own store, even what the user has: their next `gc` may delete that.
    pub fn save(&self, unsaved: &mut Unsaved) -> Result<()> {
        let alone = open_durable(self.repo.path())?;
        let (own, all) = (alone.odb()?, self.repo.odb()?);
        let mut small = Vec::new();
        for id in std::mem::take(&mut unsaved.0) {
            match own.exists_ext(id, OdbLookupFlags::NO_REFRESH) {
                true => {}
                false if self.size_of(id)? <= LARGEST_SAVED_AT_ONCE => small.push(id),
                false => drop(all.read(id).and_then(|object| own.write(object.kind(), object.data()))?),
            }
        }
        // Unlike `Odb::write`, a stream holds no lock while it syncs.
        let save = |id: &Oid| {
            let object = all.read(*id)?;
            let mut stream = own.writer(object.len(), object.kind())?;
            stream.write_all(object.data())?;
            Result::<_>::Ok(stream.finalize().map(drop)?)
        };
        std::thread::scope(|scope| {
            let shares = small.chunks(small.len().div_ceil(SAVED_AT_ONCE).max(1));
            let savers = Vec::from_iter(shares.map(|share| scope.spawn(|| share.iter().try_for_each(save))));
            savers.into_iter().try_for_each(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}
