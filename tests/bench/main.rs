//! covey beside its baselines, in one run. `cargo bench` prints the tables of `docs/performance.md`,
//! and `cargo bench -- NAME` only the sections whose names contain NAME.

mod agents;
mod clients;
mod dashboard;
mod every_command;
mod footprint;
mod harness;
mod http;
mod jobs;
mod memory;
mod noise;
mod overnight;
mod peers;
mod pipelines;
mod repository;
mod shared_store;
mod waves;
mod worktrees;

fn main() {
    let sections: &[(&str, fn())] = &[
        ("waves-small", || waves::compare(200, 9)),
        ("waves-large", || waves::compare(20_000, 3)),
        ("sandbox-disk", waves::disk),
        ("large-repositories", waves::on_large_repositories),
        ("reads", footprint::reads),
        ("every-command", every_command::compare),
        ("memory", footprint::memory),
        ("jobs-throughput", jobs::throughput),
        ("jobs-batch", jobs::batch),
        ("jobs-million", jobs::million),
        ("jobs-latency", jobs::latency),
        ("pipeline-steps", pipelines::steps),
        ("pipeline-scaling", pipelines::scaling),
        ("gate-noise", noise::gates),
        ("http-routes", http::routes),
        ("http-submit", http::submissions),
        ("dashboard-pages", dashboard::pages),
        ("dashboard-large", dashboard::large),
    ];
    let filters: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, section) in
        [sections, memory::SECTIONS, agents::SECTIONS, overnight::SECTIONS, shared_store::SECTIONS].concat()
    {
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
            println!("\n## {name}\n");
            section();
        }
    }
}
