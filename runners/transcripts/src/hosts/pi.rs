//! pi. Entries form a tree, and are read in the file's order, so that abandoned branches are kept too.

use covey_conversation::{Role, Tool};
use serde_json::Value;

use super::{Adapter, PLAIN, tokens};
use crate::json::{Loose, code_after};
use crate::sink::Sink;

pub const ADAPTER: Adapter = Adapter {
    roots: |places| {
        let usual = || Some(places.folder("PI_CODING_AGENT_DIR", ".pi/agent")?.join("sessions"));
        Vec::from_iter(places.variable("PI_CODING_AGENT_SESSION_DIR").or_else(usual).map(|root| (root, 4)))
    },
    recognises: |record| record["type"] == "session" && record["id"].is_string(),
    record,
    ..PLAIN
};

pub fn record(sink: &mut Sink, text: &str) -> serde_json::Result<()> {
    let mut entry: Value = serde_json::from_str(text)?;
    sink.time(&entry["timestamp"]);
    // An id has only eight digits. A fork keeps both it and the time.
    match entry["id"].as_str() {
        Some(_) => sink.dated_record(&entry["id"], &entry["timestamp"]),
        None => sink.anonymous_record("", &entry),
    }
    match entry["type"].text() {
        "session" => {
            let origin = &mut sink.context.origin;
            origin.session = entry["id"].string().unwrap_or(origin.session.clone());
            origin.cwd = entry["cwd"].string();
            sink.begin();
        }
        "session_info" => sink.title(&entry["name"]),
        "message" => read_message(sink, entry.pull("message")),
        "custom_message" => sink.say(Role::System, entry.pull("content").into_text()),
        "compaction" | "branch_summary" => {
            sink.say(Role::System, entry.pull("summary").into_text());
            bill(sink, &entry["usage"]);
        }
        _ => {}
    }
    Ok(())
}

fn read_message(sink: &mut Sink, mut message: Value) {
    let content = message.pull("content");
    match message["role"].text() {
        "user" => sink.say(Role::User, content.into_text()),
        "assistant" => {
            (sink.context.provider, sink.context.model) = (message["provider"].string(), message["model"].string());
            for mut block in content.into_items() {
                match block["type"].text() {
                    "thinking" => sink.think(block.pull("thinking").into_text()),
                    "toolCall" => sink.call(&block["id"], block["name"].text(), &block["arguments"]),
                    _ => sink.say(Role::Assistant, block.into_text()),
                }
            }
            sink.error(message["errorMessage"].text().into());
        }
        "toolResult" => {
            let (text, failed) = (content.into_text(), message["isError"] == true);
            let in_text = code_after("Command exited with code ", text.lines().rev().take(1)).filter(|_| failed);
            let exit_code = message["details"]["exitCode"].code().or(in_text);
            sink.result(&message["toolCallId"], text, Tool { exit_code, failed, ..Tool::default() });
        }
        // A command that the user ran.
        "bashExecution" => {
            let (command, exit_code) = (message["command"].string(), message["exitCode"].code());
            let text = format!("$ {}\n{}", message["command"].text(), message["output"].text());
            sink.result(&Value::Null, text, Tool { command, exit_code, ..Tool::default() });
        }
        _ => sink.say(Role::System, content.into_text()),
    }
    bill(sink, &message["usage"]);
}

fn bill(sink: &mut Sink, usage: &Value) {
    let mut counted = tokens(["input", "cacheRead", "cacheWrite", "output", "reasoning"].map(|field| &usage[field]));
    counted.hour_writes = usage["cacheWrite1h"].count();
    sink.bill(sink.record_key(), counted, usage["cost"]["total"].as_f64());
}
