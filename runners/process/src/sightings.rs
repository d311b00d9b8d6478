//! Where secrets stand in a file that a command wrote for covey.
//!
//! Whoever reads the file may have taken the run over, with another environment than the command's. So the keeper
//! notes the places beside the file, and no value.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::encodings::forms;
use crate::files;
use crate::keeper::Launch;
use crate::secrets::spellings;

/// covey takes no larger file from a command.
const MOST_READ: u64 = 2 << 20;

/// With the label of a variable's [spelling](spellings). A value of a secret file has none.
type Sightings = Vec<(Option<String>, Range<usize>)>;

fn note_on(file: &Path) -> PathBuf {
    file.with_added_extension("secrets")
}

fn read(file: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    // Opening a pipe would wait.
    file.is_file().then(|| std::fs::File::open(file)?.take(MOST_READ).read_to_end(&mut bytes))?.ok()?;
    Some(bytes)
}

pub(crate) fn note(file: &Path, launch: &Launch) -> io::Result<()> {
    let Some(bytes) = read(file) else { return Ok(()) };
    let variables = launch.env.secret_texts(&launch.secrets);
    let of_variables = variables.iter().flat_map(|(name, value)| spellings(name, value));
    let of_files = launch.masked.iter().flat_map(|text| forms(text.as_bytes())).map(|text| (None, text));
    let known = of_variables.map(|(label, text)| (Some(label), text.into_bytes())).chain(of_files);
    let sightings: Sightings =
        known.filter_map(|(label, text)| bytes.find(&text).map(|at| (label, at..at + text.len()))).collect();
    match sightings.is_empty() {
        // An earlier command may have written the same file.
        true => files::remove(&note_on(file)),
        false => files::write_durably(&note_on(file), serde_json::to_vec(&sightings)?),
    }
}

/// The secrets that were seen in `file`, each after its label if it has one.
pub fn seen_in(file: &Path) -> Vec<(Option<String>, String)> {
    let sightings = read(&note_on(file)).and_then(|note| serde_json::from_slice::<Sightings>(&note).ok());
    let Some((sightings, bytes)) = sightings.and_then(|it| Some((it, read(file)?))) else { return Vec::new() };
    sightings.into_iter().filter_map(|(label, place)| Some((label, bytes.get(place)?.to_str().ok()?.into()))).collect()
}
