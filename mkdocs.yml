site_name: textspar
site_description: Attack, harden and honestly evaluate text classifiers.
site_dir: site
use_directory_urls: false
strict: true
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
hooks: [scripts/manual/site.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/manual/docstrings.py]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: true
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Concepts: concepts.md
  - How to:
      - Audit a model: audit.md
      - Read the report: report.md
      - Compare two models: compare.md
      - Gate a change in CI: gates.md
      - Open a model: models.md
      - Audit an endpoint: endpoints.md
      - Audit a prompted model: prompted.md
      - Audit a multi-label model: multilabel.md
      - Read your data: data.md
      - Work in another language: languages.md
      - Harden a model: harden.md
      - Choose defenses: defenses.md
      - Read disguised text: restore.md
      - Export a model: export.md
      - Write an attack or a defense: extend.md
      - Run a study: studies.md
      - Move from TextAttack: textattack.md
  - Explanation:
      - The standard suite: suite.md
      - The search: search.md
      - Attacks: attacks.md
      - Results: results.md
      - Performance: performance.md
  - Reference:
      - Commands and flags: flags.md
      - Python: python.md
      - Runs: runs.md
  - Development:
      - Architecture: architecture.md
      - Contributing: contributing.md
