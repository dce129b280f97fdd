# The Makefile's checks, so that a hook and CI never differ in a tool's version.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy and the import layers
        entry: make lint
        language: system
        pass_filenames: false
        types_or: [python, toml, jupyter]
      - id: quick
        name: the quick tests
        entry: make quick
        language: system
        pass_filenames: false
        always_run: true
        stages: [pre-push]
default_install_hook_types: [pre-commit, pre-push]
default_stages: [pre-commit]
