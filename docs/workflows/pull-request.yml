# Copy to .github/workflows/. It fails on a bug that your corpus lacks, and on an entry that no
# longer does what it says. The converter is named in [tool.quantfuzz] in pyproject.toml.
name: Fuzz a pull request

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      # The same cases each time, so that a pull request is not blamed for a lucky draw.
      SEED: "1"
      CASES: "400"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements.txt
      - name: Install
        id: install
        run: pip install -r requirements.txt # your converter's packages, and quantfuzz
      - name: Replay the corpus
        run: quantfuzz replay
      - name: Fuzz
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: quantfuzz run --seed "$SEED" --cases "$CASES" --out runs/short
      - name: Write the report
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          quantfuzz report runs --html runs/report.html --junit runs/junit.xml --markdown runs/summary.md
          cat runs/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report
          path: runs
