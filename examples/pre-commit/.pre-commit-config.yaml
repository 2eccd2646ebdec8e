repos:
  - repo: local
    hooks:
      - id: precast-render
        name: precast render
        entry: precast render --pre-commit
        language: system
        pass_filenames: false
        always_run: true
