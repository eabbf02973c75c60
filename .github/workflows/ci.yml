name: CI

on:
  push:
  schedule:
    - cron: "17 4 * * 1" # weekly, to notice a new release, or a model or corpus that has moved

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Make room for torch's CUDA build and the models
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android
      - run: .ci/run

  newest:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - name: Make room for torch's CUDA build and the models
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android
      - run: make newest
