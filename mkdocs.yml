site_name: bayescal
# The site mirrors the repository, so that every link also works between the plain files.
docs_dir: .
site_dir: build/site
exclude_docs: |
  *
  !/README.md
  !/CHANGELOG.md
  !/CONTRIBUTING.md
  !/docs/**/*.md
  !/docs/*.png
  !/notebooks/*.ipynb
  !/reference/*.md
strict: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}

hooks: [docs/reference.py]
plugins:
  - same-dir
  - search
  - mkdocs-jupyter: {include: ["*.ipynb"], cache: false}
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            filters: ["!^_"]
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - README.md
  - Guides:
      - docs/guides/labelling.md
      - docs/guides/evaluation.md
      - docs/guides/review-panel.md
      - docs/guides/statistics.md
  - Getting data in: [docs/data.md, docs/exports.md, docs/recipes.md, docs/datasets.md, docs/cli.md]
  - Labels: [docs/labels.md, docs/gold.md, docs/questions.md, docs/agreement.md]
  - Scores and comparisons:
      - docs/scores.md
      - docs/criteria.md
      - docs/comparisons.md
      - docs/decisions.md
      - docs/lotteries.md
      - docs/assigning.md
  - After a fit: [docs/diagnostics.md, docs/plots.md, docs/report.md, docs/saving.md]
  - Models and methods:
      - docs/choosing.md
      - docs/label-models.md
      - docs/score-models.md
      - docs/formulas.md
      - docs/own-models.md
      - docs/randomized.md
      - docs/risk.md
      - docs/glossary.md
  - docs/evidence.md
  - Notebooks:
      - notebooks/1-quick-start.ipynb
      - notebooks/2-why-the-mle-loses.ipynb
      - notebooks/3-choosing-proposals.ipynb
      - notebooks/4-arbitrary-miscalibration.ipynb
      - notebooks/5-checking-and-extending.ipynb
      - notebooks/6-judges-and-gold.ipynb
      - notebooks/7-scores-or-orderings.ipynb
      - notebooks/8-weighing-criteria.ipynb
      - notebooks/9-fellowship-readers.ipynb
  - docs/api.md
  - CHANGELOG.md
  - Maintaining: [CONTRIBUTING.md, docs/appendix.md]
