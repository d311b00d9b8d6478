//! Files with one JSON record a line, read from where the last import stopped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use covey_conversation::Key;

use crate::source::{Reading, Source};

/// The store can hold no longer text.
const LONGEST_LINE: u64 = 900 << 20;
const USUAL_LINE: u64 = 1 << 20;
/// How much of each end of what was read must be the same for a file to count as only grown.
const SAMPLE: u64 = 4096;
const BUFFER: usize = 1 << 17;

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|it| it == extension)
}

pub fn open(path: &Path, offset: u64) -> io::Result<Box<dyn BufRead>> {
    let mut file = File::open(path)?;
    if has_extension(path, "zst") {
        return Ok(Box::new(BufReader::with_capacity(BUFFER, zstd::Decoder::new(file)?)));
    }
    file.seek(SeekFrom::Start(offset))?;
    let mut input = BufReader::with_capacity(BUFFER, file);
    if offset == 0 && matches!(input.fill_buf()?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(io::Error::other("it is saved as UTF-16; save it as UTF-8"));
    }
    Ok(Box::new(input))
}

/// Without a byte-order mark, or the NULs that a crash leaves.
pub fn trimmed(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let is_content = |byte: &u8| *byte != 0 && !byte.is_ascii_whitespace();
    line.iter().position(is_content).zip(line.iter().rposition(is_content)).map_or(&[], |(from, to)| &line[from..=to])
}

fn fingerprint(file: &File, inode: u64, offset: u64) -> io::Result<Key> {
    let length = offset.min(SAMPLE);
    let (mut head, mut tail) = (vec![0; length as usize], vec![0; length as usize]);
    file.read_exact_at(&mut head, 0)?;
    file.read_exact_at(&mut tail, offset - length)?;
    Ok(Key::of(&[&inode.to_le_bytes(), &head, &tail]))
}

/// The line at `offset` and its length. One that is too long is left out. A document counts as one line.
fn next_line(input: &mut impl BufRead, source: &Source, offset: u64) -> io::Result<(Vec<u8>, usize)> {
    let mut line = Vec::with_capacity(2048);
    if has_extension(&source.path, "json") {
        let length = match source.size < LONGEST_LINE {
            true => input.take(LONGEST_LINE).read_to_end(&mut line)?,
            false => io::copy(input, &mut io::sink())? as usize,
        };
        return Ok((line, length));
    }
    let mut read_up_to = |most: u64, line: &mut Vec<u8>| {
        let length = input.by_ref().take(most - line.len() as u64).read_until(b'\n', line);
        length.map(|_| line.ends_with(b"\n") || (line.len() as u64) < most)
    };
    // A long one is measured first where it can be read twice, so that one which is too long costs no memory.
    let may_fit = || {
        let length = || open(&source.path, offset)?.take(LONGEST_LINE).skip_until(b'\n');
        io::Result::Ok(has_extension(&source.path, "zst") || (length()? as u64) < LONGEST_LINE)
    };
    let fits = read_up_to(USUAL_LINE, &mut line)? || (may_fit()? && read_up_to(LONGEST_LINE, &mut line)?);
    let length = line.len();
    Ok(if fits { (line, length) } else { (Vec::new(), length + input.skip_until(b'\n')?) })
}

pub fn read(reading: &mut Reading) -> io::Result<()> {
    let (source, adapt) = (reading.source, reading.adapter.record);
    let (file, is_document) = (File::open(&source.path)?, has_extension(&source.path, "json"));
    let can_resume = !is_document && !has_extension(&source.path, "zst");
    let mark = |offset| fingerprint(&file, source.inode, offset).ok().filter(|_| can_resume);

    // A file that changed and did not grow was written anew.
    let mut offset = reading.checkpoint.offset;
    if offset == 0 || offset >= source.size || mark(offset) != Some(reading.checkpoint.fingerprint) {
        offset = 0;
        reading.start_afresh(source.path.file_prefix().unwrap_or_default().to_string_lossy().into());
        // Otherwise its time was set by hand, or its file system keeps none of its birth.
        reading.sink.context.began = Some(source.born).filter(|born| *born < source.modified);
    }
    let mut input = open(&source.path, offset)?;
    loop {
        let (line, length) = next_line(&mut input, source, offset)?;
        let (record, is_whole) = (trimmed(&line), line.ends_with(b"\n"));
        let mut is_last = length == 0;
        if length > line.len() {
            offset += length as u64;
            reading.skipped_lines += 1;
        } else if record.is_empty() || (record.starts_with(b"{") && reading.parse(record, adapt)) {
            offset += length as u64;
        } else if is_whole {
            offset += length as u64;
            reading.skipped_lines += 1;
        } else {
            // Its writer may not be done with it.
            is_last = true;
        }
        drop(line);
        if is_last || reading.is_full() {
            (reading.checkpoint.offset, reading.checkpoint.fingerprint) = (offset, mark(offset).unwrap_or_default());
            reading.send(offset, is_last)?;
        }
        if is_last {
            return Ok(());
        }
    }
}
