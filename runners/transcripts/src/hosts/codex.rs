//! Codex. Most things are in a rollout twice: as the model saw them, and as events for the screen.

use covey_conversation::{Key, Origin, Role, Tool};
use serde_json::Value;

use super::{Adapter, PLAIN, tokens_of, within};
use crate::json::{Loose, code_after};
use crate::sink::{Sink, command_line};

pub const ADAPTER: Adapter = Adapter {
    roots: |places| within(places.folder("CODEX_HOME", ".codex"), &["sessions", "archived_sessions"], 4),
    recognises: |record| record["type"].is_string() && record["payload"].is_object(),
    record,
    ..PLAIN
};

/// The session that a fork's history goes back to. Old forks repeat that history under new times.
const FAMILY: &str = "family";
/// Set once the rollout has shown that it has a record for each request.
const ITEMISED: &str = "itemised";
const TIER: &str = "tier";
const RUNNING_TOTAL: &str = "total";
const COUNTS: [&str; 5] =
    ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens", "reasoning_output_tokens"];

fn record(sink: &mut Sink, text: &str) -> serde_json::Result<()> {
    let mut line: Value = serde_json::from_str(text)?;
    let mut payload = line.pull("payload");
    sink.time(&line["timestamp"]);
    match (line["type"].text(), payload["type"].text()) {
        ("session_meta", _) => begin(sink, &payload),
        ("turn_context", _) => sink.context.model = payload["model"].string().or(sink.context.model.take()),
        ("response_item", _) => read_item(sink, payload),
        ("token_usage_record", _) => {
            sink.context.notes.insert(ITEMISED.into(), true.into());
            sink.context.model = payload["model"].string().or(sink.context.model.take());
            let id = payload["response_id"].string().unwrap_or_else(|| payload.to_string());
            bill(sink, sink.key(&[&id]), &payload["usage"]);
        }
        ("event_msg", "token_count") if !sink.context.notes.contains_key(ITEMISED) => count(sink, &payload["info"]),
        ("event_msg", "thread_settings_applied") => {
            sink.context.notes.insert(TIER.into(), payload["thread_settings"]["service_tier"].clone());
        }
        ("event_msg", "item_completed") => read_effect(sink, payload.pull("item")),
        ("event_msg", "task_complete") => {
            sink.record(&[payload["turn_id"].text()]);
            sink.error(payload["error"]["message"].text().into());
        }
        ("compacted", _) => {
            sink.record(&[&family(sink)]);
            sink.say(Role::System, payload.pull("message").into_text());
        }
        _ => {}
    }
    Ok(())
}

fn family(sink: &Sink) -> String {
    sink.context.notes.get(FAMILY).and_then(Loose::string).unwrap_or_else(|| sink.context.origin.session.clone())
}

fn begin(sink: &mut Sink, meta: &Value) {
    let Some(session) = meta["id"].string() else { return };
    let family = meta["forked_from_id"].string().unwrap_or_else(|| session.clone());
    // Any after the first are its ancestors'.
    if sink.context.notes.insert(FAMILY.into(), family.into()).is_none() {
        let root = meta["session_id"].string().filter(|root| *root != session);
        let parent = root.or_else(|| meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"].string());
        sink.context.origin = Origin { session, parent, cwd: meta["cwd"].string() };
        sink.begin();
        sink.context.provider = meta["model_provider"].string();
    }
}

/// Older rollouts have only a running total, which they repeat even when it has not moved.
fn count(sink: &mut Sink, info: &Value) {
    let total = &info["total_token_usage"];
    if !total.is_object() {
        return;
    }
    let before = sink.context.notes.insert(RUNNING_TOTAL.into(), total.clone()).unwrap_or_default();
    if before == *total {
        return;
    }
    let has_restarted = total[COUNTS[0]].count() < before[COUNTS[0]].count();
    let growth = |field| total[field].count().saturating_sub(if has_restarted { 0 } else { before[field].count() });
    let difference: Value = COUNTS.iter().map(|&field| (field, growth(field))).collect();
    let last = Some(&info["last_token_usage"]).filter(|last| last.is_object()).unwrap_or(&difference);
    let totals = COUNTS.map(|field| total[field].count().to_string()).join(" ");
    bill(sink, sink.key(&[&family(sink), &totals]), last);
}

/// Only OpenAI's models have tiers, though Codex notes the setting for any.
fn bill(sink: &mut Sink, key: Key, usage: &Value) {
    let model = sink.context.model.clone().map(|model| match sink.context.notes.get(TIER).map_or("", Loose::text) {
        "" | "auto" | "default" | "standard" => model,
        _ if !model.starts_with("gpt-") => model,
        "priority" => model + "-fast",
        tier => format!("{model}-{tier}"),
    });
    sink.bill_for(model, key, tokens_of(usage, COUNTS), None);
}

fn read_item(sink: &mut Sink, mut item: Value) {
    // The built-in instructions, which are the same in every rollout.
    if item["role"] == "developer" {
        return;
    }
    match item["id"].as_str() {
        Some(id) => sink.record(&[id]),
        None => sink.anonymous_record(&family(sink), &item),
    }
    match item["type"].text() {
        "message" | "agent_message" => {
            let role = item["role"].text().parse().unwrap_or(Role::User);
            item.pull("content").into_items().into_iter().for_each(|block| sink.say(role, block.into_text()));
        }
        "reasoning" => ["summary", "content"].into_iter().for_each(|part| sink.think(item.pull(part).into_text())),
        "function_call" => {
            let arguments = serde_json::from_str(item["arguments"].text()).unwrap_or_else(|_| item.pull("arguments"));
            sink.call(&item["call_id"], item["name"].text(), &arguments);
        }
        "custom_tool_call" => sink.call(&item["call_id"], item["name"].text(), &item["input"]),
        "local_shell_call" => sink.call(&item["call_id"], "shell", &item["action"]),
        "web_search_call" => {
            sink.call(&item["id"], "web_search", &item["action"]);
            sink.result(&item["id"], item["status"].text().into(), Tool::default());
        }
        "function_call_output" | "custom_tool_call_output" => {
            let text = item.pull("output").into_text();
            let header = || text.lines().take(6).take_while(|line| *line != "Output:");
            let labelled = ["Exit code: ", "Process exited with code "].iter().find_map(|it| code_after(it, header()));
            let mut wrapped: Value = serde_json::from_str(&text).unwrap_or_default();
            let (exit_code, text) = match wrapped["metadata"]["exit_code"].code() {
                Some(code) => (Some(code), wrapped.pull("output").into_text()),
                None => (labelled, text),
            };
            sink.result(&item["call_id"], text, Tool { exit_code, ..Tool::default() });
        }
        _ => {}
    }
}

/// The commands and edits within a script of tool calls show only as events.
fn read_effect(sink: &mut Sink, mut item: Value) {
    sink.record(&[&family(sink), item["id"].text()]);
    let failed = item["status"] != "completed";
    match item["type"].text() {
        "CommandExecution" => {
            let (command, exit_code) = (command_line(&item["command"]), item["exit_code"].code());
            let text = format!("$ {}\n", command.as_deref().unwrap_or_default());
            let text = text + &item.pull("aggregated_output").into_text();
            sink.result(&item["id"], text, Tool { command, exit_code, failed, ..Tool::default() });
        }
        "FileChange" => {
            let files = item["changes"].as_object().into_iter().flat_map(|changes| changes.keys().cloned()).collect();
            let text = format!("{}{}", item["stdout"].text(), item["stderr"].text());
            sink.result(&item["id"], text, Tool { files, failed, ..Tool::default() });
        }
        _ => {}
    }
}
