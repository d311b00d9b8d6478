# Lints, tests and gates covey. From the repository's root: covey pipeline run .ci/pipeline.yaml
name: covey

steps:
  format:
    run: cargo fmt --check

  clippy:
    run: cargo clippy --workspace --all-targets --locked -- -D warnings
    lock: cargo

  test:
    run: cargo test --workspace --locked
    lock: cargo
    timeout: 1h

  speed:
    needs: [format, clippy, test]
    bench:
      name: jobs
      build: cargo build --release --locked --target-dir target
      run: |
        COVEY_HOME=$(mktemp -d)
        trap 'rm -rf "$COVEY_HOME"' EXIT
        export COVEY_HOME COVEY_DAEMON_AUTOSTART=false
        seq 500 | sed 's/^/echo job /' | target/release/covey job add --batch - > /dev/null
        target/release/covey worker run --until-idle --slots 2
      metric: time
      threshold: 10%
      max_time: 5m
