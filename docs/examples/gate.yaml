# Fails if a change makes the tracked files over 10% larger. It needs a repository with two commits.
params: {baseline: HEAD~1}

steps:
  size:
    bench:
      name: size
      run: git ls-files -z | xargs -0 cat | wc -c
      baseline: ${{ params.baseline }}
      metric: stdout
      threshold: 10%

  report:
    needs: [size]
    env: {VERDICT: "${{ steps.size.outputs.verdict }}"}
    run: echo "The gate says $VERDICT"
