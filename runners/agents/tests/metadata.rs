use std::fs;
use std::path::Path;
use std::process::Command;

use covey_agents::read_metadata;
use covey_pipelines::receipt::{Receipt, TokenUsage};

fn before() -> Receipt {
    Receipt {
        summary: Some("old".into()),
        tokens: Some(5),
        usage: Some(TokenUsage { input: 5, ..TokenUsage::default() }),
        cost_usd: Some(1.0),
        ..Receipt::default()
    }
}

fn overlay_with(create: impl FnOnce(&Path)) -> Receipt {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("metadata.json");
    create(&path);
    let mut receipt = before();
    read_metadata(&path, &mut receipt);
    receipt
}

fn overlay(json: &str) -> Receipt {
    overlay_with(|path| fs::write(path, json).unwrap())
}

#[test]
fn nothing_said_changes_nothing() {
    assert_eq!(overlay_with(|_| ()), before());
    assert_eq!(overlay(r#"{"summary": " ", "cost_usd": null, "answer": 4}"#), before());
}

#[test]
fn good_fields_win() {
    let receipt = overlay(concat!(
        "\u{feff}{\r\n",
        r#""summary": "new", "token_count": 12.0, "cost_usd": 0, "validation_results":"#,
        r#"["lint ok", {"command": "make", "passed": false}, {"tests":3}]"#,
        "\r\n}\r\n"
    ));
    let expected = Receipt {
        summary: Some("new".into()),
        tokens: Some(12),
        cost_usd: Some(0.0),
        claims: ["lint ok", "make: failed", r#"{"tests":3}"#].map(String::from).into(),
        ..Receipt::default()
    };
    assert_eq!(receipt, expected);
}

#[test]
fn a_bad_field_spoils_no_other() {
    for (field, value) in [
        ("token_count", "\"many\""),
        ("token_count", "-1"),
        ("token_count", "1.5"),
        ("token_count", "1e30"),
        ("cost_usd", "-0.1"),
        ("cost_usd", "1e999"),
        ("validation_results", "true"),
    ] {
        let receipt = overlay(&format!(r#"{{"{field}": {value}, "summary": "new"}}"#));
        assert!(matches!(&receipt.notes[..], [note] if note.contains(field)), "{receipt:?}");
        let expected = Receipt { summary: Some("new".into()), ..before() };
        assert_eq!(Receipt { notes: Vec::new(), ..receipt }, expected);
    }
}

#[test]
fn an_unusable_file_is_a_note() {
    let fifo = |path: &Path| assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
    for (receipt, cause) in [
        (overlay("{\"summary\": "), "broken JSON"),
        (overlay("[\"a\", 1, 2, []]"), "not a JSON object"),
        (overlay(&format!("{{\"summary\": \"{}\"}}", "x".repeat(1 << 20))), "larger than 1 MB"),
        (overlay_with(|path| fs::create_dir(path).unwrap()), "not a regular file"),
        (overlay_with(fifo), "not a regular file"),
    ] {
        assert!(matches!(&receipt.notes[..], [note] if note.contains(cause)), "{receipt:?}");
        assert_eq!(Receipt { notes: Vec::new(), ..receipt }, before());
    }
}

#[test]
fn long_values_are_cut() {
    let (summary, results) = ("é".repeat(9000), vec!["ok"; 150]);
    let receipt = overlay(&format!(r#"{{"summary":"{summary}","validation_results":{results:?}}}"#));
    assert!(receipt.summary.unwrap().len() <= 4096);
    assert_eq!(receipt.claims[100..], ["and 50 more"]);
}
