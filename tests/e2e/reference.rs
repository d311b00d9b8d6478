//! `docs/cli.md` is the binary's own help. `UPDATE_DOCS=1 cargo test reference` rewrites it.

use std::path::Path;

use crate::support::{TestEnv, assert_contains};

fn document(env: &TestEnv, words: &str, page: &mut String) {
    let help = env.covey(words).arg("--help").exits(0).text();
    assert_contains(&help, "Example");
    let title = format!("covey {words}");
    // The options that every command takes are shown once, at the top.
    let sections = help.split("\n\n").filter(|section| words.is_empty() || !section.starts_with("Everywhere:"));
    let body = sections.collect::<Vec<_>>().join("\n\n");
    let body: Vec<&str> = body.lines().map(str::trim_end).collect();
    *page += &format!("\n## {}\n\n```text\n{}\n```\n", title.trim(), body.join("\n"));
    let commands = help.split("\n\n").find_map(|section| section.strip_prefix("Commands:\n")).unwrap_or_default();
    for line in commands.lines().filter(|line| !line.starts_with("   ")) {
        document(env, format!("{words} {}", line.split_whitespace().next().unwrap()).trim(), page);
    }
}

#[test]
fn the_cli_reference_is_current_and_every_page_has_an_example() {
    let mut page =
        String::from("# CLI reference\n\nGenerated from `--help` by `UPDATE_DOCS=1 cargo test reference`.\n");
    document(&TestEnv::without_repository(), "", &mut page);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/cli.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let current = std::fs::read_to_string(path).unwrap();
    assert!(current == page, "docs/cli.md is stale: run `UPDATE_DOCS=1 cargo test reference`");
}
