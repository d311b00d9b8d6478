//! A generated repository of small source files, about 3 KB each and 25 to a folder.

use std::fs;
use std::path::PathBuf;

use crate::harness::{Scratch, run};

pub fn generate(scratch: &Scratch, files: usize) -> PathBuf {
    let (root, mut rng) = (scratch.path("repository"), fastrand::Rng::with_seed(files as u64));
    let words: Vec<String> = (0..3000).map(|_| (0..rng.usize(3..=10)).map(|_| rng.lowercase()).collect()).collect();
    let mut line = || (0..7).map(|_| words[rng.usize(..words.len())].as_str()).collect::<Vec<_>>().join(" ") + "\n";
    let lines: Vec<String> = (0..5000).map(|_| line()).collect();
    for number in 0..files {
        let folder = root.join(format!("package{}/module{}", number / 1000, number / 25 % 40));
        let text: String = (0..rng.usize(10..=110)).map(|_| lines[rng.usize(..lines.len())].as_str()).collect();
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("file{number}.txt")), text).unwrap();
    }
    fs::write(root.join("program.md"), "Add one file.\n").unwrap();
    for line in [
        "init -q -b main",
        "config user.name bench",
        "config user.email bench@example.invalid",
        "config gc.auto 0",
        "add -A",
        "commit -qm base",
        "repack -adq",
    ] {
        run(&mut scratch.line("git", &root, line));
    }
    root
}
