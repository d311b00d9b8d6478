# A retry, a failure that is allowed, and a step that runs only after a real one: try `--param code=1`.
params: {code: 0}

steps:
  download:
    # Fails on every other attempt.
    run: rmdir .tried 2>/dev/null || { mkdir .tried; exit 1; }
    retries: 2
    backoff: 100ms

  spelling:
    run: echo "one typo"; exit 1
    allow_failure: true

  deploy:
    needs: [download, spelling]
    lock: staging
    env: {CODE: "${{ params.code }}"}
    run: exit "$CODE"

  roll-back:
    needs: [deploy]
    if: failure()
    run: echo "rolling back"
