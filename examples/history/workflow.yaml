# Save this as .github/workflows/queues.yaml. It checks each pull request that changes the manifests in queues/.
name: Queues
on:
  pull_request:
    paths: ["queues/**"]
permissions:
  contents: read
jobs:
  replay:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 2, persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      # Set this repository variable to a wheel or a git URL of towtank.
      - run: pip install "$TOWTANK"
        env:
          TOWTANK: ${{ vars.TOWTANK }}
      # --apply cannot see what a pull request removes, so this names each such object for --delete.
      - name: List the deleted objects
        shell: bash
        run: |
          objects() {
            find "$1" -name '*.yaml' -exec yq -N 'select(.apiVersion == "kueue.x-k8s.io/*") |
              [.kind, .metadata.namespace, .metadata.name] | map(select(.)) | join("/")' {} \; | sed '/^$/d' | sort -u
          }
          git worktree add "$RUNNER_TEMP/base" HEAD^
          comm -23 <(objects "$RUNNER_TEMP/base/queues") <(objects queues) > "$RUNNER_TEMP/deleted"
      # history/ holds a recent dump. A dump has each job's command and environment, so keep the repository private.
      - name: Replay the history under this change
        shell: bash
        run: |
          mapfile -t deleted < <(sed 's/^/--delete=/' "$RUNNER_TEMP/deleted")
          towtank replay history/ --apply queues/ "${deleted[@]}" --threshold 10% --markdown --out replay |
            tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: replay, path: replay/report.html}
