//! Writes git index files, in version 2 of the format.
//!
//! covey already knows every path, id and stamp, so this takes a millisecond or two where having git
//! or libgit2 rebuild an index would take most of a wave's time.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use git2::ObjectFormat;
use sha2::digest::DynDigest;

use crate::sandbox::Stamp;
use crate::store::Item;

const NANOS: i64 = 1_000_000_000;
/// Longer paths are recorded with this length, and end at their NUL.
const LONGEST_LENGTH: usize = 0xfff;

/// `entries` are sorted by path. Git reads a file again unless its stamp matches.
pub(crate) fn write<'a>(
    file: &File,
    format: ObjectFormat,
    entries: impl ExactSizeIterator<Item = (&'a [u8], Item, Option<Stamp>)>,
) -> io::Result<()> {
    let mut hash: Box<dyn DynDigest> = match format {
        ObjectFormat::Sha256 => Box::new(sha2::Sha256::default()),
        _ => Box::new(sha1::Sha1::default()),
    };
    let owner = rustix::fs::fstat(file)?;
    let mut file = BufWriter::with_capacity(1 << 16, file);
    let mut put = |bytes: &[u8]| {
        hash.update(bytes);
        file.write_all(bytes)
    };
    put(&[*b"DIRC", 2_u32.to_be_bytes(), (entries.len() as u32).to_be_bytes()].concat())?;
    let mut record = Vec::new();
    for (name, item, stamp) in entries {
        let stamp = stamp.unwrap_or_default();
        let times = [stamp.changed, stamp.modified].map(|time| [time.div_euclid(NANOS), time.rem_euclid(NANOS)]);
        record.clear();
        record.extend(times.as_flattened().iter().flat_map(|part| (*part as u32).to_be_bytes()));
        for field in [owner.st_dev as u32, stamp.inode as u32, item.mode, owner.st_uid, owner.st_gid, stamp.size as u32]
        {
            record.extend(field.to_be_bytes());
        }
        record.extend(item.id.as_bytes());
        record.extend((name.len().min(LONGEST_LENGTH) as u16).to_be_bytes());
        record.extend(name);
        record.resize((record.len() + 1).next_multiple_of(8), 0);
        put(&record)?;
    }
    file.write_all(&hash.finalize()).and_then(|()| file.flush())
}
