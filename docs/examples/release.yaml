# Builds, tests in shards, and reports. Run it twice: the second time, `build` is reused.
params: {version: 1.10}

steps:
  sources:
    run: mkdir -p src && echo 'echo hello' > src/hello.sh
    artifacts: [src/**]

  build:
    needs: [sources]
    env: {VERSION: "${{ params.version }}"}
    run: |
      mkdir -p dist
      cat src/*.sh > "dist/hello-$VERSION"
      echo "program=dist/hello-$VERSION" >> "$COVEY_OUTPUT"
    inputs: [src/**]
    outputs: [program]
    artifacts: [dist/**]

  test:
    needs: [build]
    matrix: {locale: [C, POSIX]}
    env:
      LC_ALL: ${{ matrix.locale }}
      PROGRAM: ${{ steps.build.outputs.program }}
    run: test "$(sh "$PROGRAM")" = hello
    timeout: 1m

  report:
    needs: [build, test]
    if: always()
    env: {STATE: "${{ steps.build.state }}"}
    run: echo "The build $STATE"
