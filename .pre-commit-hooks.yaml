# Each hook reads the whole tree, and also runs for a commit that only deletes files.
# The -system hooks use the precast on PATH; the others build it from this repository.
- id: precast-render
  name: precast render
  description: Render, and stop the commit if the output changed or is untracked
  entry: precast render --pre-commit
  language: rust
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
- id: precast-render-check
  name: precast render --check
  description: Write nothing, and stop the commit if the output is stale or untracked
  entry: precast render --pre-commit --check
  language: rust
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
- id: precast-check
  name: precast check
  description: Stop the commit on a policy violation
  entry: precast check
  language: rust
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
- id: precast-render-system
  name: precast render
  description: Render, and stop the commit if the output changed or is untracked
  entry: precast render --pre-commit
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
- id: precast-render-check-system
  name: precast render --check
  description: Write nothing, and stop the commit if the output is stale or untracked
  entry: precast render --pre-commit --check
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
- id: precast-check-system
  name: precast check
  description: Stop the commit on a policy violation
  entry: precast check
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
