//! From options to a plan. Whatever can be refused is refused here, before anything starts.

use std::collections::BTreeSet;
use std::path::Path;

use covey_agents::CostSource;
use covey_git::Project;
use covey_pipelines::ids::CommitId;
use covey_pipelines::job::command::{conceal_in_commands, plain_words};
use covey_pipelines::swarm::backlog::{TaskId, TaskPlan};
use covey_pipelines::swarm::globs::Globs;
use covey_pipelines::swarm::options::*;
use covey_pipelines::swarm::plan::{Mode, Runner, SwarmPlan};
use covey_pipelines::text::list;
use covey_process::confine::Confinement;

use super::flags::{self, Shape};
use super::specs::Specs;
use crate::service::Service;
use crate::service::checkout::left_out;
use crate::settings::Settings;
use crate::{Error, Result};

pub(super) struct Planned {
    pub plan: SwarmPlan,
    /// The spec's text, or each task's.
    pub specs: Vec<Vec<u8>>,
    pub project: Project,
}

pub(super) fn resolve(project: &Project, flag: &str, revision: &str) -> Result<CommitId> {
    let commit = project.resolve(revision)?;
    commit.ok_or_else(|| {
        Error::bad_input(format!("--{flag} `{revision}` names no commit"), "give a branch, a tag or a commit id")
    })
}

pub(in crate::service) fn head_of(project: &Project) -> Result<CommitId> {
    let head = project.resolve("HEAD")?;
    head.ok_or_else(|| {
        Error::bad_input("the repository has no commit yet", "commit its files: `git add -A && git commit`")
    })
}

impl Service {
    /// `settings` holds the merged options, and `flags` those that were typed. `given` is not read from files.
    pub(super) fn plan(&self, flags: &SwarmOptions, settings: &Settings, given: Option<Specs>) -> Result<Planned> {
        let (options, location) = (&settings.swarm, self.location()?);
        let Shape { runs, parallel, max_waves, patience, reducer, quorum, has_tasks } = Shape::of(flags, options)?;
        let lands = reducer.mode() == Mode::Edit;
        let (mut validate, mut setup) =
            (options.validate.clone().filter(|_| lands).unwrap_or_default(), options.setup.clone());
        let mut fitness = if lands { flags::fitness(options)? } else { None };
        if validate.iter().chain(&options.setup).chain(&options.fitness_cmd).any(|command| command.trim().is_empty()) {
            let message = "a --validate, --setup or --fitness-cmd command is empty";
            return Err(Error::bad_input(message, "give the command, or leave the option out"));
        }
        let (protect, search_space) = (
            globs("protect", &options.protect, &location.checkout)?,
            globs("search-space", &options.search_space, &location.checkout)?,
        );
        let (carry, cache) =
            (globs("carry", &options.carry, &location.checkout)?, globs("cache", &options.cache, &location.checkout)?);
        let mut runners = self.choose_runners(options, &settings.profiles())?;
        let judge = options.judge.clone().filter(|_| lands && fitness.is_none()).map(|judge| {
            self.choose_runners(
                &SwarmOptions { runner: Some(vec![judge]), ..SwarmOptions::default() },
                &settings.profiles(),
            )
        });
        let judge = judge.transpose()?.and_then(|mut judges| judges.pop());
        if options.max_cost.is_some() {
            self.require_costs(runners.iter().chain(&judge), settings)?;
        }
        let project = self.project_for_sandboxes()?;
        let (checkout, own) = (&project.location.checkout, self.home.root());
        let ((origin, confinable, is_branch_in_the_way), uncommitted) = std::thread::scope(|scope| {
            let aside = scope.spawn(|| {
                let origin =
                    options.base.as_ref().map_or_else(|| head_of(&project), |base| resolve(&project, "base", base));
                (origin, (!options.no_confine).then(Confinement::probe), project.has_branch_in_the_way())
            });
            let uncommitted = project.uncommitted(own);
            (aside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), uncommitted)
        });
        let (origin, uncommitted) = (origin?, uncommitted?);
        let Specs { path: spec, mut tasks, texts, passed_over } =
            match (given, options.tasks.as_ref().filter(|_| has_tasks)) {
                (Some(specs), _) => specs,
                (_, Some(folder)) => self.read_tasks(flags, folder, &project)?,
                _ => self.read_spec(flags, options, &project)?,
            };
        if matches!(runners[0], Runner::Profile { .. })
            && !std::str::from_utf8(&texts[0]).is_ok_and(|text| !text.contains('\0'))
        {
            return Err(Error::bad_input(format!("the spec {spec} is not UTF-8 text"), "save it as UTF-8"));
        }
        let shared = self.share(flags, options, &project, &origin)?;

        let mut notes: Vec<String> =
            runners.iter().chain(&judge).filter_map(|runner| self.billing(runner, settings)).collect();
        notes.sort();
        notes.dedup();
        notes.extend((!passed_over.is_empty()).then(|| format!("not read as tasks: {}", list(&passed_over))));
        if let Some(missing) = self.missing_program(&tasks).filter(|_| !flags.no_preflight) {
            match setup {
                Some(_) => notes.push(missing),
                None => {
                    return Err(Error::bad_input(
                        missing,
                        "correct the check, or install its program with a setup command",
                    ));
                }
            }
        }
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
        if is_branch_in_the_way {
            notes.push(
                "your branch `covey` is in the way of the result branch: rename it with `git branch -m covey NAME`"
                    .into(),
            );
        }

        let mut base = origin.clone();
        if options.base.is_none() {
            let links = shared.iter().flat_map(|shared| &shared.links).map(|(link, _)| link);
            let uncommitted = uncommitted.without(&carried.iter().chain(links).cloned().collect::<Vec<_>>());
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
            notes.extend(left_out(&uncommitted));
        }
        let unchecked: Vec<&String> =
            tasks.iter().filter(|task| task.validate.is_empty()).map(|task| &task.name).collect();
        match validate.is_empty() && lands {
            true if !has_tasks => notes.push("there is no --validate command, so patches land unchecked".into()),
            true if !unchecked.is_empty() => notes
                .push(format!("there is no --validate command, and no check of their own for {}", list(&unchecked))),
            _ => {}
        }
        if let Runner::Command { argv } = &mut runners[0] {
            argv[0] = self.locate_program(&argv[0], &project, &base)?;
        }
        let argv = runners.iter_mut().flat_map(|runner| match runner {
            Runner::Command { argv } => &mut argv[..],
            Runner::Profile { .. } => &mut [],
        });
        let commands = argv.chain(&mut validate).chain(&mut setup).chain(fitness.iter_mut().map(|it| &mut it.command));
        let commands = commands.chain(tasks.iter_mut().flat_map(|task| &mut task.validate));
        let secrets = conceal_in_commands(commands, &self.env.secret_texts(&[]), &[]);
        let mut plan = SwarmPlan {
            checkout: checkout.clone(),
            repository: project.location.repository.clone(),
            origin,
            base,
            spec,
            runs,
            parallel,
            max_waves,
            patience,
            preflight: !options.no_preflight,
            runners,
            validate,
            setup,
            secrets,
            given: self.given.clone(),
            carried,
            carry,
            python_paths,
            cache: options.cache.is_some().then_some(cache),
            protect,
            search_space,
            timeout: options.timeout.unwrap_or(DEFAULT_TIMEOUT),
            validate_timeout: options.validate_timeout.unwrap_or(DEFAULT_VALIDATE_TIMEOUT),
            reducer,
            notes,
            tasks,
            fitness,
            judge,
            quorum,
            max_cost: options.max_cost,
            max_time: options.max_time,
            locks: options.lock.clone().filter(|_| lands).unwrap_or_default(),
            shared,
            keep: globs("keep", &options.keep, checkout)?,
            is_confined: matches!(confinable, Some(Ok(()))),
            is_exposed: false,
            recalled: Vec::new(),
            requires: Vec::from_iter(options.require.iter().flatten().cloned().collect::<BTreeSet<_>>()),
            source: None,
        };
        self.note_exposure(&mut plan, confinable);
        for (task, text) in (0..).map(TaskId).zip(&texts).filter(|_| !options.no_memory) {
            match self.recall(&project.location.project(), &String::from_utf8_lossy(text)) {
                Ok(notes) => plan.recalled.extend(notes.into_iter().map(|note| (has_tasks.then_some(task), note))),
                // Memory is a help to a swarm, and no need of it.
                Err(error) => {
                    plan.notes.push(format!("agents get no notes from memory: {error}"));
                    break;
                }
            }
        }
        Ok(Planned { plan, specs: texts, project })
    }

    /// A task's checks cannot be tried on the base, since the task may be to write them. A name that is not on
    /// `PATH` is a typo all the same.
    fn missing_program(&self, tasks: &[TaskPlan]) -> Option<String> {
        let checks = tasks.iter().flat_map(|task| task.validate.iter().map(move |check| (task, check)));
        let mut programs = checks.filter_map(|(task, check)| Some((task, plain_words(check)?[0])));
        let (task, program) =
            programs.find(|(_, program)| !program.contains('/') && self.env.which(program, &self.cwd).is_none())?;
        Some(format!("a check of the task {} runs `{program}`, which is not on PATH", task.name))
    }

    /// A cap that nothing counts against would be no cap.
    pub(super) fn require_costs<'a>(
        &self,
        mut runners: impl Iterator<Item = &'a Runner>,
        settings: &Settings,
    ) -> Result<()> {
        let Some(runner) = runners.find(|runner| self.cost_source(runner, settings) == CostSource::None) else {
            return Ok(());
        };
        let hint = format!(
            "name a model that has a price, as `--runner NAME:MODEL`, or give it one under [prices] in {}; or use --max-time",
            self.home.config().display()
        );
        Err(Error::bad_input(format!("--max-cost cannot hold `{runner}`, whose cost would not be known"), hint))
    }
}

fn globs(flag: &str, patterns: &Option<Vec<String>>, checkout: &Path) -> Result<Globs> {
    for pattern in patterns.iter().flatten() {
        if let Some((slip, hint)) = slip_in(pattern, checkout) {
            return Err(Error::bad_input(format!("--{flag}: `{pattern}` {slip}"), hint));
        }
    }
    // To `.gitignore` an absolute path is one from the project's root, and would match nothing.
    let root = format!("{}/", checkout.display());
    let anchored = |pattern: &String| pattern.strip_prefix(&root).map_or(pattern.clone(), |rest| format!("/{rest}"));
    Globs::try_from(patterns.iter().flatten().map(anchored).collect::<Vec<_>>()).map_err(|error| {
        Error::bad_input(format!("--{flag}: {error}"), "write it as in .gitignore, such as `src/**` or `*.lock`")
    })
}

/// What makes a valid pattern match none of the files that it was meant for, so that they go unprotected.
fn slip_in(pattern: &str, checkout: &Path) -> Option<(&'static str, &'static str)> {
    let exists = |path: &str| checkout.join(path).exists();
    let is_list = (pattern.replace("\\,", "").contains(',') && !pattern.contains(['{', '[']))
        || (pattern.trim().contains(' ') && pattern.split_whitespace().all(|part| part.contains('*') || exists(part)));
    let is_folder_mark =
        |after: &str| after.starts_with("**") || after.starts_with("*.") || after.starts_with(char::is_alphanumeric);
    match () {
        _ if exists(pattern) => None,
        _ if is_list => Some((
            "is several patterns in one",
            r"give each by itself; for a comma or a space in a name, write `\,` or `?`",
        )),
        _ if pattern.split('\\').skip(1).any(is_folder_mark) => {
            Some(("has a backslash between its folders", "write `/` there"))
        }
        _ => None,
    }
}
