//! The plain way to run a swarm: a fresh `git worktree` for each attempt, all side by side, with the
//! patches stacked in an integration worktree that is checked once a wave.

use std::path::Path;
use std::thread;

use crate::harness::{Scratch, run};
use crate::waves::{AGENT, ATTEMPTS, CHECK};

/// Returns how many patches landed. `when_fullest` is called in each wave, before its worktrees are deleted.
pub fn swarm(scratch: &Scratch, repository: &Path, waves: usize, mut when_fullest: impl FnMut()) -> usize {
    let git = |cwd: &Path, line: &str| run(&mut scratch.line("git", cwd, line));
    let shell = |cwd: &Path, script: &str, child: &str| {
        run(scratch.command("sh", cwd).args(["-c", script]).env("COVEY_SWARM_CHILD_ID", child));
    };
    let (pool, mut landed) = (scratch.path("worktrees"), 0);
    let integration = pool.join("integration");
    git(repository, &format!("worktree add -q --detach {} HEAD", integration.display()));
    for wave in 1..=waves {
        let base = String::from_utf8(git(&integration, "rev-parse HEAD")).unwrap();
        let children: Vec<String> = (1..=ATTEMPTS).map(|run| format!("wave-{wave:02}-run-{run:02}")).collect();
        // Registered in turn, since git does not lock its list of worktrees, and filled side by side.
        for child in &children {
            git(repository, &format!("worktree add -q --detach --no-checkout {} {base}", pool.join(child).display()));
        }
        let attempt = |child: &String| {
            let tree = pool.join(child);
            git(&tree, "reset -q --hard");
            shell(&tree, AGENT, child);
            git(&tree, "add -A");
            std::fs::write(tree.with_extension("patch"), git(&tree, "diff --cached --binary")).unwrap();
            shell(&tree, CHECK, child);
        };
        thread::scope(|scope| children.iter().for_each(|child| drop(scope.spawn(|| attempt(child)))));
        when_fullest();
        thread::scope(|scope| {
            for child in &children {
                let tree = pool.join(child);
                git(&integration, &format!("apply --index {}", tree.with_extension("patch").display()));
                git(&integration, &format!("commit -qm {child}"));
                landed += 1;
                scope.spawn(|| std::fs::remove_dir_all(tree).unwrap());
            }
            shell(&integration, CHECK, "");
        });
        git(repository, "worktree prune");
    }
    std::fs::remove_dir_all(pool).unwrap();
    git(repository, "worktree prune");
    landed
}
