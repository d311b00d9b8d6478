//! The arguments of `covey swarm`.

use std::path::PathBuf;

use clap::Subcommand;
use covey_orchestrator::service::paging::{ListOptions, PageOptions};
use covey_orchestrator::service::pipeline::Variables;
pub use covey_orchestrator::service::selection::AttemptArgs;
use covey_orchestrator::service::selection::{StopArgs, SwarmLogArgs};
use covey_orchestrator::service::swarm::{ExportOptions, Limits, RetryOptions};
use covey_orchestrator::service::webhooks::WebhookArg;
use covey_orchestrator::settings::SwarmOptions;

use super::{RunArg, TailArgs};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum SwarmCommand {
    /// Run agents in sandboxes, and land the patches that pass on the branch covey/<run>
    #[command(after_help = "Examples:\n  covey swarm start program.md --runs 3 --continuous --runner claude \
                            --validate \"make test\"\n  covey swarm start --validate \"cargo test\" -- ./my-agent.sh\n  \
                            covey swarm start --tasks backlog --runs 1 --parallel 4 --runner claude --max-cost 40 --detach")]
    Start {
        /// Leave it to the daemon, and return at once
        #[arg(long)]
        detach: bool,
        #[command(flatten)]
        webhook: WebhookArg,
        #[command(flatten)]
        env: Variables,
        #[command(flatten)]
        options: Box<SwarmOptions>,
    },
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
        which: SwarmLogArgs,
        #[command(flatten)]
        tail: TailArgs,
    },
    /// Print what landed, or one attempt's work, as a patch
    #[command(after_help = "Example:\n  covey swarm diff --child-id wave-01-run-02")]
    Diff(AttemptArgs),
    /// Merge what landed, or one attempt's work, into your files. On a conflict no file changes
    #[command(after_help = "Example:\n  covey swarm apply")]
    Apply(AttemptArgs),
    /// Cancel a run's attempts and keep their work
    #[command(after_help = "Example:\n  covey swarm stop --cleanup")]
    Stop(StopArgs),
    /// Go on with a run that was stopped or interrupted, or that reached a limit
    #[command(after_help = "Example:\n  covey swarm resume")]
    Resume {
        #[command(flatten)]
        run: RunArg,
        /// Leave it to the daemon, and return at once
        #[arg(long)]
        detach: bool,
        #[command(flatten)]
        limits: Limits,
        #[command(flatten)]
        env: Variables,
    },
    /// Continue from an attempt's patch, with a message or your own edit, through the same checks
    #[command(
        after_help = "Examples:\n  covey swarm retry --child-id wave-01-run-02 --message \"Keep the old flag working\"\n  \
                            covey swarm retry --child-id wave-01-run-02 --from HEAD"
    )]
    Retry {
        #[command(flatten)]
        run: RunArg,
        #[command(flatten)]
        options: RetryOptions,
        #[command(flatten)]
        env: Variables,
        /// Leave it to the daemon, and return at once
        #[arg(long)]
        detach: bool,
    },
    /// Make one rechecked branch for each attempt or task, ready to push
    #[command(after_help = "Example:\n  covey swarm export --task fix-login --onto origin/main")]
    Export {
        #[command(flatten)]
        run: RunArg,
        #[command(flatten)]
        options: ExportOptions,
        #[command(flatten)]
        env: Variables,
    },
    /// List the outputs that --keep saved, or write them to a folder
    #[command(after_help = "Example:\n  covey swarm artifacts --child-id wave-01-run-02 --output results")]
    Artifacts {
        #[command(flatten)]
        attempt: AttemptArgs,
        /// Write them here: one attempt's as they are, and otherwise in a folder for each
        #[arg(long, value_name = "DIR")]
        output: Option<PathBuf>,
        #[command(flatten)]
        page: PageOptions,
    },
}
