//! The packs by which covey's objects reach the user's repository.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use covey_pipelines::ids::CommitId;
use covey_process::files;

use crate::command::{Call, Running};
use crate::{Project, Result};

const LONGEST_LANDING: Duration = Duration::from_secs(3600);
/// Looking for deltas between large files takes as long again, and several times their size in memory.
const NO_LARGE_DELTAS: &str = "-c core.bigFileThreshold=16m ";

impl Project {
    /// Copies `have..tip` into the user's repository, then makes the `update` that names it.
    pub(super) fn with_objects(&self, tip: &CommitId, have: Option<&CommitId>, update: Call) -> Result<()> {
        if Some(tip) == have {
            return update.run().map(drop);
        }
        let updated = self.send_objects(tip, have).and_then(|()| update.run());
        self.release_packs(tip).and(updated)?;
        // The objects are in, whether or not their pack can be merged now.
        let _ = self.merge_small_packs();
        Ok(())
    }

    /// The pack comes on its stdout. Each of `settings` ends with a space, and each of `options` follows one.
    pub(crate) fn start_packing(&self, settings: &str, options: &str, revisions: String) -> Result<Running> {
        let line = format!("{settings}pack-objects --revs --stdout --quiet --no-use-bitmap-index{options}");
        let mut git = self.tool(&self.store()?, &self.dir, &line)?.input(revisions.into()).spawn()?;
        git.send_input().map(|()| git)
    }

    /// A `.keep` file shields the new pack from `gc` until a ref names it.
    fn send_objects(&self, tip: &CommitId, have: Option<&CommitId>) -> Result<()> {
        let revisions = have.map_or(format!("{tip}\n"), |have| format!("{tip}\n^{have}\n"));
        let mut pack = self.start_packing(NO_LARGE_DELTAS, "", revisions)?;
        let stream = pack.child.stdout.take().expect("piped");
        let indexed = self.in_repository(&format!("index-pack --stdin --keep=covey-{tip}")).stdin(stream).run();
        let packed = pack.finish();
        indexed.and(packed).map(drop)
    }

    /// Removes the `.keep` files for `tip`, and any that a covey which was killed left long ago.
    pub(super) fn release_packs(&self, tip: &CommitId) -> Result<()> {
        for keep in self.pack_files("keep")? {
            let age = keep.metadata().and_then(|file| file.modified()).map(|time| time.elapsed().unwrap_or_default());
            let reason = std::fs::read_to_string(&keep).unwrap_or_default();
            let is_spent = |kept: &str| kept.contains(tip.as_str()) || age.is_ok_and(|age| age > LONGEST_LANDING);
            if reason.strip_prefix("covey").is_some_and(is_spent) {
                files::remove(&keep)?;
            }
        }
        Ok(())
    }

    /// Each pack slows every call of git, and overnight nobody makes the commit that would start `gc`. Unlike that,
    /// this drops no object and reads no large pack.
    fn merge_small_packs(&self) -> Result<()> {
        let mergeable = self.pack_files("pack")?.len().saturating_sub(self.pack_files("keep")?.len());
        // A stand-in's objects are covey's own, which must stay loose. Git cannot do this in a partial clone.
        let is_exempt = self.location.is_a_stand_in() || self.settings.promisor().is_some();
        if is_exempt || self.settings.most_packs().is_none_or(|most| mergeable <= most) {
            return Ok(());
        }
        let lock = File::open(self.pack_folder())?;
        if lock.try_lock().is_err() {
            return Ok(());
        }
        let line = format!("{NO_LARGE_DELTAS}repack --geometric=2 -d -l -n --quiet --no-write-bitmap-index");
        // Otherwise git would drop from `shallow` the commits that a server is still receiving.
        self.in_repository(&line).env("GIT_SHALLOW_FILE", "").stdin(lock).run().map(drop)
    }

    fn pack_folder(&self) -> PathBuf {
        self.location.repository.join("objects/pack")
    }

    fn pack_files(&self, ending: &str) -> Result<Vec<PathBuf>> {
        let mut found = files::children(&self.pack_folder())?;
        found.retain(|file| file.extension().is_some_and(|own| own == ending));
        Ok(found)
    }
}
