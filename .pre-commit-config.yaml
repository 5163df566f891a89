# The checks of `make lint`, with the tools that `make install` puts into .venv and static/.
# Enable them with `.venv/bin/pre-commit install`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --force-exclude --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy --no-fast-exit
        language: system
        files: &source ^(pyproject\.toml|(platform|studies|training|inference)/.*\.py)$
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: .venv/bin/lint-imports
        language: system
        files: *source
        pass_filenames: false
      - id: biome
        name: tsc and Biome
        entry: npm --prefix static run --silent lint
        language: system
        files: ^static/
        pass_filenames: false
