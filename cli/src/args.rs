//! The command line. `docs/cli.md` is generated from it.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};
use covey_orchestrator::Error;
use covey_orchestrator::service::{GcOptions, ListOptions};
use covey_orchestrator::settings::SwarmOptions;
use covey_pipelines::ids::ChildId;

use crate::output::{Exit, Output};

/// Run swarms of coding agents, and land only work that passes your checks
#[derive(Parser)]
#[command(name = "covey", version, max_term_width = 110, disable_help_subcommand = true)]
#[command(
    after_help = "Example:\n  covey swarm start program.md --runs 3 --continuous --runner claude --validate \"make test\""
)]
pub struct Cli {
    /// Where covey keeps its state [default: $COVEY_HOME, or your data directory]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Everywhere", display_order = 900)]
    pub home: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long, global = true, help_heading = "Everywhere", display_order = 901)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch a real swarm of scripted agents mend a small project. Needs no key or network
    #[command(after_help = "Example:\n  covey demo")]
    Demo,
    /// Start and inspect swarms
    #[command(subcommand, after_help = "Example:\n  covey swarm status --watch")]
    Swarm(SwarmCommand),
    /// List runs of every kind, and read their ledgers
    #[command(subcommand, after_help = "Example:\n  covey runs list --recency 1d")]
    Runs(RunsCommand),
    /// Capture the work of interrupted runs, then remove idle sandboxes and old runs
    #[command(after_help = "Example:\n  covey gc --all --dry-run")]
    Gc(GcOptions),
}

#[derive(Args)]
pub struct RunArg {
    /// A run's id, or the start of it [default: this project's latest]
    run: Option<String>,
}

impl RunArg {
    pub fn get(&self) -> Option<&str> {
        self.run.as_deref()
    }
}

#[derive(Args)]
pub struct AttemptArgs {
    #[command(flatten)]
    pub run: RunArg,
    /// Only this attempt, such as wave-01-run-02
    #[arg(long, value_name = "ID")]
    pub child_id: Option<ChildId>,
}

#[derive(Args)]
pub struct TailArgs {
    /// Only the last N lines of each log
    #[arg(short = 'n', long, value_name = "N")]
    pub lines: Option<u64>,
    /// Keep printing until the work ends
    #[arg(short, long, conflicts_with = "json")]
    pub follow: bool,
}

#[derive(Subcommand)]
pub enum SwarmCommand {
    /// Run agents in sandboxes, and land the patches that pass on the branch covey/<run>
    #[command(after_help = "Examples:\n  covey swarm start program.md --runs 3 --continuous --runner claude \
                            --validate \"make test\"\n  covey swarm start --validate \"cargo test\" -- ./my-agent.sh")]
    Start(Box<SwarmOptions>),
    /// List this project's swarms, newest first
    #[command(after_help = "Example:\n  covey swarm list --recency 7d")]
    List {
        /// Every project's swarms
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        list: ListOptions,
    },
    /// Show a run's attempts, with their verdicts and reasons
    #[command(after_help = "Example:\n  covey swarm status --watch")]
    Status {
        #[command(flatten)]
        run: RunArg,
        /// Follow the run until it ends
        #[arg(long)]
        watch: bool,
    },
    /// Print what the agents, the setup and the checks printed
    #[command(after_help = "Example:\n  covey swarm logs --child-id wave-01-run-02 -n 20 -f")]
    Logs {
        #[command(flatten)]
        attempt: AttemptArgs,
        #[command(flatten)]
        tail: TailArgs,
        /// Print an agent's JSON as it came, not as text
        #[arg(long)]
        raw: bool,
    },
    /// Print what landed, or one attempt's work, as a patch
    #[command(after_help = "Example:\n  covey swarm diff --child-id wave-01-run-02")]
    Diff(AttemptArgs),
    /// Merge what landed, or one attempt's work, into your files. On a conflict no file changes
    #[command(after_help = "Example:\n  covey swarm apply")]
    Apply(AttemptArgs),
    /// Cancel a run's attempts and keep their work
    #[command(after_help = "Example:\n  covey swarm stop --cleanup")]
    Stop {
        #[command(flatten)]
        run: RunArg,
        /// Then remove the run's sandboxes
        #[arg(long)]
        cleanup: bool,
    },
    /// Go on with a run that was stopped or interrupted
    #[command(after_help = "Example:\n  covey swarm resume")]
    Resume(RunArg),
}

#[derive(Subcommand)]
pub enum RunsCommand {
    /// List the runs of all projects, newest first
    #[command(after_help = "Example:\n  covey runs list --after 2027-01-01")]
    List(ListOptions),
    /// Print a run's ledger, oldest first
    #[command(after_help = "Example:\n  covey runs events --limit 500 --json")]
    Events {
        #[command(flatten)]
        run: RunArg,
        #[command(flatten)]
        list: ListOptions,
    },
}

/// Prints help, or why the arguments are wrong: as JSON, if that was asked for.
pub fn refuse(error: &clap::Error, arguments: &[OsString]) -> Exit {
    let words = || arguments.iter().skip(1).take_while(|word| *word != "--");
    if !error.use_stderr() || !words().any(|word| word == "--json") {
        let _ = error.print();
        return if error.use_stderr() { Exit::BAD_INPUT } else { Exit::DONE };
    }
    let root = Cli::command();
    let (mut command, mut names) = (&root, Vec::new());
    for word in words() {
        if let Some(inner) = command.find_subcommand(word) {
            command = inner;
            names.push(inner.get_name());
        }
    }
    let text = error.render().to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let tip = text.lines().find_map(|line| line.trim().strip_prefix("tip: "));
    let help = format!("see `{} --help`", [&["covey"], &names[..]].concat().join(" "));
    let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
    Output::new(true, names.join(" ")).refuse(&Error::bad_input(message, tip.map_or(help, str::to_owned)))
}
