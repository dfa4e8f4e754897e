name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        converter:
          [qrelax, tvm-export, tvm-onnx, tvm-tflite, onnxruntime, executorch, executorch-arm, openvino, inductor, litert]
        pin: [true, false]
        flags: [""]
        include:
          - { converter: qrelax, pin: true, flags: --target cuda-emulated }
          - { converter: tensorrt, pin: true, flags: --compile-only }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: ./
        with:
          converter: ${{ matrix.converter }}
          flags: --time 50m ${{ matrix.flags }}
          corpus: "" # ours is bundled
          pin: ${{ matrix.pin }}
          name: ${{ matrix.converter }}-${{ strategy.job-index }}

  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        versions: [pinned, newest]
    env:
      # The cores are shared out by pytest-xdist.
      OMP_NUM_THREADS: "1"
      TVM_NUM_THREADS: "1"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: pip install -c constraints.txt -e '.[all]' 'setuptools>=77'
      - name: Take the newest torch and TVM
        if: matrix.versions == 'newest'
        run: pip install --upgrade torch apache-tvm
      - name: Run the default tests, which notice an upstream fix
        run: pytest -n auto
      - name: Run the slow tests
        if: ${{ !cancelled() }}
        run: pytest -n auto -m slow
      - name: Run the reproducers
        if: ${{ !cancelled() }}
        run: pytest -n auto -m reproducer

  models:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        run: pip install tox
      - name: Check the real models
        run: tox -e models
