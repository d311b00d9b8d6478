//! covey finds changes by file stamps and writes git's index itself. These hold both to git's own results.

use crate::support::TestEnv;

#[test]
fn an_edit_that_keeps_a_files_size_and_time_is_captured() {
    let env = TestEnv::new();

    let edit = r#"cp -p notes.txt "$TMPDIR/old"; echo ORIGINAL > notes.txt; touch -r "$TMPDIR/old" notes.txt"#;
    let run = env.swarm(&[edit]).succeeds();

    assert_eq!(env.show(&run.head, "notes.txt"), "ORIGINAL\n");
}

#[test]
fn git_finds_a_sandbox_clean_without_reading_any_file_in_either_object_format() {
    for format in ["sha1", "sha256"] {
        let env = TestEnv::without_repository();
        env.write("program.md", "Work.\n");
        env.write("a/b/c.txt", "c\n");
        env.write("a.b", "sorts before the folder\n");
        env.sh(&format!("ln -s a.b link; git init -q --object-format={format}; git add -A; git commit -qm first"));

        let clean = "git diff-files --quiet && git diff-index --quiet HEAD && git fsck --no-dangling";
        let agent = |file| format!("{clean}; echo $WAVE >> {file}");
        let wave = [agent("a/b/c.txt"), agent("a/new.txt")];
        let wave = [wave[0].as_str(), wave[1].as_str()];
        let run = env.waves(&[&wave, &wave]).words("--max-waves 2").check(clean).succeeds();

        run.assert_verdicts(&["accepted"; 4]);
        assert_eq!(env.show(&run.head, "a/b/c.txt"), "c\n1\n2\n");
    }
}

#[test]
fn a_check_sees_nothing_that_its_agent_left_in_folders_outside_the_patch() {
    let env = TestEnv::with_files(&[(".gitignore", "*.log\n"), ("a/b/kept.txt", "k\n"), ("c/gone.txt", "g\n")]);

    let agent = "touch a/b/stray.log new.txt; mkdir a/b/empty; rm c/gone.txt";
    let check = r#"[ ! -e new.txt ] || record seen "$(find . -path ./.git -prune -o -print | sort | xargs)""#;
    env.swarm(&[agent]).check(check).succeeds();

    let exact = ". ./.gitignore ./a ./a/b ./a/b/kept.txt ./new.txt ./notes.txt ./program.md";
    assert_eq!(env.recorded("seen"), [exact, exact]);
}

/// Random edits, over waves that reuse one sandbox, against `git add -A` on a copy.
#[test]
fn capture_and_reset_agree_with_git_on_random_edits() {
    let mut rng = fastrand::Rng::with_seed(11);
    let mut wave = |number: usize| {
        let edit = |_| {
            let path = (0..rng.usize(1..4)).map(|_| ["a", "b", "a.b"][rng.usize(..3)]).collect::<Vec<_>>().join("/");
            let clear =
                format!("p={path}; while [ $p != . ]; do [ -d $p -a ! -L $p ] || rm -f $p; p=$(dirname $p); done");
            let place = format!("{clear}; rm -rf {path}; mkdir -p $(dirname {path})");
            match rng.usize(..5) {
                0 => format!("{clear}; rm -rf {path}"),
                1 => format!("{place}; ln -s nowhere {path}"),
                2 => format!("{place}; echo x > {path}; chmod +x {path}"),
                _ => format!("{place}; echo {} > {path}", rng.u8(..3)),
            }
        };
        let edits = (0..6).map(edit).collect::<Vec<_>>().join("\n");
        let clean =
            r#"[ -z "$(git status --porcelain --ignored)$(find . -path ./.git -prune -o -type d -empty -print)" ]"#;
        format!("{clean}\n{edits}\necho {number} > wave\ngit add -A; record trees $(git write-tree)")
    };
    let scripts: Vec<String> = (0..25).map(&mut wave).collect();
    let waves: Vec<[&str; 1]> = scripts.iter().map(|script| [script.as_str()]).collect();
    let env = TestEnv::new();

    let waves: Vec<&[&str]> = waves.iter().map(|wave| &wave[..]).collect();
    let run = env.waves(&waves).words("--max-waves 25").check("git diff --quiet HEAD").succeeds();

    let landed = env.sh(&format!("git log --reverse --format=%T {}..{}", run.base, run.head));
    assert_eq!(landed.lines().collect::<Vec<_>>(), env.recorded("trees"));
    assert_eq!(env.recorded("trees").len(), 25);
}
