# Copy to .github/workflows/. The converter is named in [tool.quantfuzz] in pyproject.toml.
name: Fuzz nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seed:
        description: The seed of an earlier night, or empty for a fresh one

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}

jobs:
  seed:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      seed: ${{ steps.choose.outputs.seed }}
    steps:
      - name: Choose and record the seed
        id: choose
        env:
          WANTED: ${{ inputs.seed }}
        run: |
          seed="${WANTED:-$SRANDOM}"
          [[ "$seed" =~ ^[0-9]{1,18}$ ]] || { echo "The seed must be a whole number."; exit 2; }
          echo "seed=$seed" >> "$GITHUB_OUTPUT"
          echo "Seed: $seed" >> "$GITHUB_STEP_SUMMARY"

  fuzz:
    needs: seed
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        versions: [pinned, newest]
        shard: [1/4, 2/4, 3/4, 4/4]
    env:
      SEED: ${{ needs.seed.outputs.seed }}
      SHARD: ${{ matrix.shard }}
      TIME: 50m
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: pip install -r requirements.txt # your converter's packages, and quantfuzz
      - name: Take the newest torch and TVM
        if: matrix.versions == 'newest'
        run: pip install --upgrade torch apache-tvm
      - name: Restore the coverage of earlier nights
        uses: actions/cache/restore@v5
        with:
          path: coverage.json
          # A cache is never overwritten, so each night saves a new one and restores the latest.
          key: coverage-${{ matrix.versions }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: coverage-${{ matrix.versions }}-${{ matrix.shard }}-
      - name: Fuzz
        run: quantfuzz run --seed "$SEED" --shard "$SHARD" --time "$TIME" --coverage coverage.json --out "runs/shard-${SHARD%/*}"
      - name: Save the coverage
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: coverage.json
          key: coverage-${{ matrix.versions }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        if: always() # what a run has saved is whole, even if it was stopped
        with:
          name: shard-${{ matrix.versions }}-${{ strategy.job-index }}
          path: runs
          overwrite: true
          retention-days: 7

  report:
    needs: fuzz
    if: ${{ !cancelled() && needs.fuzz.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        versions: [pinned, newest]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: pip install -r requirements.txt # your converter's packages, and quantfuzz
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-${{ matrix.versions }}-*
          merge-multiple: true
          path: runs
      - name: Write the report
        run: |
          quantfuzz report runs --html runs/report.html --junit runs/junit.xml --markdown runs/summary.md
          cat runs/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report-${{ matrix.versions }}
          path: runs
          overwrite: true
