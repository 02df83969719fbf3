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
  - How to:
      - Open a model: models.md
      - Audit an endpoint: endpoints.md
      - Read your data: data.md
      - Harden a model: defenses.md
      - Run a study: studies.md
      - Move from TextAttack: textattack.md
  - Explanation:
      - The standard suite: suite.md
      - Attacks: attacks.md
      - Results: results.md
      - Performance: performance.md
  - Reference:
      - Runs: runs.md
  - Development:
      - Architecture: architecture.md
      - Contributing: contributing.md
