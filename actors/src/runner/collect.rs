//! What an attempt leaves: its receipt, its patch and its outputs.

use std::io::BufReader;
use std::path::Path;

use covey_agents::{ReceiptFormat, TimeZone};
use covey_conversation::redact::MARK;
use covey_git::sandbox::{Sandbox, Secrets};
use covey_pipelines::receipt::Receipt;
use covey_pipelines::step::{Ended, Exit};
use covey_pipelines::swarm::plan::Runner;
use covey_pipelines::swarm::prompt;
use covey_pipelines::swarm::tasks::{AttemptResult, Role};
use covey_pipelines::text::{headline, list};
use covey_process::files::{self, AtPath};
use covey_process::log::{self, Log};
use covey_process::secrets::Masker;
use covey_process::sightings;

use super::Attempt;
use crate::assignment::{StepError, SwarmContext};
use crate::home::Home;
use crate::secrets::{self, SecretFiles};
use crate::workbench::keep_outputs;

const STDERR_READ: u64 = 64 * 1024;

impl Attempt {
    /// Reads the receipt and captures the files, however the agent ended.
    pub(super) fn collect(
        &self,
        home: &Home,
        swarm: &SwarmContext,
        sandbox: &Sandbox,
        ended: Ended,
    ) -> Result<AttemptResult, StepError> {
        let (exit, mut result) = (ended.exit, AttemptResult::empty(ended.exit));
        let mut secrets = SecretFiles::of_a_swarm(swarm).read();
        if let (Role::ByHand, Some(edit)) = (&self.task.role, &self.task.from) {
            let message = swarm.project.message_of(edit)?;
            result.receipt.summary =
                Some(message.lines().filter(|line| !line.starts_with("Covey-")).collect::<Vec<_>>().join("\n"));
        } else {
            result.receipt = self.receipt(swarm, ended, &secrets).unwrap_or_else(|error| Receipt {
                notes: vec![format!("its output could not be read: {error}")],
                ..Receipt::default()
            });
            self.price(swarm, &mut result);
        }
        result.had_no_agent = self.task.role == Role::ByHand;
        let mut last_words = [&self.files.stderr_log, &self.files.log]
            .into_iter()
            .filter(|_| exit != Exit::SUCCESS)
            .find_map(|log| log::tail(log, 1000).ok().filter(|tail| !tail.trim().is_empty()));
        if !result.had_no_agent {
            redact(swarm, &mut result.receipt, last_words.as_mut());
        }
        result.last_words = last_words.as_deref().and_then(last_line);
        match keep_outputs(home, sandbox, swarm) {
            Ok(artifacts) => result.artifacts = artifacts,
            Err(error) if files::is_full(home.root()) => return Err(error.into()),
            Err(error) => result.receipt.notes.push(format!("its outputs could not be kept: {error}")),
        }
        if exit == Exit::SUCCESS && result.receipt.error.is_none() {
            result.mishap = self.unresolved(sandbox.tree());
        }
        let message = prompt::commit_message(&swarm.plan, &swarm.id, &self.task, result.receipt.summary.as_deref());
        secrets.values.extend(secrets::exported(swarm));
        // Once more, since what stood in the way may have passed: a disk that was full, or a `gc` after a long sleep.
        let capture = || sandbox.capture(&self.task.base, &message, &secrets);
        match capture().or_else(|_| capture()) {
            Ok(mut captured) => {
                if let Some(patch) = captured.patch.as_mut().filter(|patch| !patch.leaks.is_empty()) {
                    let masker = Masker::default().and(secrets.values.iter().map(|secret| &secret.text));
                    let names = patch.files.iter_mut().chain(patch.leaks.iter_mut().map(|leak| &mut leak.file));
                    names.for_each(|name| masker.mask_text(name));
                }
                result.ignored = if captured.patch.is_none() { captured.ignored } else { Vec::new() };
                (result.patch, result.submodule_edits) = (captured.patch, captured.submodule_edits);
                result.withheld = captured.withheld;
                if !captured.named_like_secrets.is_empty() {
                    let files = list(&captured.named_like_secrets);
                    result.receipt.notes.push(format!("new files are named like secrets: {files}"));
                }
            }
            // The sandbox stays held, and is captured once there is room.
            Err(error) if files::is_full(home.root()) => return Err(error.into()),
            Err(error) => {
                let rescued = &self.files.rescued;
                if sandbox.tree().exists() {
                    files::remove(rescued)?;
                    files::create_dir(&self.files.root)?;
                    std::fs::rename(sandbox.tree(), rescued).at(rescued)?;
                }
                result.mishap =
                    Some(format!("its files could not be captured ({error}) and are kept in {}", rescued.display()));
            }
        }
        Ok(result)
    }

    /// From here on the result outlives the sandbox, and a power cut.
    pub(super) fn secure(&self, swarm: &SwarmContext, result: AttemptResult) -> Result<AttemptResult, StepError> {
        if let Some(patch) = &result.patch {
            swarm.project.keep(&swarm.id, &self.task.name(), &patch.commit)?;
        }
        files::write_durably(&self.files.captured, serde_json::to_vec(&result).at(&self.files.captured)?)?;
        Ok(result)
    }

    /// The checks may well pass on a file that has both sides of a conflict in it.
    fn unresolved(&self, tree: &Path) -> Option<String> {
        let Role::Nudged { conflicts, .. } = &self.task.role else { return None };
        let has_marker = |text: Vec<u8>| text.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<< "));
        let files = conflicts
            .iter()
            .filter(|file| tree.join(file).is_file() && std::fs::read(tree.join(file)).is_ok_and(has_marker));
        Some(files.collect::<Vec<_>>())
            .filter(|files| !files.is_empty())
            .map(|files| format!("it left conflict markers in {}", list(&files)))
    }

    /// For an agent that reports only tokens.
    fn price(&self, swarm: &SwarmContext, result: &mut AttemptResult) {
        let asked =
            if let Runner::Profile { model, .. } = swarm.plan.runner(&self.task) { model.as_ref() } else { None };
        let price = result.receipt.model.iter().chain(asked).find_map(|model| swarm.prices.of(model));
        if let (None, Some(usage), Some(price)) = (result.receipt.cost_usd, result.receipt.usage, price) {
            (result.receipt.cost_usd, result.cost_is_estimated) = (Some(price.cost(&usage, 0)), true);
        }
    }

    fn receipt(&self, swarm: &SwarmContext, ended: Ended, in_files: &Secrets) -> std::io::Result<Receipt> {
        let mut receipt = Receipt::default();
        if let Some(format) = self.profile(swarm).map(|it| it.receipt).filter(|it| *it != ReceiptFormat::None) {
            let stdout = Log::open(&self.files.log)?;
            let is_cut = stdout.is_cut();
            let stderr = log::tail(&self.files.stderr_log, STDERR_READ)?;
            receipt = format.read(BufReader::new(stdout.read_from(0)?), &stderr, &self.files.root);
            if is_cut && format == ReceiptFormat::Opencode {
                // Its totals are sums over the whole log.
                (receipt.tokens, receipt.usage, receipt.cost_usd) = (None, None, None);
                receipt.notes.push("its log passed `logs.max_size`, so its tokens and cost are unknown".into());
            }
        }
        covey_agents::read_metadata(&self.files.metadata, &mut receipt);
        let zone = swarm.env.text("TZ").and_then(|name| TimeZone::get(name).ok());
        if let Some(at) = ended.ended_at.filter(|_| receipt.error.is_some()) {
            covey_agents::read_reset(&mut receipt, at, &zone.unwrap_or_else(TimeZone::system));
        }
        // The logs are masked as they are written, and the metadata file is not.
        let masker = Masker::new(&swarm.env, &[])
            .and(sightings::seen_in(&self.files.metadata).into_iter().map(|(_, text)| text))
            .and(in_files.values.iter().map(|secret| &secret.text));
        texts(&mut receipt).for_each(|text| masker.mask_text(text));
        // It is only masked: redacted, answers that differ would count as one.
        receipt.answer.iter_mut().for_each(|answer| masker.mask_text(answer));
        Ok(receipt)
    }
}

/// What an agent said, but for its answer.
fn texts(receipt: &mut Receipt) -> impl Iterator<Item = &mut String> {
    let texts = receipt.summary.iter_mut().chain(&mut receipt.claims).chain(&mut receipt.notes);
    let texts = texts.chain(receipt.findings.iter_mut().map(|finding| &mut finding.text));
    texts.chain(receipt.error.iter_mut().map(|error| &mut error.message))
}

/// If the user's patterns cannot be had, the words are given up and the work is not.
fn redact(swarm: &SwarmContext, receipt: &mut Receipt, last_words: Option<&mut String>) {
    let said: Vec<&mut String> = texts(receipt).chain(last_words).collect();
    if said.is_empty() {
        return;
    }
    match &*swarm.redactor {
        Ok(redactor) => said.into_iter().for_each(|text| _ = redactor.redact(text)),
        Err(error) => {
            said.into_iter().for_each(|text| *text = MARK.into());
            receipt
                .notes
                .push(format!("its words are left out, since your sensitive patterns cannot be read: {error}"));
        }
    }
}

fn last_line(tail: &str) -> Option<String> {
    tail.lines().rfind(|line| !line.trim().is_empty()).map(|line| headline(line, 160))
}
