//! From options to a plan. Whatever can be refused is refused here, before anything starts.

use std::path::{Path, PathBuf};

use covey_git::Project;
use covey_pipelines::ids::CommitId;
use covey_pipelines::swarm::globs::Globs;
use covey_pipelines::swarm::plan::{Reducer, Runner, SwarmPlan};
use covey_pipelines::text::{count, list};

use crate::service::Service;
use crate::settings::Settings;
use crate::{Error, Result};
use covey_pipelines::job::command::conceal_in_commands;
use covey_pipelines::swarm::options::*;

const MOST_RUNS: u32 = 1000;
const MOST_WAVES: u32 = 10_000;
const LARGEST_SPEC: u64 = 16 << 20;

pub(super) struct Planned {
    pub plan: SwarmPlan,
    pub spec: Vec<u8>,
    pub project: Project,
}

pub(in crate::service) fn head_of(project: &Project) -> Result<CommitId> {
    let head = project.resolve("HEAD")?;
    head.ok_or_else(|| {
        Error::bad_input("the repository has no commit yet", "commit its files: `git add -A && git commit`")
    })
}

impl Service {
    /// `settings` holds the merged options, and `flags` those that were typed.
    pub(super) fn plan(&self, flags: &SwarmOptions, settings: &Settings) -> Result<Planned> {
        let (options, location) = (&settings.swarm, self.location()?);
        refuse_idle_flags(flags, options)?;
        let runs = within("runs", options.runs.unwrap_or(DEFAULT_RUNS), MOST_RUNS)?;
        let parallel = within("parallel", options.parallel.unwrap_or(runs), MOST_RUNS)?;
        let max_waves = within("max-waves", max_waves(options), MOST_WAVES)?;
        let patience = within("patience", options.patience.unwrap_or(1), MOST_WAVES)?;
        let (mut validate, mut setup) = (options.validate.clone().unwrap_or_default(), options.setup.clone());
        if validate.iter().chain(&options.setup).any(|command| command.trim().is_empty()) {
            return Err(Error::bad_input(
                "a --validate or --setup command is empty",
                "give the command, or leave the option out",
            ));
        }
        let (protect, search_space) = (
            globs("protect", &options.protect, &location.checkout)?,
            globs("search-space", &options.search_space, &location.checkout)?,
        );
        let (carry, cache) =
            (globs("carry", &options.carry, &location.checkout)?, globs("cache", &options.cache, &location.checkout)?);
        let mut runners = self.choose_runners(options, &settings.profiles())?;
        let project = self.project_for_sandboxes()?;
        let (checkout, own) = (&project.location.checkout, self.home.root());
        let (origin, uncommitted) = std::thread::scope(|scope| {
            let origin = scope.spawn(|| match &options.base {
                None => head_of(&project),
                Some(revision) => project.resolve(revision)?.ok_or_else(|| {
                    Error::bad_input(
                        format!("--base `{revision}` names no commit"),
                        "give a branch, a tag or a commit id",
                    )
                }),
            });
            let uncommitted = project.uncommitted(own);
            (origin.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), uncommitted)
        });
        let (origin, uncommitted) = (origin?, uncommitted?);
        // A flag is relative to where it was typed, and a setting to the project.
        let spec = options.spec.as_deref().unwrap_or(Path::new(DEFAULT_SPEC));
        let from = if flags.spec.is_some() { &self.cwd } else { checkout };
        let within = from.join(spec).strip_prefix(checkout).map(|within| within.components().collect::<PathBuf>()).ok();
        let committed =
            flags.spec_commit.as_ref().zip(within.as_ref()).map(|(commit, path)| project.read_file(commit, path));
        let (spec_path, spec) = match within.zip(committed.transpose()?.flatten()) {
            Some((path, contents)) => (path.display().to_string(), contents),
            None => read_spec(from, spec, checkout)?,
        };
        if matches!(runners[0], Runner::Profile { .. })
            && !std::str::from_utf8(&spec).is_ok_and(|text| !text.contains('\0'))
        {
            return Err(Error::bad_input(format!("the spec {spec_path} is not UTF-8 text"), "save it as UTF-8"));
        }

        let mut notes = Vec::new();
        let mut carried = [uncommitted.secrets.clone(), project.worktree_includes(own)?].concat();
        if !carry.is_empty() {
            let matching: Vec<_> =
                project.untracked_files(own)?.into_iter().filter(|it| carry.matches(it, false)).collect();
            let unused = format!("--carry {} matches no untracked file", list(carry.patterns()));
            match (matching.is_empty(), &flags.carry) {
                (true, Some(_)) => {
                    return Err(Error::bad_input(
                        unused,
                        "check the pattern; tracked files are in every sandbox already",
                    ));
                }
                (true, None) => notes.push(unused),
                (false, _) => carried.extend(matching),
            }
        }
        carried.sort();
        carried.dedup();

        let python_paths = Vec::from_iter(covey_process::python::editable_folders(checkout, &self.env));
        if !python_paths.is_empty() {
            notes.push(
                "your Python has this project installed in place, so PYTHONPATH puts each sandbox's copy first".into(),
            );
        }
        if project.has_branch_in_the_way() {
            notes.push(
                "your branch `covey` is in the way of the result branch: rename it with `git branch -m covey NAME`"
                    .into(),
            );
        }

        let mut base = origin.clone();
        if options.base.is_none() {
            let uncommitted = uncommitted.without(&carried);
            if let Some((snapshot, files)) = project.snapshot(&origin, &uncommitted)? {
                notes.push(format!("the base includes your uncommitted changes to {}", list(&files)));
                base = snapshot;
            }
            if !uncommitted.conflicted.is_empty() {
                notes.push(format!(
                    "a merge is in progress, and the base has its conflicts in {}",
                    list(&uncommitted.conflicted)
                ));
            }
            if !uncommitted.left_out.is_empty() {
                let folders = list(&uncommitted.left_out);
                notes.push(format!("uncommitted work in a submodule or nested repository is left out: {folders}"));
            }
        }
        if !carried.is_empty() {
            notes.push(format!(
                "{} copied into each sandbox and never committed: {}",
                count(carried.len(), "file"),
                list(&carried)
            ));
        }
        if validate.is_empty() {
            notes.push("there is no --validate command, so patches land unchecked".into());
        }
        if let Runner::Command { argv } = &mut runners[0] {
            argv[0] = self.locate_program(&argv[0], &project, &base)?;
        }
        let argv = runners.iter_mut().flat_map(|runner| match runner {
            Runner::Command { argv } => &mut argv[..],
            Runner::Profile { .. } => &mut [],
        });
        let secrets =
            conceal_in_commands(argv.chain(&mut validate).chain(&mut setup), &self.env.secret_texts(&[]), &[]);
        let plan = SwarmPlan {
            checkout: checkout.clone(),
            repository: project.location.repository.clone(),
            origin,
            base,
            spec: spec_path,
            runs,
            parallel,
            max_waves,
            patience,
            preflight: !options.no_preflight,
            runners,
            validate,
            setup,
            secrets,
            carried,
            carry,
            python_paths,
            cache: options.cache.is_some().then_some(cache),
            protect,
            search_space,
            timeout: options.timeout.unwrap_or(DEFAULT_TIMEOUT),
            validate_timeout: options.validate_timeout.unwrap_or(DEFAULT_VALIDATE_TIMEOUT),
            reducer: options.reducer.unwrap_or(Reducer::Merge),
            notes,
        };
        Ok(Planned { plan, spec, project })
    }
}

fn max_waves(options: &SwarmOptions) -> u32 {
    options.max_waves.unwrap_or(if options.continuous { DEFAULT_MAX_WAVES } else { 1 })
}

/// Only flags are refused: a settings file is shared by runs that need a key and runs that do not.
fn refuse_idle_flags(flags: &SwarmOptions, options: &SwarmOptions) -> Result<()> {
    let refuse =
        |flag: &str, why: &str, hint: &str| Err(Error::bad_input(format!("--{flag} has no effect {why}"), hint));
    let runners = options.runner.as_deref().unwrap_or_default();
    if flags.patience.is_some() && max_waves(options) == 1 && !options.continuous {
        return refuse("patience", "on a run of one wave", "add --continuous, or leave it out");
    }
    if flags.runner_model.is_some() && options.command.is_some() {
        return refuse(
            "runner-model",
            "on a command",
            "pass the model in the command's own arguments, or use --runner",
        );
    }
    if flags.runner_model.is_some() && !runners.is_empty() && runners.iter().all(|runner| runner.contains(':')) {
        return refuse("runner-model", "when every runner names its model", "leave it out");
    }
    if flags.validate_timeout.is_some()
        && options.validate.as_ref().is_none_or(Vec::is_empty)
        && options.setup.is_none()
    {
        return refuse(
            "validate-timeout",
            "without --validate or --setup",
            "add a check, or use --timeout to limit the agents",
        );
    }
    Ok(())
}

fn within(flag: &str, value: u32, most: u32) -> Result<u32> {
    match (1..=most).contains(&value) {
        true => Ok(value),
        false => {
            Err(Error::bad_input(format!("--{flag} cannot be {value}"), format!("give a number from 1 to {most}")))
        }
    }
}

fn globs(flag: &str, patterns: &Option<Vec<String>>, checkout: &Path) -> Result<Globs> {
    // To `.gitignore` an absolute path is one from the project's root, and would match nothing.
    let root = format!("{}/", checkout.display());
    let anchored = |pattern: &String| pattern.strip_prefix(&root).map_or(pattern.clone(), |rest| format!("/{rest}"));
    Globs::try_from(patterns.iter().flatten().map(anchored).collect::<Vec<_>>()).map_err(|error| {
        Error::bad_input(format!("--{flag}: {error}"), "write it as in .gitignore, such as `src/**` or `*.lock`")
    })
}

/// The spec's path within the checkout, and its contents.
fn read_spec(from: &Path, spec: &Path, checkout: &Path) -> Result<(String, Vec<u8>)> {
    let refuse = |why: &str, hint: &str| Error::bad_input(format!("the spec {} {why}", spec.display()), hint);
    let unreadable = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::NotFound => {
            refuse("does not exist", "write the task in that file, or name another: `covey swarm start TASK.md`")
        }
        _ => refuse(&format!("cannot be read: {error}"), "check the file's permissions"),
    };
    let path = from.join(spec).canonicalize().map_err(unreadable)?;
    let Ok(within) = path.strip_prefix(checkout) else {
        return Err(refuse("is outside the project", &format!("copy it into {}", checkout.display())));
    };
    let file = path.metadata().map_err(unreadable)?;
    if !file.is_file() {
        return Err(refuse("is not a file", "name a text file that describes the task"));
    }
    if file.len() > LARGEST_SPEC {
        return Err(refuse(
            "is larger than the limit of 16 MiB",
            "move the bulk to other files, and name them in the spec",
        ));
    }
    let contents = std::fs::read(&path).map_err(unreadable)?;
    if contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&contents).trim_ascii().is_empty() {
        return Err(refuse("is empty", "write the task in it"));
    }
    Ok((within.display().to_string(), contents))
}
